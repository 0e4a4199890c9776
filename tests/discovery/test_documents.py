"""Discovery and OpenAPI, as the gateway serves them, against the reference's."""

import pytest
import yaml
from google.protobuf.json_format import MessageToDict

from kubestage import schema
from kubestage.openapi import V2_PROTOBUF
from kubestage.openapi.protobuf import document_class

AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
RESOURCES = schema.builtin_resources()
GROUPS = {resource.group for resource in RESOURCES}
ROOTS = sorted({f"{'apis' if r.group else 'api'}/{r.gvr.api_version}" for r in RESOURCES})


def both(kubestage, reference, path, **options):
    return [server.request("GET", path, **options).ok() for server in (kubestage, reference)]


def without_prose(value):
    if isinstance(value, list):
        return [without_prose(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key, part in value.items() if key != "description" or isinstance(part, dict))
    return {key: without_prose(value[key]) for key in kept}


def test_plain_discovery(kubestage, reference):
    for path in (*ROOTS, *(f"apis/{group}" for group in GROUPS if group)):
        ours, theirs = both(kubestage, reference, f"/{path}")
        assert ours == theirs
    # Other tests add groups of their own.
    ours, theirs = (
        [group for group in document["groups"] if group["name"] in GROUPS]
        for document in both(kubestage, reference, "/apis")
    )
    assert ours == theirs


@pytest.mark.parametrize("path", ["/api", "/apis"])
def test_aggregated_discovery(path, kubestage, reference):
    ours, theirs = (
        [group for group in document["items"] if group["metadata"].get("name", "") in GROUPS]
        for document in both(kubestage, reference, path, headers=AGGREGATED)
    )
    assert ours == theirs != []


def test_openapi_v3(kubestage, reference):
    index = kubestage.request("GET", "/openapi/v3").ok()["paths"]
    for root in (*ROOTS, "api", "apis", "apis/apps", "version"):
        ours = kubestage.request("GET", index[root]["serverRelativeURL"]).ok()
        theirs = reference.request("GET", f"/openapi/v3/{root}").ok()
        assert without_prose(ours) == without_prose(theirs), root


def test_openapi_v2_as_protobuf(kubestage, reference):
    def definitions(server):
        reply = server.request("GET", "/openapi/v2", headers={"Accept": V2_PROTOBUF})
        document = document_class(2).FromString(reply.content)
        return {
            named.name: _shape(MessageToDict(named.value))
            for named in document.definitions.additional_properties
            if named.name in schema.definitions()
        }

    assert definitions(kubestage) == definitions(reference) != {}


def _shape(value):
    """Ignores prose, the order of named things, and the style of embedded YAML."""
    if isinstance(value, list):
        return sorted(map(_shape, value), key=str)
    if not isinstance(value, dict):
        return value
    if "yaml" in value:
        return yaml.load(value["yaml"], yaml.CSafeLoader)
    return {key: _shape(part) for key, part in sorted(value.items()) if key != "description"}


def test_kubectl_explains_fields_in_words(kubestage):
    for output in ("plaintext", "plaintext-openapiv2"):
        text = kubestage.kubectl("explain", "deployment.spec.replicas", "-o", output).stdout
        assert "replicas <integer>" in text
        assert "desired pods" in text
