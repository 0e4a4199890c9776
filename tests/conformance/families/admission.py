"""What webhooks and policies see of each kind and subresource, and what their answers do."""

import base64
import re
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import orjson

from kubestage.local.ports import free_port
from kubestage.schema import builtin_resources
from tests.admission.hooks import REPLIES, HookServer
from tests.conformance.corpus import load_seeds
from tests.conformance.families import some
from tests.conformance.scenarios import Scenario, played
from tests.crds.widgets import ANYTHING, definition, installed, version, widget
from tests.harness import (
    NS,
    Apply,
    Create,
    Delete,
    DeleteCollection,
    Edit,
    Patch,
    Request,
    config_map,
    manifest,
)
from tests.harness.steps import Play
from tests.workloads.manifests import job, pod, workload

_GROUP = "admissionregistration.k8s.io/v1"
_EVERYTHING = {"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]}
_MINE = [{"name": "mine", "expression": f"request.userInfo.username == '{NS}'"}]
_AS_ME = {"headers": {"Impersonate-User": NS, "Impersonate-Group": "system:masters"}}
_DRY = {"params": {"dryRun": "All"}}
_VOLATILE = "['managedFields', 'resourceVersion']"
_VIEWS = (
    "object == null ? dyn(null) : object.transformMap(k, v, k != 'metadata', v)",
    *(
        f"{name} == null ? dyn(null) : "
        f"dyn({name}).metadata.transformMap(k, v, !(k in {_VOLATILE}), v)"
        for name in ("object", "oldObject", "namespaceObject")
    ),
    "oldObject == null ? dyn(null) : oldObject.transformMap(k, v, k != 'metadata', type(v))",
    "namespaceObject == null ? dyn(null) : "
    "dyn(namespaceObject).transformMap(k, v, k != 'metadata', v)",
    "dyn(request).transformMap(k, v, k != 'uid', v)",
)
_PICKED = re.compile(r'10\.\d+\.\d+\.\d+|(?<=Port\\":)3\d{4}|<uid \d+>|\ba-\w{5}\b')


def _webhooks(kind, hooks, name=NS, **more):
    webhook = {
        "name": f"{kind.lower()}.example.com",
        "clientConfig": {"url": f"{hooks.url}/allow/{kind}", "caBundle": hooks.ca_bundle},
        "rules": [_EVERYTHING],
        "matchConditions": _MINE,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return manifest(_GROUP, f"{kind}WebhookConfiguration", name, webhooks=[webhook | more])


def _policy():
    """It warns of all that it sees."""
    validations = [
        {
            "expression": "false",
            "messageExpression": f"('{number} %s'.format([{view}]) + '{' ' * 900}')"
            ".substring(0, 900)",
        }
        for number, view in enumerate(_VIEWS)
    ]
    spec = {
        "matchConstraints": {"resourceRules": [_EVERYTHING]},
        "matchConditions": _MINE,
        "validations": validations,
    }
    binding = {"policyName": NS, "validationActions": ["Warn"]}
    return [
        manifest(_GROUP, "ValidatingAdmissionPolicy", NS, spec=spec),
        manifest(_GROUP, "ValidatingAdmissionPolicyBinding", NS, spec=binding),
    ]


def _life(obj, subresources=()):
    # The reference takes free-form JSON that a patch writes in another way for a change.
    yield Create(obj, body=orjson.dumps(obj, option=orjson.OPT_SORT_KEYS))
    yield Edit(obj, lambda live: None, **_DRY)
    yield Patch(
        obj,
        {"metadata": {"labels": {"seen": "yes"}}},
        params={"dryRun": "All", "fieldManager": "m"},
    )
    for name in subresources:
        yield Patch(obj, {"metadata": {"labels": {"seen": "yes"}}}, subresource=name, **_DRY)
    yield Delete(obj, body={"dryRun": ["All"], "propagationPolicy": "Foreground"})
    yield Patch(obj, {"metadata": {"finalizers": None}}, setup=True)
    yield Delete(obj, params={"gracePeriodSeconds": "0"})


def _stored_kinds(random, size):
    first = {}
    for seed in load_seeds():
        is_quiet = seed.resource.kind not in (
            "APIService",
            "FlowSchema",
            "CustomResourceDefinition",
        )
        if seed.resource in builtin_resources() and "update" in seed.resource.verbs and is_quiet:
            first.setdefault(seed.kind, seed)
    for seed in some(random, first.values(), size):
        patchable = [
            each.name
            for each in seed.resource.subresources
            if "patch" in each.verbs and each.name != "proxy"
        ]
        yield from _life(seed.manifest, patchable)


def _others():
    account, web = manifest("v1", "ServiceAccount", "robot"), pod()
    for obj in (account, web):
        yield Create(obj, setup=True)
    for body in ({}, {"spec": {"audiences": ["a"], "expirationSeconds": 600}}):
        yield Create(account, subresource="token", body=body)
    target = {"metadata": {"name": "web"}, "target": {"name": "node"}}
    yield Create(web, subresource="binding", body=target, **_DRY)
    yield Request("POST", f"/api/v1/namespaces/{NS}/bindings", target, **_DRY)
    for api_version in ("policy/v1", "policy/v1beta1"):
        yield Create(
            web, subresource="eviction", body=manifest(api_version, "Eviction", "web"), **_DRY
        )
    for query in (
        "exec?command=ls&stdout=true",
        "attach?stdin=1",
        "portforward?ports=80",
        "proxy/a/b",
    ):
        yield Request("POST", f"/api/v1/namespaces/{NS}/pods/web/{query}")
    for kind, spec in (
        (
            "SubjectAccessReview",
            {"user": "a", "nonResourceAttributes": {"path": "/", "verb": "get"}},
        ),
        ("SelfSubjectRulesReview", {"namespace": NS}),
    ):
        yield Create({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec})
    yield Create(
        {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": "a"}}
    )
    for obj in (
        workload("Deployment"),
        job(),
        manifest("v1", "Service", "a", spec={"ports": [{"port": 1}]}),
        manifest("v1", "Namespace", f"{NS}-a"),
    ):
        yield Create(obj, **_DRY)
        yield Apply(obj, **_DRY)
    yield Create(config_map("", metadata={"generateName": "a-"}), **_DRY)
    yield Create(config_map("a"))
    yield Apply(config_map("a", key="value"), force=True)
    yield DeleteCollection(config_map("a"))
    yield Request(
        "PUT", f"/api/v1/namespaces/{NS}/finalize", manifest("v1", "Namespace", NS), **_DRY
    )
    scale = {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"}
    yield from installed(
        definition(version(schema=ANYTHING, subresources={"status": {}, "scale": scale}))
    )
    yield from _life(widget(spec={"n": 1}), ("status", "scale"))


def _without_revisions(value):
    if isinstance(value, dict):
        return {
            key: _without_revisions(each) for key, each in value.items() if key != "resourceVersion"
        }
    return list(map(_without_revisions, value)) if isinstance(value, list) else value


def _is_seen_by_all(hooks, reply):
    return reply.warnings and len({path.partition("?")[0] for path, *_ in hooks.calls}) == 2


def _seen(steps, server):
    play, outcomes = Play(server), {}
    with tempfile.TemporaryDirectory() as directory, HookServer(Path(directory)) as hooks:
        guards = [_webhooks("Mutating", hooks), _webhooks("Validating", hooks), *_policy()]
        try:
            play.run([Create(each, setup=True) for each in guards])
            is_seen = partial(_is_seen_by_all, hooks)
            Create(config_map("probe"), until=is_seen, setup=True, **_DRY, **_AS_ME).run(play)
            for number, step in enumerate(steps):
                hooks.calls.clear()
                (step if step.setup else replace(step, **_AS_ME)).run(play)
                if not step.setup:
                    name = f"{number} {play.transcript[-1]['request']}"
                    outcomes |= _views(play, name, hooks.calls)
        finally:
            for obj in (*guards, definition()):
                server.request("DELETE", server.path(play.resolve(obj)))
    return outcomes


def _views(play, name, calls):
    reply, views = play.replies[-1], {}
    for path, _, review in calls:
        # A write that is tried again is seen again, and the reference deletes a pod in two steps.
        views.setdefault(f"{name} by {path.partition('?')[0]}", review["request"] | {"uid": ""})
    views[f"{name} by a policy"] = sorted(
        {
            text.partition("': ")[2]
            for text in reply.warnings
            if text.startswith("Validation failed")
        }
    )
    return {
        case: {"code": reply.code, "seen": _comparable(play, view)} for case, view in views.items()
    }


def _comparable(play, view):
    text = orjson.dumps(play.masker.mask(_without_revisions(view))).decode()
    return orjson.loads(_PICKED.sub("0", text))


def _answered(replies, server):
    """One webhook for each way to answer, or to be out of reach."""
    with (
        tempfile.TemporaryDirectory() as directory,
        HookServer(Path(directory)) as hooks,
        HookServer(Path(tempfile.mkdtemp(dir=directory))) as other,
    ):
        trusting = {"caBundle": hooks.ca_bundle}
        configs = {name: trusting | {"url": f"{hooks.url}/reply/{name}"} for name in replies} | {
            "refused": trusting | {"url": f"https://127.0.0.1:{free_port()}/a"},
            "stranger": trusting | {"url": other.url},
            "no-bundle": {"url": hooks.url},
            "bad-bundle": {"url": hooks.url, "caBundle": base64.b64encode(b"no").decode()},
            "other-name": trusting | {"url": hooks.url.replace("127.0.0.1", "localhost")},
            "no-service": trusting | {"service": {"namespace": NS, "name": "none"}},
            "slow": trusting | {"url": f"{hooks.url}/hang"},
        }
        steps = []
        for kind in ("Mutating", "Validating"):
            guard = _webhooks(kind, hooks, timeoutSeconds=1)
            [template] = guard["webhooks"]
            guard["webhooks"] = [
                template
                | {
                    "name": f"{name}.example.com",
                    "clientConfig": config,
                    "objectSelector": {"matchLabels": {kind: name}},
                }
                for name, config in configs.items()
            ]
            steps.append(Create(guard, setup=True))
            labelled = {
                name: config_map("a", metadata={"labels": {kind: name}}) for name in configs
            }
            steps.append(
                Create(labelled["refused"], until=lambda reply: reply.code > 201, **_DRY, **_AS_ME)
            )
            steps += [
                Create(obj, note=f"{kind} {name}", **_DRY, **_AS_ME)
                for name, obj in labelled.items()
            ]
        return played("", steps).run(server)


def scenarios(random, size):
    yield Scenario("kinds", partial(_seen, list(_stored_kinds(random, size))))
    yield Scenario("others", partial(_seen, list(_others())))
    yield Scenario("answers", partial(_answered, some(random, REPLIES, 4 * size)))
