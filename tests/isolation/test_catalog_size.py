"""A change to one definition costs the documents only that definition's share."""

import orjson

from kubestage.openapi import definitions
from kubestage.openapi.protobuf import document_class
from kubestage_registry import schemas
from tests.harness import heavy
from tests.harness.patchable import kube_server  # noqa: F401

PROTOBUF = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"


def defined(kind, group, field="size", **version):
    spec = {"type": "object", "properties": {field: {"type": "string"}}}
    text = orjson.dumps(heavy.definition(kind, spec, **version)).decode()
    return orjson.loads(text.replace(heavy.GROUP, f"{group}.example.com"))


def fields_shown(kube, kind, group):
    name = f"com.example.{group}.v1.{kind}"
    v3 = kube.request("GET", f"/openapi/v3/apis/{group}.example.com/v1")["components"]["schemas"]
    v2 = kube.request("GET", "/openapi/v2")["definitions"]
    return [list(each[name]["properties"]["spec"]["properties"]) for each in (v3, v2)]


def test_only_a_changed_definition_is_published_again(kube, monkeypatch):
    # Each schema then takes a call of its own.
    monkeypatch.setattr(schemas, "_REPLY_BYTES", 1)
    for group in ("one", "two", "three"):
        kube.apply(defined("Thing", group))
    assert fields_shown(kube, "Thing", "two") == [["size"], ["size"]]

    published, publish = [], definitions.custom_definitions

    def recording(resources, *rest):
        published.extend(each.group for each in resources)
        return publish(resources, *rest)

    monkeypatch.setattr(definitions, "custom_definitions", recording)
    kube.apply(defined("Thing", "two", "colour"))
    assert fields_shown(kube, "Thing", "two") == [["colour"], ["colour"]]
    assert fields_shown(kube, "Thing", "one") == [["size"], ["size"]]
    assert set(published) == {"two.example.com"}


def test_both_forms_of_v2_name_the_same_things(kubestage):
    crd = kubestage.create(defined("Pair", "forms", selectableFields=[{"jsonPath": ".spec.size"}]))
    try:
        kubestage.path({"apiVersion": "forms.example.com/v1", "kind": "Pair"}, named=False)
        as_json = kubestage.request("GET", "/openapi/v2").ok()
        reply = kubestage.request("GET", "/openapi/v2", headers={"Accept": PROTOBUF})
    finally:
        kubestage.request("DELETE", kubestage.path(crd)).ok()
    message = document_class(2).FromString(reply.content)
    named = message.definitions.additional_properties
    assert sorted(each.name for each in named) == sorted(as_json["definitions"])
    assert sorted(each.name for each in message.paths.path) == sorted(as_json["paths"])
    pair = as_json["definitions"]["com.example.forms.v1.Pair"]
    assert pair["x-kubernetes-selectable-fields"] == [{"fieldPath": "spec.size"}]
