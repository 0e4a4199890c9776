"""Conversion by webhook. In v1 a widget has `address`, and in v2 `host` and `port`."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kubestage.pki import Authority, Identity
from tests.crds.widgets import STRING, assert_same, definition, installed, record, version, widget
from tests.harness import Apply, Create, Get, List, Patch, Watch, manifest

NAMESPACE = "conversion-webhook"
OLD, NEW = widget(), widget("a", "v2")
FAULTS = {
    "refuses": lambda response: response.update(result={"status": "Failure", "message": "no"}),
    "loses-objects": lambda response: response.update(convertedObjects=[]),
    "other-uid": lambda response: response.update(uid="other"),
    "other-version": lambda response: response["convertedObjects"][0].update(apiVersion="a/v9"),
    "renames": lambda response: response["convertedObjects"][0]["metadata"].update(name="other"),
    "bad-label": lambda response: response["convertedObjects"][0]["metadata"].update(
        labels={"!": ""}
    ),
}


def converted(obj, api_version):
    if "address" in obj:
        obj["host"], _, obj["port"] = obj.pop("address").partition(":")
    elif "host" in obj:
        obj["address"] = f"{obj.pop('host')}:{obj.pop('port', '')}"
    # Neither of these may reach the client.
    obj["metadata"]["finalizers"] = ["example.com/smuggled"]
    extra = {"undeclared": True} if obj["metadata"].get("name") == "b" else {}
    return obj | {"apiVersion": api_version} | extra


class Converter(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        objects = [converted(obj, request["desiredAPIVersion"]) for obj in request["objects"]]
        response = {
            "uid": request["uid"],
            "result": {"status": "Success"},
            "convertedObjects": objects,
        }
        if fault := FAULTS.get(objects[0]["metadata"].get("name")):
            fault(response)
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def bundle_of(authority):
    return base64.b64encode(authority.certificate_pem).decode()


@pytest.fixture(scope="module")
def converter(tmp_path_factory):
    """The webhook's port, and the bundle that trusts it."""
    authority = Authority.create("converter")
    identity = Identity("converter", hosts=("127.0.0.1", f"converter.{NAMESPACE}.svc"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(
        *authority.issue(identity).write(tmp_path_factory.mktemp("tls") / "tls")
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Converter) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, bundle_of(authority)
        server.shutdown()


def converting(bundle, review="v1", **where):
    webhook = {"clientConfig": {"caBundle": bundle, **where}, "conversionReviewVersions": [review]}
    return installed(
        definition(
            version(schema=record(address=STRING)),
            version("v2", record(host=STRING, port=STRING), storage=False),
            conversion={"strategy": "Webhook", "webhook": webhook},
        )
    )


def test_every_verb_converts(converter, kubestage, reference):
    port, bundle = converter
    steps = [
        *converting(bundle, url=f"https://127.0.0.1:{port}/convert"),
        Create(NEW | {"host": "a", "port": "1"}),
        Create(widget("b", address="b:2")),
        Get(OLD),
        List(NEW),
        Watch(
            NEW,
            [Patch(OLD, {"address": "c:3"})],
            events=2,
            params={"fieldSelector": "metadata.name=a"},
        ),
        Apply(NEW | {"host": "d"}, "applier"),
        Apply(NEW | {"host": "d"}, "applier", force=True),
    ]
    assert assert_same(steps, kubestage, reference)[2]["body"]["address"] == "a:1"


def test_a_webhook_named_by_a_service(converter, kubestage, reference):
    port, bundle = converter
    spec = {"type": "ExternalName", "externalName": "localhost"}
    service = manifest("v1", "Service", "converter", metadata={"namespace": NAMESPACE}, spec=spec)
    for server in (kubestage, reference):
        for obj in (manifest("v1", "Namespace", NAMESPACE), service):
            assert server.request("POST", server.path(obj, named=False), obj).code in (201, 409)
    named = {"namespace": NAMESPACE, "name": "converter", "port": port}
    steps = [*converting(bundle, "v1beta1", service=named), Create(NEW | {"host": "a"}), Get(OLD)]
    assert assert_same(steps, kubestage, reference)[1]["body"]["address"] == "a:"


def test_a_wrong_reply_stores_nothing(converter, kubestage, reference):
    port, bundle = converter
    steps = converting(bundle, url=f"https://127.0.0.1:{port}")
    steps += [Create(widget(name, "v2"), only=lambda _: None) for name in FAULTS]
    *failures, listed = assert_same([*steps, List(OLD)], kubestage, reference)
    assert {outcome["code"] for outcome in failures} == {500}
    assert listed["body"]["items"] == []


def test_a_webhook_with_another_authority_is_not_trusted(converter, kubestage):
    steps = converting(
        bundle_of(Authority.create("other")), url=f"https://127.0.0.1:{converter[0]}"
    )
    stored, read = kubestage.play([*steps, Create(OLD), Get(NEW, exact=True)])
    assert (stored["code"], read["code"]) == (201, 500)
    assert "x509: certificate signed by unknown authority" in read["body"]["message"]
