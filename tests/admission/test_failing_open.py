"""A guard that may be ignored when it fails is not skipped by anything that its caller chooses."""

import asyncio
import json
import os
import resource
import secrets
import time
from dataclasses import replace

import httpx
import pytest

from kubestage.cel.admission import AdmissionCompiler
from kubestage.codec import MAX_DEPTH
from kubestage.webhooks import Kubeconfig, WebhookClient, WebhookError
from tests.access.asking import agreed, pod, who
from tests.access.settings import authorization
from tests.admission import policy_cases as policies
from tests.admission.conftest import _configuration
from tests.admission.quirks import QuirkServer
from tests.admission.test_webhooks import MUTATING, VALIDATING, hook, install
from tests.harness import Create, config_map, eventually, manifest, start_pair
from tests.harness.steps import Play

IGNORE = {"failurePolicy": "Ignore"}
HURRIED = {"timeout": "500ms"}
ODD_REPLIES = ("half-a-pair", "cut-character", "nulls", "long-header", "busy")


@pytest.fixture(scope="module")
def quirks(tmp_path_factory):
    with QuirkServer(tmp_path_factory.mktemp("quirks")) as server:
        yield server


@pytest.fixture(scope="module")
def lenient(tmp_path_factory, quirks):
    """Every guard fails open, and whatever no guard refuses is allowed."""
    directory, kubeconfig = tmp_path_factory.mktemp("lenient"), str(quirks.image_policy)
    images = {"imagePolicy": {"kubeConfigFile": kubeconfig, "defaultAllow": True}}
    (directory / "authz.json").write_text(json.dumps(authorization(kubeconfig, "NoOpinion")))
    with start_pair(
        directory,
        "--enable-admission-plugins=ImagePolicyWebhook",
        _configuration(directory, ImagePolicyWebhook=images),
        f"--authorization-config={directory / 'authz.json'}",
        f"--authentication-token-webhook-config-file={kubeconfig}",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        kubestage_flags=["--embedded"] if os.environ.get("TEST_EMBEDDED") else [],
        reference_flags=["--feature-gates=MutatingAdmissionPolicy=true"],
        env={"OTEL_TRACES_EXPORTER": "console"},
    ) as pair:
        yield pair


@pytest.fixture(scope="module")
def guarded(lenient, quirks):
    """For each server and kind of webhook, the ConfigMaps that such a webhook guards."""
    paths = {}
    for server in lenient:
        for kind in (MUTATING, VALIDATING):
            play = Play(server)
            install(play, quirks, kind, [hook("any", timeoutSeconds=3, **IGNORE)])
            paths[server.name, kind] = f"/api/v1/namespaces/{play.namespace}/configmaps"
    return paths


def fresh(quirk):
    return f"{quirk}.{secrets.token_hex(4)}"


def outcome(server, path, obj, **options):
    """The code, and whether the object is stored."""
    try:
        code = server.request("POST", path, obj, **options).code
    except httpx.RemoteProtocolError:
        # The reference hangs up if the deadline passes just as it begins to answer.
        assert server.name == "reference"
        code = 504
    return code, server.request("GET", f"{path}/{obj['metadata']['name']}").code == 200


def admitted(lenient, guarded, kind, quirk, **options):
    return agreed(
        lenient, lambda s: outcome(s, guarded[s.name, kind], config_map(fresh(quirk)), **options)
    )


def image_outcome(server, quirk, **options):
    obj = pod(fresh("pod"), containers=[{"name": "c", "image": fresh(quirk)}])
    return outcome(server, "/api/v1/namespaces/default/pods", obj, **options)


def access(server, name, **options):
    path = f"/api/v1/namespaces/guarded/configmaps/{name}"
    return server.request("GET", path, user="alice", **options).code


@pytest.mark.parametrize("kind", [MUTATING, VALIDATING])
def test_a_short_deadline_does_not_skip_a_webhook(lenient, guarded, kind):
    assert admitted(lenient, guarded, kind, "slow", params=HURRIED) == (504, False)


def test_nor_does_kubectls_request_timeout(lenient, guarded):
    server, name = lenient.kubestage, fresh("slow")
    path = guarded[server.name, VALIDATING]
    create = ("create", "configmap", name, "-n", path.split("/")[4], "--request-timeout=800ms")
    assert server.kubectl(*create, check=False).returncode
    assert server.request("GET", f"{path}/{name}").code == 404


