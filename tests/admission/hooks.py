"""A webhook server. The first part of a path chooses its behaviour."""

import base64
import json
import re
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from kubestage.pki.authority import Authority, Identity


def _patch(*operations):
    return {
        "patchType": "JSONPatch",
        "patch": base64.b64encode(json.dumps(operations).encode()).decode(),
    }


def _label(request, key):
    labels = request["object"]["metadata"].get("labels", {}) | {key: "yes"}
    return _patch({"op": "add", "path": "/metadata/labels", "value": labels})


RESPONSES = {
    "allow": lambda *_: {},
    "label": _label,
    "sidecar": lambda *_: _patch(
        {"op": "add", "path": "/spec/containers/-", "value": {"name": "side", "image": "side:1"}}
    ),
    "warn": lambda *_: {"warnings": ["mind the gap"], "auditAnnotations": {"seen": "yes"}},
    "deny": lambda *_: {"allowed": False, "status": {"code": 409, "message": "not today"}},
    "silent": lambda *_: {"allowed": False},
    "wrong-uid": lambda *_: {"uid": "other"},
    "wrong-type": lambda *_: {"allowed": "yes"},
    "no-patch-type": lambda *_: {"patch": "W10="},
    "not-a-patch": lambda *_: {"patchType": "JSONPatch", "patch": "e30="},
    "missing-path": lambda *_: _patch({"op": "remove", "path": "/none/such"}),
}

_LABELLING = _patch({"op": "add", "path": "/metadata/labels/added", "value": "y" * 60})
# For `/reply/NAME`: what replaces parts of an answer that allows, or else an HTTP status.
REPLIES = {
    "wrapped": _LABELLING | {"patch": re.sub("(.{60})", "\\1\r\n", _LABELLING["patch"])},
    "unpadded": _patch({"op": "add", "path": "/data", "value": {"a": "bc"}}) | {"patch": "W10"},
    "numbers": _LABELLING | {"patch": list(base64.b64decode(_LABELLING["patch"]))},
    "empty-patch": {"patch": "", "patchType": "JSONPatch"},
    "null-patch": {"patch": None, "patchType": None},
    "merge-patch": _LABELLING | {"patchType": "MergePatch"},
    "patch-and-deny": _LABELLING | {"allowed": False},
    "unknown-field": _patch({"op": "add", "path": "/none", "value": 1}),
    "mistyped-field": _patch({"op": "add", "path": "/data", "value": 1}),
    "renamed": _patch({"op": "add", "path": "/metadata/name", "value": "other"}),
    "moved": _patch({"op": "add", "path": "/metadata/namespace", "value": "other"}),
    "other-kind": _patch({"op": "add", "path": "/kind", "value": "Secret"}),
    "null-warning": {"warnings": ["a", None, "", "a", "b\nc"]},
    "null-annotation": {"auditAnnotations": {"a": None, "Not valid": "b"}},
    "null-allowed": {"allowed": None},
    "upper-case": {"allowed": None, "Allowed": True},
    "more-fields": {"other": 1, "status": {"code": 500, "message": "fine"}},
    **{
        f"code-{code}": {"allowed": False, "status": {"code": code, "reason": "No"}}
        for code in (200, 404, 503)
    },
    "causes": {
        "allowed": False,
        "status": {
            "code": 422,
            "status": "Success",
            "details": {"causes": [{"field": "a", "reason": "b"}]},
        },
    },
    **{
        name: RESPONSES[name]()
        for name in (
            "silent",
            "wrong-uid",
            "wrong-type",
            "no-patch-type",
            "not-a-patch",
            "missing-path",
        )
    },
    **{f"http-{code}": code for code in (200, 204, 404, 500)},
}
RESPONSES["reply"] = lambda _, name: REPLIES[name]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        behaviour, _, argument = self.path.partition("?")[0].strip("/").partition("/")
        self.server.calls.append((self.path, self.headers.get("Authorization"), review))
        self.server.ports.append(self.client_address[1])
        if behaviour == "hang":
            self.server.released.wait()
        if behaviour == "meet":
            self.server.meeting.wait(30)
        if behaviour == "moved":
            self._send(307, "", Location=unquote(argument))
        elif behaviour == "image":
            allowed = not any("banned" in each["image"] for each in review["spec"]["containers"])
            self._send(200, json.dumps(review | {"status": {"allowed": allowed, "reason": "no"}}))
        elif behaviour == "reply" and isinstance(REPLIES[argument], int):
            self._send(REPLIES[argument], "" if argument == "http-204" else "{}")
        elif behaviour in ("garbage", "error"):
            self._send(200 if behaviour == "garbage" else 500, "<html>")
        else:
            request = review["request"]
            response = RESPONSES.get(behaviour, RESPONSES["allow"])(request, argument)
            response = {"uid": request["uid"], "allowed": True} | response
            self._send(200, json.dumps(review | {"request": None, "response": response}))

    def _send(self, code, text, **headers):
        with suppress(OSError):
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            for name, value in (headers | {"Content-Length": str(len(text))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class HookServer(ThreadingHTTPServer):
    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.ports = [], []
        self.released, self.meeting = threading.Event(), threading.Barrier(2)
        self.url = f"https://127.0.0.1:{self.server_port}"
        authority = Authority.create("hooks")
        self.ca_bundle = base64.b64encode(authority.certificate_pem).decode()
        pair = authority.issue(Identity("hooks", hosts=("127.0.0.1", "hooks.default.svc")))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pair.write(directory / "server"))
        self.socket = context.wrap_socket(
            self.socket, server_side=True, do_handshake_on_connect=False
        )

        self.credentials, self.image_policy = directory / "credentials", directory / "image-policy"
        users = [{"name": f"127.0.0.1:{self.server_port}", "user": {"token": "for-hooks"}}]
        self.credentials.write_text(
            json.dumps({"apiVersion": "v1", "kind": "Config", "users": users})
        )
        cluster = {"server": f"{self.url}/image", "certificate-authority-data": self.ca_bundle}
        kubeconfig = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        }
        self.image_policy.write_text(json.dumps(kubeconfig))

    def handle_error(self, *_):
        """Clients that do not trust the certificate hang up, as some tests intend."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()
