"""What each subresource and each review takes, and what quotas charge for it."""

import base64

from tests.conformance.families import some
from tests.conformance.scenarios import played
from tests.crds.widgets import ANYTHING, definition, installed, version, widget
from tests.harness import NS, Apply, Create, Get, Patch, Request, Update, manifest
from tests.workloads.manifests import LABELS, budget, container, job, pod, sized, template, workload

_DRY = {"params": {"dryRun": "All"}}
_METADATA = (
    {},
    {"name": "other"},
    {"namespace": "other"},
    {"uid": "other"},
    {"resourceVersion": "1"},
    {"labels": {"Not valid": "a"}},
    {"annotations": {"a": "b"}},
    {"generateName": "Not valid"},
)
_TIME = "2020-01-0{}T00:00:00Z"


def _scales():
    scale = {
        "specReplicasPath": ".spec.n",
        "statusReplicasPath": ".status.n",
        "labelSelectorPath": ".spec.by",
    }
    yield from installed(definition(version(schema=ANYTHING, subresources={"scale": scale})))
    controller = manifest(
        "v1", "ReplicationController", "web", spec={"selector": LABELS, "template": template()}
    )
    for obj in (
        *map(workload, ("Deployment", "ReplicaSet", "StatefulSet")),
        controller,
        widget("web", spec={"n": 1, "by": "a=b"}),
        widget("bare"),
    ):
        yield Create(obj, setup=True)
        yield Get(obj, subresource="scale", note=obj["kind"])
        empty = manifest("autoscaling/v1", "Scale", obj["metadata"]["name"])
        bodies = [empty | {"spec": {"replicas": count}} for count in (0, 2, -1, None, 2**31, "1")]
        bodies += [bodies[1] | {"metadata": empty["metadata"] | more} for more in _METADATA]
        for body in (
            *bodies,
            empty | {"status": {"replicas": 9}},
            empty | {"apiVersion": "apps/v1"},
        ):
            how = _DRY | {"subresource": "scale", "note": [obj["kind"], body]}
            yield from (
                Update(obj, body=body, **how),
                Patch(obj, body, **how),
                Apply(obj, body=body, force=True, **how),
            )
    for value in (-1, 2**31, "1", 1.5, None, {}):
        yield Create(
            widget(spec={"n": value, "by": value}, status={"n": value}), exact=True, **_DRY
        )


def _on_pods():
    web, placed, held = (
        pod(metadata={"labels": LABELS}),
        pod("placed", nodeName="a"),
        pod("held", schedulingGates=[{"name": "a"}]),
    )
    yield from (Create(each, setup=True) for each in (web, placed, held))
    targets = (
        {"name": "a"},
        {"name": ""},
        {"kind": "Pod", "name": "a"},
        {"kind": "Node", "name": "Not valid"},
    )
    for obj in (web, placed, held, pod("none")):
        named = {"name": obj["metadata"]["name"]}
        bodies = [{"metadata": named, "target": target} for target in targets]
        for body in bodies + [bodies[0] | {"metadata": named | more} for more in _METADATA]:
            yield Create(obj, subresource="binding", body=body, **_DRY)
    options = (
        {},
        {"gracePeriodSeconds": -1},
        {"preconditions": {"uid": "other"}},
        {"propagationPolicy": "x"},
        {"dryRun": ["All"]},
        {"dryRun": ["x"]},
    )
    eviction = manifest("policy/v1", "Eviction", "web")
    bodies = [eviction | {"deleteOptions": each} for each in options]
    for body in bodies + [eviction | {"metadata": {"name": "web"} | more} for more in _METADATA]:
        yield Create(web, subresource="eviction", body=body, **_DRY)
    yield Patch(
        web,
        {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}},
        subresource="status",
        setup=True,
    )
    first = budget(minAvailable=1, selector={"matchLabels": LABELS})
    yield Create(first, setup=True)
    for status in (
        {},
        {"observedGeneration": 1},
        {"currentHealthy": 1, "desiredHealthy": 1},
        {"disruptionsAllowed": 1},
    ):
        yield Patch(first, {"status": status}, subresource="status", setup=True)
        yield Create(web, subresource="eviction", body=eviction, exact=True, note=status, **_DRY)
    yield Create(budget("second", minAvailable=1, selector={"matchLabels": LABELS}), setup=True)
    yield Create(web, subresource="eviction", body=eviction, exact=True, note="two budgets", **_DRY)
    debug = container("debug")
    for more in (
        {},
        {"name": "main"},
        {"ports": []},
        {"ports": [{"containerPort": 1}]},
        {"resources": {"limits": {}}},
        {"lifecycle": {}},
        {"targetContainerName": "none"},
        {"resizePolicy": []},
    ):
        yield Patch(
            web,
            {"spec": {"ephemeralContainers": [debug | more]}},
            subresource="ephemeralcontainers",
            **_DRY,
        )
    for name in ("ephemeralcontainers", "resize", "status"):
        yield from (Patch(web, {"metadata": more}, subresource=name, **_DRY) for more in _METADATA)