def test_nor_does_a_webhook_that_keeps_to_the_deadline(lenient, guarded):
    hurried = {"params": {"timeout": "1s"}}
    assert admitted(lenient, guarded, VALIDATING, "punctual", **hurried) == (504, False)


@pytest.mark.parametrize("kind", [MUTATING, VALIDATING])
def test_no_deadline_is_short_enough(lenient, guarded, kind):
    server = lenient.kubestage
    for milliseconds in (1, 3, 10, 30, 90, 110):
        obj, params = config_map(fresh("slow")), {"timeout": f"{milliseconds}ms"}
        assert outcome(server, guarded[server.name, kind], obj, params=params) == (504, False)


def test_hanging_up_does_not_skip_a_webhook(lenient, guarded):
    server, name = lenient.kubestage, fresh("slow")
    path = guarded[server.name, VALIDATING]
    client = server.client(headers={"Authorization": "Bearer admin-token"})
    with client, pytest.raises(httpx.ReadTimeout):
        client.post(path, json=config_map(name), timeout=httpx.Timeout(30, read=0.5))
    # This one ends after the first would have.
    assert outcome(server, path, config_map(fresh("slow"))) == (409, False)
    assert server.request("GET", f"{path}/{name}").code == 404


@pytest.mark.parametrize("quirk", ODD_REPLIES)
@pytest.mark.parametrize("kind", [MUTATING, VALIDATING])
def test_a_denial_counts_however_it_is_written(lenient, guarded, kind, quirk):
    assert admitted(lenient, guarded, kind, quirk) == (409, False)


@pytest.mark.parametrize("quirk", ["wrapped-patch", "half-a-pair-in-patch"])
def test_so_does_a_patch(lenient, guarded, quirk):
    def stored(server):
        path = guarded[server.name, MUTATING]
        return server.request("POST", path, config_map(fresh(quirk))).ok().get("data")

    assert "mutated" in agreed(lenient, stored)


def test_a_long_tracestate_is_not_passed_on(lenient, guarded):
    headers = {
        "traceparent": f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01",
        "tracestate": ",".join(f"key{n}={'v' * 250}" for n in range(30)),
    }
    server = lenient.kubestage
    path = guarded[server.name, VALIDATING]
    assert outcome(server, path, config_map("traced"), headers=headers) == (409, False)


def test_a_reply_that_is_too_long_to_read_refuses(lenient, guarded):
    for server in lenient:
        code, stored = outcome(server, guarded[server.name, VALIDATING], config_map("long-reply"))
        assert code in (409, 500) and not stored
        assert image_outcome(server, "long-reply") == (403, False)
        assert access(server, "long-reply") in (403, 500)


def test_a_guards_own_failure_is_still_ignored(lenient, guarded):
    assert admitted(lenient, guarded, MUTATING, "broken") == (201, True)
    assert agreed(lenient, lambda s: image_outcome(s, "broken")) == (201, True)
    assert agreed(lenient, lambda s: access(s, "broken")) == 404
    server = lenient.kubestage
    assert outcome(server, guarded[server.name, VALIDATING], config_map("hung")) == (201, True)


def test_a_short_deadline_does_not_skip_the_image_policy(lenient):
    assert agreed(lenient, lambda s: image_outcome(s, "slow", params=HURRIED)) == (504, False)


@pytest.mark.parametrize("quirk", ODD_REPLIES)
def test_the_image_policy_and_the_authorizer_are_heard(lenient, quirk):
    def answers(server):
        return image_outcome(server, quirk), access(server, fresh(quirk))

    assert agreed(lenient, answers) == ((403, False), 403)


def test_a_review_that_was_cut_short_is_not_remembered(lenient):
    server, name, token = lenient.kubestage, fresh("slow"), fresh("slow")
    assert [access(server, name, params=HURRIED), access(server, name)] == [504, 403]
    assert who(server, token=token, params=HURRIED) == 504
    assert who(server, token=token)["username"] == "patient"


def test_short_deadlines_do_not_get_past_a_quota(lenient):
    server, one = lenient.kubestage, {"configmaps": "1"}
    namespace = server.namespace()
    quota = server.create(manifest("v1", "ResourceQuota", "q", spec={"hard": one}), namespace)
    quota["status"] = {"hard": one, "used": one}
    server.request("PUT", f"{server.path(quota)}/status", quota).ok()
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    eventually(lambda: server.request("POST", f"{path}?dryRun=All", config_map("a")).code == 403)
    for step in range(1, 40):
        code, stored = outcome(server, path, config_map("a"), params={"timeout": f"{step / 4}ms"})
        assert code in (403, 504) and not stored


