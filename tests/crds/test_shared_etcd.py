"""Definitions and their objects open both ways on one etcd, and on every replica."""

import base64
import json

import httpx
import pytest

from tests.crds.widgets import (
    INTEGER,
    STRING,
    conditions,
    definition,
    is_established,
    record,
    version,
)
from tests.harness import eventually, manifest, start_kubestage, start_reference

COLUMNS = [{"name": "N", "type": "integer", "jsonPath": ".n"}]
SCHEMA = record(n=INTEGER, mode=STRING | {"default": "on"})


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    with start_reference(folder / "reference") as reference:
        flags = (f"--etcd-servers={reference.etcd_url}", "--scale=registry=2")
        with start_kubestage(folder / "kubestage", *flags) as kubestage:
            yield {"kubestage": kubestage, "reference": reference}


def establish(server, crd):
    server.create(crd)
    eventually(lambda: is_established(server.request("GET", server.path(crd))), interval=0.005)


@pytest.mark.parametrize(
    ("first", "second"), [("kubestage", "reference"), ("reference", "kubestage")]
)
def test_what_one_writes_the_other_reads(servers, first, second):
    writer, reader, group = servers[first], servers[second], f"{first}.example.com"
    crd = definition(
        version(schema=SCHEMA, subresources={"status": {}}, additionalPrinterColumns=COLUMNS),
        version("v2", SCHEMA, storage=False, additionalPrinterColumns=COLUMNS),
        group=group,
    )
    obj = manifest(f"{group}/v2", "Widget", "a", n=2**60)
    establish(writer, crd)
    written = writer.create(obj, "default")
    path = reader.path(obj, "default")
    assert reader.request("GET", path).ok() == written
    assert (
        reader.request("GET", reader.path(crd)).ok() == writer.request("GET", writer.path(crd)).ok()
    )
    changed = reader.request("PUT", path, written | {"n": 1}).ok()
    assert writer.request("GET", path).ok() == changed


def test_every_replica_serves_a_kind_once_it_is_established(servers):
    kubestage = servers["kubestage"]
    for number in range(5):
        group = f"g{number}.example.com"
        establish(kubestage, definition(group=group))
        codes = [kubestage.request("GET", f"/apis/{group}/v1/widgets").code for _ in range(6)]
        assert codes == [200] * 6


def test_a_definition_from_before_structural_schemas(servers):
    """Only v1beta1 could make one, so it goes straight into etcd."""
    kubestage, group = servers["kubestage"], "legacy.example.com"
    crd = definition(group=group)
    names = {"plural": "widgets", "singular": "widget", "kind": "Widget", "listKind": "WidgetList"}
    schema = {"openAPIV3Schema": {"properties": {"n": {"minimum": 1}}}}
    legacy = {
        "apiVersion": "apiextensions.k8s.io/v1beta1",
        "kind": crd["kind"],
        "metadata": crd["metadata"] | {"uid": "legacy", "generation": 1},
        "spec": {"group": group, "version": "v1", "names": names, "validation": schema},
    }
    key = f"/registry/apiextensions.k8s.io/customresourcedefinitions/widgets.{group}"
    entry = {"key": key, "value": json.dumps(legacy)}
    put = {name: base64.b64encode(text.encode()).decode() for name, text in entry.items()}
    httpx.post(f"{kubestage.etcd_url}/v3/kv/put", json=put, trust_env=False).raise_for_status()

    def settled():
        found = conditions(kubestage.request("GET", kubestage.path(crd)).ok())
        return "NonStructuralSchema" in found and found.get("Established", ("",))[0] == "True"

    eventually(settled)
    for name, server in servers.items():
        obj = manifest(f"{group}/v1", "Widget", name, n=1, undeclared=True)
        assert server.create(obj, "default")["undeclared"]
        refused = server.request("POST", server.path(obj, "default", named=False), obj | {"n": 0})
        assert refused.code == 422
