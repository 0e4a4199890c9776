"""Requests that are made of very many of one thing, or repeat one very long thing.

Each takes a count and gives its requests. The last is measured, and those before it set it up.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson

from kubestage import codec
from kubestage.api.objects import Object
from kubestage.codec.wire import delimited

CORE = "/api/v1/namespaces/default"
_STORAGE = "/apis/storage.k8s.io/v1"
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
_MERGE, _STRATEGIC = "application/merge-patch+json", "application/strategic-merge-patch+json"
_APPLY = "application/apply-patch+yaml"
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"


class Send(NamedTuple):
    method: str
    path: str
    body: bytes = b""
    code: int = 200
    content_type: str = codec.JSON
    accept: str = codec.JSON


class Case(NamedTuple):
    name: str
    requests: Callable[[int], Iterator[Send]]
    share: float
    """Of the limit on a body, for what must fit in a header or in etcd."""


CASES: list[Case] = []
Requests = Callable[[int], Iterator[Send]]


def _case(share: float = 1.0) -> Callable[[Requests], None]:
    return lambda requests: CASES.append(
        Case(requests.__name__.strip("_").replace("_", " "), requests, share)
    )


def _names(count: int, prefix: str = "n") -> list[str]:
    return [f"{prefix}{number:06}" for number in range(count)]


def _named(count: int, **more: Any) -> list[Object]:
    return [{"name": name} | more for name in _names(count)]


def _store(path: str, obj: Object, code: int = 201) -> Send:
    metadata = {"name": "a"} | obj.get("metadata", {})
    return Send("POST", path, orjson.dumps(obj | {"metadata": metadata}), code)


def _try(path: str, obj: Object, code: int = 201) -> Send:
    return _store(f"{path}?dryRun=All", obj, code)


def _patch(path: str, patch: Any, code: int = 200, content_type: str = _MERGE) -> Send:
    query = "?dryRun=All&fieldManager=growth"
    return Send("PATCH", path + query, orjson.dumps(patch), code, content_type)


def _pod(metadata: Object | None = None, **spec: Any) -> Object:
    return {"metadata": metadata or {}, "spec": {"containers": _named(1, image="a")} | spec}


def _text(body: str, content_type: str, code: int) -> Send:
    return Send("POST", f"{CORE}/configmaps?dryRun=All", body.encode(), code, content_type)


def _owners(count: int, operation: str) -> list[Object]:
    usual = {"operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1"}
    return [
        usual | {"manager": name, "fieldsV1": {"f:data": {f"f:{name}": {}}}}
        for name in _names(count)
    ]


@_case()
def _json_duplicates_under_a_long_key(count: int) -> Iterator[Send]:
    repeats = ",".join(['"a":1'] * count)
    yield _text(f'{{"{"k" * 6 * count}":{{{repeats}}}}}', codec.JSON, 422)


@_case()
def _yaml_duplicates_under_a_long_key(count: int) -> Iterator[Send]:
    yield _text(f"? {'k' * 6 * count}\n:\n" + " a: 1\n" * count, codec.YAML, 422)


@_case()
def _yaml_keys(count: int) -> Iterator[Send]:
    keys = "".join(f"  {name}: a\n" for name in _names(count))
    yield _text(f"unknown:\n{keys}", codec.YAML, 422)


@_case()
def _yaml_tag_directives(count: int) -> Iterator[Send]:
    yield _text("".join(f"%TAG !{n}! a\n" for n in _names(count)) + "--- {}", codec.YAML, 400)


@_case()
def _yaml_uses_of_a_long_tag(count: int) -> Iterator[Send]:
    yield _text(f"%TAG ! {'t' * 7 * count}\n---\n" + "- !a b\n" * count, codec.YAML, 400)


@_case()
def _protobuf_items(count: int) -> Iterator[Send]:
    owners = delimited(13, delimited(3, b"name")) * count
    body = b"k8s\0" + delimited(2, delimited(1, delimited(1, b"a") + owners))
    yield Send("POST", f"{CORE}/configmaps", body, 422, codec.PROTOBUF)


@_case(share=0.005)
def _digits_in_a_weight_of_accept(count: int) -> Iterator[Send]:
    yield Send("GET", f"{CORE}/configmaps", accept=f"*/*;q={'1' * count}x")


@_case(share=0.005)
def _terms_of_a_selector(count: int) -> Iterator[Send]:
    yield Send("GET", f"{CORE}/configmaps?labelSelector={','.join(_names(count))}")


@_case()
def _owners_that_are_controllers(count: int) -> Iterator[Send]:
    owner = {"apiVersion": "v1", "kind": "A", "name": "a", "uid": "a", "controller": True}
    owners = [owner | {"uid": name} for name in _names(count)]
    yield _try(f"{CORE}/configmaps", {"metadata": {"ownerReferences": owners}}, 422)


@_case()
def _warnings(count: int) -> Iterator[Send]:
    yield _try(f"{CORE}/pods", _pod(imagePullSecrets=[{"name": "a" * 20}] * count))


@_case()
def _containers_with_their_own_resources(count: int) -> Iterator[Send]:
    containers = [
        {"name": name, "image": "a", "resources": {"limits": {f"a.io/{name}": 1}}}
        for name in _names(count)
    ]
    pod = _pod(containers=containers, resources={"limits": {"cpu": 1}}, restartPolicy="")
    yield _try(f"{CORE}/pods", pod | {"metadata": {"name": "A"}}, 422)


@_case()
def _containers_that_use_claims(count: int) -> Iterator[Send]:
    containers = _named(count, resources={"claims": _named(1)})
    claims = _named(count, resourceClaimName="a")
    yield _try(f"{CORE}/pods", _pod(containers=containers, resourceClaims=claims), 422)


@_case()
def _label_keys_of_a_constraint(count: int) -> Iterator[Send]:
    selector = {"matchLabels": dict.fromkeys(_names(count, "s"), "")}
    constraint = {"labelSelector": selector, "matchLabelKeys": _names(count)}
    yield _try(f"{CORE}/pods", _pod(topologySpreadConstraints=[constraint]), 422)


@_case()
def _uses_of_a_long_label(count: int) -> Iterator[Send]:
    constraint = {"labelSelector": {}, "matchLabelKeys": ["a" * 20] * count}
    metadata = {"labels": {"a" * 20: "v" * 20 * count}}
    yield _try(f"{CORE}/pods", _pod(metadata, topologySpreadConstraints=[constraint]), 422)


@_case()
def _claims_of_a_pod_with_a_long_name(count: int) -> Iterator[Send]:
    pod = _pod({"name": "a" * 30 * count}, volumes=_named(count, ephemeral={}))
    yield _try(f"{CORE}/pods", pod, 422)


@_case()
def _mounts_of_a_long_token_volume(count: int) -> Iterator[Send]:
    volume = {"name": "kube-api-access-" + "a" * 30 * count}
    yield _try(f"{CORE}/pods", _pod(containers=_named(count, image="a"), volumes=[volume]), 422)


@_case()
def _tolerations_under_a_runtime_class(count: int) -> Iterator[Send]:
    runtime = {"handler": "a", "scheduling": {"tolerations": [{"key": "a"}]}}
    yield _store("/apis/node.k8s.io/v1/runtimeclasses", runtime)
    tolerations = [{"key": "a", "value": name} for name in _names(count)]
    yield _try(f"{CORE}/pods", _pod(runtimeClassName="a", tolerations=tolerations))


@_case(share=0.3)
def _statuses_of_claims(count: int) -> Iterator[Send]:
    yield _store(f"{CORE}/pods", _pod(resourceClaims=_named(count, resourceClaimName="a")))
    statuses = [{"name": name} for name in _names(count, "s")]
    yield _patch(f"{CORE}/pods/a/status", {"status": {"resourceClaimStatuses": statuses}}, 422)


@_case(share=0.2)
def _table_of_endpoints(count: int) -> Iterator[Send]:
    subset = {"addresses": [{"ip": "10.0.0.1"}] * count, "ports": _named(count, port=1)}
    yield _store(f"{CORE}/endpoints", {"subsets": [subset]})
    yield Send("GET", f"{CORE}/endpoints/a", accept=_TABLE)


@_case()
def _metrics_of_a_v1_autoscaler(count: int) -> Iterator[Send]:
    metrics = [{"type": name} for name in _names(count)]
    carried = {"autoscaling.alpha.kubernetes.io/metrics": orjson.dumps(metrics).decode()}
    path = "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers"
    yield _try(path, {"metadata": {"annotations": carried}}, 422)


@_case()
def _review_versions_of_a_webhook(count: int) -> Iterator[Send]:
    yield _try(_WEBHOOKS, {"webhooks": [{"admissionReviewVersions": _names(count)}]}, 422)


@_case()
def _topologies_of_a_storage_class(count: int) -> Iterator[Send]:
    terms = [{"matchLabelExpressions": [{"key": "a", "values": [n]}]} for n in _names(count)]
    yield _try(f"{_STORAGE}/storageclasses", {"allowedTopologies": terms}, 422)


@_case()
def _topology_keys_of_a_driver(count: int) -> Iterator[Send]:
    driver = {"topologyKeys": _names(count)}
    yield _try(f"{_STORAGE}/csinodes", {"spec": {"drivers": [driver]}}, 422)


@_case()
def _alternatives_of_a_long_request(count: int) -> Iterator[Send]:
    request = {"name": "a" * 20 * count, "firstAvailable": _named(count)}
    path = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
    yield _try(path, {"spec": {"devices": {"requests": [request]}}}, 422)


@_case(share=0.3)
def _strategic_patch_of_a_long_list(count: int) -> Iterator[Send]:
    yield _store(f"{CORE}/serviceaccounts", {"secrets": _named(count)})
    items = _named(count)[::-1]
    patch = {"secrets": items, "$setElementOrder/secrets": items}
    yield _patch(f"{CORE}/serviceaccounts/a", patch, content_type=_STRATEGIC)


@_case()
def _strategic_patch_of_one_item_many_times(count: int) -> Iterator[Send]:
    yield _store(f"{CORE}/pods", _pod())
    containers = [_named(1)[0] | {"env": [{"name": name}]} for name in _names(count)]
    yield _patch(f"{CORE}/pods/a", {"spec": {"containers": containers}}, 400, _STRATEGIC)


@_case(share=0.15)
def _operations_of_a_json_patch(count: int) -> Iterator[Send]:
    yield _store(f"{CORE}/serviceaccounts", {"secrets": _named(count)})
    operations = [{"op": "move", "from": "/secrets/0", "path": "/secrets/-"}] * count
    yield _patch(f"{CORE}/serviceaccounts/a", operations, 200, "application/json-patch+json")


@_case(share=0.3)
def _apply_of_a_long_list(count: int) -> Iterator[Send]:
    yield _store(f"{CORE}/serviceaccounts", {"secrets": _named(count)})
    applied = {"apiVersion": "v1", "kind": "ServiceAccount", "secrets": _named(count)[::-1]}
    yield _patch(f"{CORE}/serviceaccounts/a", applied, content_type=_APPLY)


@_case()
def _updaters_of_an_object(count: int) -> Iterator[Send]:
    yield _store(f"{CORE}/configmaps", {})
    data = dict.fromkeys(_names(count, "k"), "")
    patch = {"metadata": {"managedFields": _owners(count, "Update")}, "data": data}
    yield _patch(f"{CORE}/configmaps/a", patch)


@_case(share=0.3)
def _conflicts_with_many_appliers(count: int) -> Iterator[Send]:
    yield _store(f"{CORE}/configmaps", {"data": dict.fromkeys(_names(count), "")})
    owners = orjson.dumps({"metadata": {"managedFields": _owners(count, "Apply")}})
    yield Send("PATCH", f"{CORE}/configmaps/a", owners, content_type=_MERGE)
    applied = {"apiVersion": "v1", "kind": "ConfigMap", "data": dict.fromkeys(_names(count), "a")}
    yield _patch(f"{CORE}/configmaps/a", applied, 409, _APPLY)