FINALIZERS = "object.metadata.finalizers"
ROOMY = config_map("a", metadata={"finalizers": [f"a.b/{n}" for n in range(1100)]})
SPARE_WORK = f"{FINALIZERS}.all(f, f in {FINALIZERS})"
SPARE_CONDITION = {"name": "a", "expression": SPARE_WORK}
TOO_COSTLY = "object.data.text.contains(object.data.text)"
WORDY = config_map("a", text="x" * 20_000)


def ignorable(*expressions, **spec):
    return policies.validating("a", *expressions, **spec, **IGNORE)


def codes(pair, kind, installed, obj):
    def code(server):
        play = Play(server)
        *steps, unbind, remove = policies.case(kind, installed, [Create(obj)])
        play.run(steps)
        reply = play.replies[-1]
        play.run([unbind, remove])
        return reply.code

    return tuple(map(code, pair))


POLICIES = {
    "work-that-is-free-there": (ignorable(f"!{SPARE_WORK}"), ROOMY, 422),
    "in-a-match-condition": (
        ignorable("false", matchConditions=[*policies.named("a"), SPARE_CONDITION]),
        ROOMY,
        422,
    ),
    "an-outweighed-variable": (
        ignorable("variables.v && false", variables=[{"name": "v", "expression": TOO_COSTLY}]),
        WORDY,
        422,
    ),
    "too-costly-there-too": (ignorable(f"!{TOO_COSTLY}"), WORDY, 201),
}


@pytest.mark.parametrize(("installed", "obj", "code"), POLICIES.values(), ids=list(POLICIES))
def test_padding_skips_a_policy_only_if_it_does_in_the_reference(lenient, installed, obj, code):
    assert codes(lenient, policies.VALIDATING, installed, obj) == (code, code)


def test_padding_does_not_skip_a_webhooks_match_condition(lenient, quirks):
    def code(server):
        play = Play(server)
        listed = [hook("any", matchConditions=[SPARE_CONDITION], **IGNORE)]
        install(play, quirks, VALIDATING, listed)
        return outcome(server, f"/api/v1/namespaces/{play.namespace}/configmaps", ROOMY)

    assert [code(server) for server in lenient] == [(403, False), (409, False)]


def test_a_long_patch_does_not_skip_a_mutating_policy(lenient):
    patch = f"{FINALIZERS}.map(f, JSONPatch{{op: 'add', path: '/data/a', value: 'mutated'}})"
    mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}]
    installed = policies.policy(
        policies.MUTATING, "a", matchConditions=policies.named("a"), mutations=mutations, **IGNORE
    )
    obj = config_map("a", a="b", metadata={"finalizers": ["a.b/c"] * 10_001})
    assert codes([lenient.kubestage], policies.MUTATING, installed, obj) == (403,)


def test_the_deepest_object_is_still_compared():
    deep = "bottom"
    for _ in range(MAX_DEPTH):
        deep = {"a": deep}
    same = AdmissionCompiler().condition("object == oldObject && sets.contains([object], [object])")
    assert same.evaluate({"object": deep, "oldObject": json.loads(json.dumps(deep))})


REVIEW = {"kind": "AdmissionReview", "request": {"uid": "1", "name": "a"}}


async def test_a_stall_of_the_server_is_not_the_webhooks_time(quirks):
    client, endpoint = WebhookClient(), Kubeconfig(quirks.image_policy).endpoint()
    try:
        await client.post(endpoint, REVIEW, 30)
        asyncio.get_running_loop().call_soon(time.sleep, 1.1)
        assert not (await client.post(endpoint, REVIEW, 1))["response"]["allowed"]
    finally:
        await client.close()


async def test_nor_is_its_lack_of_sockets_the_webhooks_failure(quirks):
    client, endpoint = WebhookClient(), Kubeconfig(quirks.image_policy).endpoint()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    await client.post(endpoint, REVIEW, 30)
    another = replace(endpoint, verify=False)
    another.tls()
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(WebhookError, match="too many open files") as failure:
            await client.post(another, REVIEW, 30)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        await client.close()
    assert not failure.value.ignorable