def _tokens():
    account = manifest("v1", "ServiceAccount", "robot")
    yield from (
        Create(each, setup=True)
        for each in (
            account,
            pod(),
            pod("own", serviceAccountName="robot"),
            manifest("v1", "Secret", "web"),
        )
    )
    bound = [
        {"apiVersion": "v1", "kind": kind, "name": name}
        for kind in ("Pod", "Secret", "Node", "ConfigMap", "")
        for name in ("web", "own", "")
    ]
    specs = [
        {"boundObjectRef": each}
        for each in (*bound, bound[1] | {"uid": "other"}, bound[1] | {"apiVersion": "v2"})
    ]
    specs += [{"expirationSeconds": count} for count in (0, 599, 600, 2**32, 2**32 + 1)] + [
        {"audiences": each} for each in ([], [""], ["a", "a"])
    ]
    for body in [{"spec": spec} for spec in specs] + [{"metadata": more} for more in _METADATA]:
        yield Create(
            account, subresource="token", body=body, ignore=["status", "metadata.managedFields"]
        )
    yield Create(
        account,
        subresource="token",
        body={},
        ignore=["status.expirationTimestamp", "status.token"],
        **_DRY,
    )


class _ReviewOfIssued(Create):
    """Of the token that the case's first request got, as `body` writes it."""

    def request(self, play):
        token = play.replies[1].body["status"]["token"]
        return (
            "POST",
            self.path(play, self.obj, named=False),
            self.obj | {"spec": {"token": self.body(token)}},
        )


def _reviews():
    account = manifest("v1", "ServiceAccount", "robot")
    yield from (
        Create(account, setup=True),
        Create(account, subresource="token", body={}, setup=True),
    )
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview"}
    quiet = {
        "only": lambda body: [body["status"]["user"].get("username"), "error" in body["status"]]
    }
    for form in ("{}", "{}\n", "{}\r\n", "{} ", " {}", "\n{}", "{}=", "{}.", "Bearer {}", "{}\t"):
        yield _ReviewOfIssued(review, body=form.format, note=repr(form), **quiet)
        yield Create(review | {"spec": {"token": form.format("alice-token")}}, **quiet)
    for spec in (
        {},
        {"token": "alice-token", "audiences": ["a"]},
        {"token": "none"},
        {"token": base64.b64encode(b"{}").decode() + ".a.b"},
    ):
        yield Create(review | {"spec": spec}, **quiet)
    resource, path = (
        {"resourceAttributes": {"verb": "get", "resource": "pods", "namespace": NS}},
        {"nonResourceAttributes": {"verb": "get", "path": "/version"}},
    )
    selectors = (
        {},
        {"rawSelector": "a=b"},
        {"rawSelector": "="},
        {"requirements": []},
        {"requirements": [{"key": "a", "operator": "x"}]},
        {"rawSelector": "a=b", "requirements": [{"key": "a", "operator": "In"}]},
    )
    asked = [{}, resource, path, resource | path, {"resourceAttributes": {}}]
    asked += [
        {"resourceAttributes": resource["resourceAttributes"] | {key: each}}
        for key in ("labelSelector", "fieldSelector")
        for each in selectors
    ]
    for kind in ("SubjectAccessReview", "LocalSubjectAccessReview", "SelfSubjectAccessReview"):
        who = (
            {} if kind.startswith("Self") else {"user": "alice", "groups": ["system:authenticated"]}
        )
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": kind}
        unworded = {"ignore": ["status.reason", "status.evaluationError"]}
        yield from (Create(review | {"spec": who | spec}, **unworded) for spec in asked)
        yield from (
            Create(review | {"spec": who | resource, "metadata": more}, **unworded)
            for more in _METADATA
        )
        yield Create(review | {"spec": resource}, **unworded)


