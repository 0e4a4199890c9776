"""Keys that a body gives twice, or in another case."""

import pytest

from kubestage import codec
from kubestage.codec.envelope import MAGIC, unwrap
from kubestage.codec.wire import delimited
from tests.harness import manifest
from tests.parsing.comparing import assert_alike, generated

CONTAINER = '{"name":"a","image":"a"}'
MEMBERS = {
    "hostPID": ["true", "false", "null", '"true"'],
    "HostPID": ["true"],
    "host\\u0050ID": ["true"],
    "automountServiceAccountToken": ["false", "null"],
    "nodeSelector": ['{"a":"1"}', '{"b":"2","b":null}', "{}", "null"],
    "securityContext": [
        '{"runAsNonRoot":true}',
        '{"runAsUser":1,"runAsUser":null}',
        '{"supplementalGroups":[1,2]}',
        '{"supplementalGroups":[null]}',
        "{}",
        "null",
    ],
    "containers": [
        f"[{CONTAINER}]",
        f'[{CONTAINER},{{"name":"b","image":"b"}}]',
        '[{"stdin":true,"resources":{"limits":{"cpu":"1"}}}]',
        '[{"resources":null},{}]',
        '[{"resources":{"limits":{"memory":"1","cpu":null}}}]',
        "[null]",
    ],
}


@pytest.fixture
def created(namespace):
    def outcome(content_type):
        def spec(server, body):
            path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
            reply = server.request("POST", path, body, content_type=content_type)
            return reply.body["spec"] if reply.code == 201 else reply.code

        return spec

    return outcome


def pod_text(source):
    def spec(*first):
        keys = source.choices(source.sample(list(MEMBERS), 2), k=source.randint(1, 3))
        members = (f'"{key}":{source.choice(MEMBERS[key])}' for key in keys)
        return f'"spec":{{{",".join([*first, *members])}}}'

    specs = [spec(f'"containers":[{CONTAINER}]'), *(spec() for _ in range(source.randint(0, 1)))]
    return f'{{"metadata":{{"name":"a"}},{",".join(specs)}}}'


@pytest.mark.parametrize("content_type", [codec.JSON, codec.YAML])
def test_generated_text_gives_the_same_pod(both, created, content_type):
    assert_alike(both, generated(pod_text, 80), created(content_type))


def test_protobuf_messages_in_a_row_give_the_same_pod(both, created):
    specs = [
        {"hostPID": True, "securityContext": {"runAsNonRoot": True}},
        {"containers": [{"name": "b", "image": "b"}], "securityContext": {"runAsUser": 1}},
        {"nodeSelector": {"a": "1"}, "overhead": None},
        {"nodeSelector": {"a": "2", "b": "3"}, "automountServiceAccountToken": False},
    ]
    parts = [unwrap(codec.to_protobuf(manifest("v1", "Pod", "a", spec=each))) for each in specs]
    opening = MAGIC + delimited(1, parts[0][0])
    bodies = [opening + delimited(2, a + b) for _, a in parts for _, b in parts]
    bodies += [opening + delimited(2, a) + delimited(2, b) for _, a in parts for _, b in parts]
    assert_alike(both, bodies, created(codec.PROTOBUF))


def test_a_patch_keeps_the_last_value(both, namespace):
    for server in both:
        server.create(manifest("v1", "ConfigMap", "patched"), namespace)

    def data(server, patch):
        path = f"/api/v1/namespaces/{namespace}/configmaps/patched?dryRun=All&fieldManager=a"
        reply = server.request("PATCH", path, patch[1], content_type=f"application/{patch[0]}")
        return reply.body.get("data") if reply.code == 200 else reply.code

    twice = '"data":{"a":"1"},"data":{"b":"2"},"Data":{"c":"3"}'
    patches = [
        ("merge-patch+json", f"{{{twice}}}"),
        ("strategic-merge-patch+json", f"{{{twice}}}"),
        ("json-patch+json", '[{"op":"add","path":"/a","path":"/data","value":{"a":"1","a":"2"}}]'),
        ("json-patch+json", '[{"op":"add","path":"/data","value":{"a":"1"},"Value":{"b":"2"}}]'),
    ]
    assert_alike(both, patches, data)
