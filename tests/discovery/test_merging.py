"""How custom resources and extension servers join the documents."""

import json

from kubestage import schema
from kubestage.api.resources import Resource
from kubestage.discovery import Discovery, extension_version, local_versions, version_rank
from kubestage.openapi import OpenApi
from kubestage.openapi.protobuf import document_class

APPS = [resource for resource in schema.builtin_resources() if resource.group == "apps"]
METRICS = {
    "kind": "APIResourceList",
    "resources": [
        {"name": "nodes/usage", "kind": "Usage", "verbs": ["get"]},
        {"name": "nodes", "kind": "NodeMetrics", "namespaced": False, "verbs": ["list", 7]},
        "nonsense",
    ],
}


def test_versions_sort_by_maturity_then_number():
    best_first = [
        "v10",
        "v2",
        "v1",
        "v11beta2",
        "v10beta3",
        "v3beta1",
        "v12alpha1",
        "foo1",
        "foo10",
    ]
    assert sorted(set(best_first), key=version_rank) == best_first


def test_groups_sort_by_priority_and_a_silent_server_is_stale():
    discovery = Discovery(
        [
            *local_versions(APPS),
            extension_version("metrics.example.com", "v1", 100, 10, METRICS),
            extension_version("metrics.example.com", "v1alpha1", 20_000, 20, None),
        ]
    )
    metrics, apps = discovery.aggregated("/apis")["items"]
    assert apps["metadata"] == {"name": "apps"}
    assert metrics["versions"][0] == {"version": "v1alpha1", "freshness": "Stale"}
    [nodes] = metrics["versions"][1]["resources"]
    assert (nodes["scope"], nodes["verbs"]) == ("Cluster", ["list"])
    assert nodes["subresources"][0]["responseKind"]["kind"] == "Usage"
    assert discovery.plain("/apis/metrics.example.com")["preferredVersion"]["version"] == "v1alpha1"
    assert discovery.plain("/apis/metrics.example.com/v1") is None


def test_an_extension_cannot_replace_a_path_or_a_definition():
    name = "io.k8s.api.apps.v1.Deployment"
    read = {"get": {"responses": {"200": {"schema": {"$ref": f"#/definitions/{name}"}}}}}
    extension = {
        "paths": {"/apis/apps/v1/": read, "/apis/x.example.com/v1/things": read, "/logs": read},
        "definitions": {name: {"type": "string", "maxLength": "long"}},
    }
    documents = OpenApi(APPS, extension_v2=[extension])
    merged = json.loads(documents.v2().body)
    assert merged["definitions"][name]["type"] == "object"
    assert "operationId" in merged["paths"]["/apis/apps/v1/"]["get"]
    assert "/logs" not in merged["paths"]
    reply = merged["paths"]["/apis/x.example.com/v1/things"]["get"]["responses"]["200"]
    assert reply["schema"] == {"$ref": f"#/definitions/{name}_v2"}
    encoded = document_class(2).FromString(documents.v2(protobuf=True).body)
    assert len(encoded.definitions.additional_properties) == len(merged["definitions"])


def test_v2_leaves_out_what_would_make_a_client_refuse_a_valid_object():
    gizmo = Resource(
        "x.example.com", "v1", "gizmos", "gizmo", "Gizmo", "GizmoList", False, ("get",), custom=True
    )
    fields = {
        "optional": {"type": "string", "nullable": True},
        "free": {
            "type": "object",
            "properties": {"a": {}},
            "x-kubernetes-preserve-unknown-fields": True,
        },
    }
    root = {"type": "object", "required": ["optional"], "properties": fields}
    documents = OpenApi([gizmo], {gizmo.gvk: root})
    name = "com.example.x.v1.Gizmo"
    v2 = json.loads(documents.v2().body)["definitions"][name]
    v3 = json.loads(documents.v3("apis/x.example.com/v1").body)["components"]["schemas"][name]
    assert "required" not in v2
    assert v2["properties"]["optional"] == {}
    assert v2["properties"]["free"] == {"x-kubernetes-preserve-unknown-fields": True}
    assert fields.items() <= v3["properties"].items()