def _job_statuses(random, size):
    def status(start, suspended, **more):
        conditions = [{"type": "Suspended", "status": suspended}] if suspended else None
        return {"startTime": start and _TIME.format(start), "conditions": conditions} | more

    states = [
        status(start, suspended) for start in (None, 1, 2) for suspended in (None, "True", "False")
    ]
    pairs = [(suspend, old, new) for suspend in (True, False) for old in states for new in states]
    for number, (suspend, old, new) in enumerate(some(random, pairs, size)):
        work = job(f"j{number}", suspend=suspend)
        yield Create(work, setup=True)
        yield Patch(work, {"status": old}, subresource="status", setup=True)
        yield Patch(
            work,
            {"status": new},
            subresource="status",
            note=[suspend, old, new],
            only=lambda body: body["status"],
        )


def _quotas():
    hard = {
        "requests.cpu": "2",
        "limits.memory": "1Gi",
        "count/pods": "3",
        "requests.storage": "2Gi",
        "services.nodeports": "1",
        "count/deployments.apps": "1",
        f"count/widgets.{NS}.example.com": "0",
    }
    quota = manifest("v1", "ResourceQuota", "q", spec={"hard": hard})
    web = pod(containers=[container(resources=sized("1"))])
    claim = manifest(
        "v1",
        "PersistentVolumeClaim",
        "a",
        spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    )
    yield from installed(definition())
    yield Create(quota, setup=True)
    yield Patch(
        quota,
        {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}},
        subresource="status",
        setup=True,
    )
    yield Create(widget(), until=lambda reply: reply.code == 403, exact=True, **_DRY)
    service = manifest(
        "v1", "Service", "a", spec={"ports": [{"port": 1, "name": "a"}, {"port": 2, "name": "b"}]}
    )
    yield from (Create(each, setup=True) for each in (web, claim, service, workload("Deployment")))

    def resized(cpu):
        limits = {"requests": {"cpu": cpu}, "limits": {"cpu": cpu}}
        return Patch(
            web,
            {"spec": {"containers": [{"name": "main", "resources": limits}]}},
            "strategic",
            subresource="resize",
        )

    for step in (
        *map(resized, ("3", "2", "500m")),
        Patch(
            web,
            {"spec": {"ephemeralContainers": [container("debug")]}},
            subresource="ephemeralcontainers",
        ),
        Patch(
            web,
            {
                "status": {
                    "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "9"}}}]
                }
            },
            subresource="status",
        ),
        Patch(
            claim,
            {"status": {"phase": "Bound", "allocatedResources": {"storage": "9Gi"}}},
            subresource="status",
        ),
        Patch(workload("Deployment"), {"spec": {"replicas": 9}}, subresource="scale"),
        Patch(service, {"spec": {"type": "NodePort"}}),
        *map(Create, (pod("bare"), workload("Deployment", "second"), widget())),
        Create(web, subresource="eviction", body=manifest("policy/v1", "Eviction", "web"), **_DRY),
    ):
        step.exact, step.only = True, lambda body: body["kind"]
        yield step
        yield Get(quota, only=lambda body: body["status"], note="the quota")


def _namespaces():
    for finalizers in (None, [], ["kubernetes"], ["plain"], ["a.b/c"], ["Not valid"]):
        body = manifest(
            "v1", "Namespace", NS, spec={"finalizers": finalizers}, status={"phase": "Terminating"}
        )
        yield from (
            Request("PUT", f"/api/v1/namespaces/{NS}/{name}", body, **_DRY)
            for name in ("finalize", "status")
        )


def scenarios(random, size):
    yield played("job status", _job_statuses(random, size))
    for steps in (_scales, _on_pods, _tokens, _reviews, _quotas, _namespaces):
        yield played(steps.__name__.strip("_"), steps())
