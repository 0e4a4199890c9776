"""One webhook server, behind both API servers, hears the same and is obeyed in the same way."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.admission.objects import ACCOUNT, DRY, mark_namespace, pod
from tests.harness import (
    NS,
    Apply,
    Create,
    Delete,
    Patch,
    Request,
    config_map,
    eventually,
    manifest,
)
from tests.harness.steps import Play

MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
PROBE = manifest("v1", "PodTemplate", "probe", template={"spec": pod()["spec"]})
ONLY_HERE = {"matchLabels": {"kubernetes.io/metadata.name": NS}}
TARGET = {"scaleTargetRef": {"kind": "Deployment", "name": "a"}, "maxReplicas": 2}
CPU = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}
SCALER = manifest(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    "a",
    spec=TARGET | {"metrics": [{"type": "Resource", "resource": CPU}]},
)


def hook(path, resource="/v1/configmaps", **fields):
    return path, resource, fields


def only(name):
    return {"matchConditions": [{"name": "named", "expression": f"request.name == '{name}'"}]}


def configuration(server, kind, listed):
    def webhook(position, path, resource, fields):
        group, version, plural = resource.split("/", 2)
        rule = {"apiGroups": [group], "apiVersions": [version], "resources": [plural]}
        return {
            "name": f"hook-{position}.example.com",
            "clientConfig": {"url": f"{server.url}/{path}", "caBundle": server.ca_bundle},
            "rules": [rule | {"operations": ["*"]}],
            "namespaceSelector": ONLY_HERE,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        } | fields

    listed = [*listed, hook("deny", "/v1/podtemplates")]
    webhooks = [webhook(position, *each) for position, each in enumerate(listed)]
    return manifest("admissionregistration.k8s.io/v1", kind, NS, webhooks=webhooks)


def install(play, hooks, kind, listed):
    obj = configuration(hooks, kind, listed)
    # Twice running, for the two admission replicas.
    in_force = Create(PROBE, **DRY, until=lambda reply: reply.code == 409)
    play.run([Create(obj), in_force, in_force])
    hooks.calls.clear()
    return Delete(obj, setup=True)


def heard(play, hooks):
    for path, authorization, review in hooks.calls:
        review["request"].pop("uid")
        yield path, authorization, play.masker.mask(review)


def failures(*paths, **fields):
    listed = [hook(path, **only(path), **fields) for path in paths]
    return listed, [Create(config_map(path)) for path in paths]


NONSENSE = ("garbage", "error", "wrong-uid", "wrong-type", "no-patch-type", "not-a-patch")
LIFE = [
    Create(config_map("a", a="b"), params={"fieldManager": "me"}),
    Create(config_map("b"), **DRY),
    Patch(config_map("a"), {"data": {"a": "c"}}),
    Delete(config_map("a"), body={"propagationPolicy": "Background"}),
]
CASES = {
    "mutating-life": (MUTATING, [hook("allow"), hook("warn")], LIFE),
    "validating-life": (VALIDATING, [hook("warn", admissionReviewVersions=["v1beta1"])], LIFE),
    "reinvocation": (
        MUTATING,
        [
            hook("label/first", "/v1/pods", reinvocationPolicy="IfNeeded"),
            hook("sidecar", "/v1/pods"),
            hook("label/last", "/v1/pods", reinvocationPolicy="IfNeeded"),
        ],
        [ACCOUNT, Create(pod())],
    ),
    "selectors": (
        MUTATING,
        [
            hook("label/seen", objectSelector={"matchLabels": {"a": "b"}}),
            hook("label/chained", objectSelector={"matchLabels": {"seen": "yes"}}),
            hook("deny", namespaceSelector={"matchLabels": {"never": "matched"}}),
            hook(
                "deny", matchConditions=[{"name": "c", "expression": "object.data.deny == 'yes'"}]
            ),
        ],
        [
            Create(config_map("a", deny="no")),
            Create(config_map("b", metadata={"labels": {"a": "b"}}, deny="no")),
            Create(config_map("c", deny="yes"), exact=True),
            Create(config_map("d")),
        ],
    ),
    "versions": (
        MUTATING,
        [
            hook("label/v1", "autoscaling/v1/horizontalpodautoscalers"),
            hook("deny", "autoscaling/v1/horizontalpodautoscalers", matchPolicy="Exact"),
        ],
        [Create(SCALER)],
    ),
    "subresources": (
        VALIDATING,
        [hook("allow", "/v1/pods/*")],
        [
            ACCOUNT,
            Create(pod()),
            Patch(pod(), {"status": {"message": "a"}}, subresource="status"),
            Create(
                pod(),
                subresource="binding",
                body=manifest("v1", "Binding", "a", target={"name": "n"}),
            ),
        ],
    ),
    "connect-and-evict": (
        VALIDATING,
        [hook("deny", "/v1/pods/exec"), hook("deny", "/v1/pods/eviction")],
        [
            ACCOUNT,
            Create(pod()),
            Request("POST", f"/api/v1/namespaces/{NS}/pods/a/exec?command=ls&stdout=true"),
            Create(pod(), subresource="eviction", body=manifest("policy/v1", "Eviction", "a")),
        ],
    ),
    "collections-and-namespaces": (
        VALIDATING,
        [hook("allow"), hook("allow", "/v1/namespaces")],
        [
            Create(config_map("a")),
            Apply(config_map("b")),
            mark_namespace(labels={"a": "b"}),
        ],
    ),
    "denials": (VALIDATING, *failures("deny", "silent", "label")),
    "nonsense": (MUTATING, *failures(*NONSENSE, "missing-path")),
    "ignored-nonsense": (
        MUTATING,
        *failures(*NONSENSE, "missing-path", "deny", failurePolicy="Ignore"),
    ),
    "untrusted-or-down": (
        VALIDATING,
        [
            hook("", **only("a"), clientConfig={"url": "https://127.0.0.1:1"}),
            hook("", **only("b"), clientConfig={"service": {"namespace": NS, "name": "none"}}),
            hook("hang", **only("c"), timeoutSeconds=1),
        ],
        [Create(config_map(name)) for name in "abc"],
    ),
}


@pytest.mark.parametrize(("kind", "listed", "steps"), CASES.values(), ids=list(CASES))
def test_webhooks(kind, listed, steps, usual, hooks):
    def run(server):
        play = Play(server)
        remove = install(play, hooks, kind, listed)
        return play.run([*steps, remove]), list(heard(play, hooks))

    (ours, our_reviews), (theirs, their_reviews) = map(run, usual)
    assert ours == theirs
    assert our_reviews == their_reviews != []


def test_by_service_and_only_with_trust(usual, hooks):
    named = {"namespace": "default", "name": "hooks", "port": hooks.server_port, "path": "/warn"}
    listed = [
        hook("", **only("a"), clientConfig={"service": named, "caBundle": hooks.ca_bundle}),
        hook("", **only("b"), clientConfig={"url": f"{hooks.url}/allow"}),
    ]
    for server in usual:
        spec = {"type": "ExternalName", "externalName": "localhost"}
        server.create(manifest("v1", "Service", "hooks", spec=spec), "default")
        remove = install(play := Play(server), hooks, VALIDATING, listed)
        play.run(
            [
                Create(config_map("a"), until=lambda r: r.code == 201),
                Create(config_map("b")),
                remove,
            ]
        )
        assert [(r.code, r.warnings) for r in play.replies[-3:-1]] == [
            (201, ["mind the gap"]),
            (500, []),
        ]


def test_validating_webhooks_run_side_by_side_on_kept_connections(usual, hooks):
    remove = install(play := Play(usual.kubestage), hooks, VALIDATING, [hook("meet"), hook("meet")])
    hooks.ports.clear()
    play.run([*(Create(config_map(f"a{n}"), setup=True) for n in range(10)), remove])
    assert len(hooks.ports) == 20
    assert len(set(hooks.ports)) <= 4


def test_a_slow_webhook_holds_up_no_other_request(usual, hooks):
    server, listed = (
        usual.kubestage,
        [hook("hang", **only("slow"), timeoutSeconds=30), hook("allow")],
    )
    remove = install(play := Play(server), hooks, VALIDATING, listed)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(server.create, config_map("slow"), play.namespace)
        eventually(lambda: hooks.calls)
        server.create(config_map("quick"), play.namespace)
        assert not slow.done()
        hooks.released.set()
        slow.result()
    hooks.released.clear()
    play.run([remove])
