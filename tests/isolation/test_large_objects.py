"""Objects near etcd's limit, and replies that are written piece by piece."""

import orjson
import pytest

from kubestage.testing import ApiError
from tests.harness import config_map, manifest

TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
MERGE, APPLY = "application/merge-patch+json", "application/apply-patch+yaml"


def crowded(name, value="v"):
    data = {f"key-{number:05}-{'x' * 90}": value for number in range(9000)}
    return config_map(name) | {"data": data}


def test_an_object_that_fits_only_without_its_managed_fields_loses_them(kubestage, reference):
    def outcomes(server):
        path = f"/api/v1/namespaces/{server.namespace()}/configmaps"
        for name in ("updated", "patched", "applied"):
            server.request("POST", path, config_map(name)).ok()
        replies = [
            server.request("POST", path, crowded("created")),
            server.request("PUT", f"{path}/updated", crowded("updated")),
            server.request("PATCH", f"{path}/patched", crowded("patched"), content_type=MERGE),
            server.request(
                "PATCH", f"{path}/applied?fieldManager=a", crowded("applied"), content_type=APPLY
            ),
        ]
        server.request("DELETE", path).ok()
        # The reference refuses the apply with a 500.
        return [
            each.code < 300 and (len(each.body["data"]), "managedFields" in each.body["metadata"])
            for each in replies
        ]

    assert outcomes(kubestage) == outcomes(reference) == [*[(9000, False)] * 3, False]


@pytest.mark.parametrize("accept", ["application/json", TABLE])
@pytest.mark.parametrize("count", [0, 1, 4])
def test_an_indented_list_is_the_plain_one_indented(kubestage, accept, count):
    namespace = kubestage.namespace()
    for number in range(count):
        obj = config_map(f"c{number}") | {"data": {"text": "[]\n" * 50_000}}
        kubestage.create(obj, namespace)
    path = f"/api/v1/namespaces/{namespace}/configmaps?includeObject=Object&pretty=true"
    reply = kubestage.request("GET", path, headers={"Accept": accept})
    listed = (
        [row["object"] for row in reply.body["rows"]] if accept == TABLE else reply.body["items"]
    )
    assert [each["metadata"]["name"] for each in listed] == [f"c{n}" for n in range(count)]
    assert reply.content == orjson.dumps(reply.body, option=orjson.OPT_INDENT_2)


@pytest.mark.parametrize(("count", "why"), [(30_000, "defaults may add"), (300_000, "in all")])
@pytest.mark.parametrize("content_type", ["application/json", MERGE])
def test_an_object_that_defaults_would_swell_is_refused_early(kube, count, why, content_type):
    def template(containers):
        spec = {"spec": {"containers": containers}}
        return manifest("v1", "PodTemplate", "hollow", template=spec)

    path = kube.path(kube.apply(template([{"name": "app", "image": "app"}])))
    method = "PATCH" if content_type == MERGE else "PUT"
    with pytest.raises(ApiError, match=why) as refusal:
        kube.request(method, path, template([{}] * count), content_type)
    assert refusal.value.code == 413


def test_text_that_only_looks_like_a_long_list_is_stored(kube):
    data = {"text": "[{" * 300_000}
    assert kube.apply(config_map("braces") | {"data": data})["data"] == data
