"""Deleting pods, their subresources, and what a change to one field at a time does not reach."""

import pytest

from tests.harness import NS, Create, Delete, Edit, Get, List, Patch, Request, Watch, manifest
from tests.workloads.manifests import budget, container, pod, sized

TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
TIME = "2020-01-02T03:04:05Z"
POD, PLACED = pod(), pod(nodeName="node-1")
GATED = pod(schedulingGates=[{"name": "a"}, {"name": "b"}], nodeSelector={"disk": "ssd"})
SIZED = pod(
    containers=[container(resources=sized("1"))],
    initContainers=[container("setup", resources=sized("1"))],
)
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
DEBUGGER = container("debug", targetContainerName="main")


def report(obj, **status):
    return Patch(obj, {"status": status}, subresource="status")


def change(obj, subresource="", **spec):
    return Patch(obj, {"spec": spec}, "strategic", subresource=subresource)


def binding(name="web", target="node-1", **metadata):
    return manifest("v1", "Binding", name, metadata=metadata, target={"name": target})


def bind(**fields):
    return Create(POD, subresource="binding", body=binding(**fields))


def evict(name="web", params=None, **options):
    body = manifest("policy/v1", "Eviction", name, deleteOptions=options)
    return Create(POD, subresource="eviction", body=body, params=params or {})


def guarded(status=READY, spec=None, **counts):
    """A running pod, under a budget whose controller has reported these counts."""
    counts = {"observedGeneration": 1, "currentHealthy": 2, "desiredHealthy": 1} | counts
    return [
        Create(PLACED, setup=True),
        report(PLACED, **status),
        Create(budget(minAvailable=1, **(spec or {})), setup=True),
        report(budget(), **counts),
    ]


def rows(*statuses, obj=PLACED):
    steps = [Create(obj, setup=True)]
    for status in statuses:
        replace = [{"op": "replace", "path": "/status", "value": status}]
        steps.append(Patch(obj, replace, "json", subresource="status", setup=True))
        steps.append(Get(obj, headers=TABLE, params={"includeObject": "None"}))
    return steps


def state(name="main", ready=False, **fields):
    return {"name": name, "ready": ready, "image": "a", "imageID": "a", "restartCount": 0, **fields}


def ended(name="main", **end):
    return state(name, state={"terminated": end})


CASES = {
    "an unscheduled pod goes at once": [Create(POD), Delete(POD), Get(POD)],
    "a scheduled pod gets its grace period": [
        Create(PLACED),
        Delete(PLACED),
        Delete(PLACED, body={"gracePeriodSeconds": 60}),
        Delete(PLACED, body={"gracePeriodSeconds": 20}),
        Get(PLACED, headers=TABLE),
        Delete(PLACED, params={"gracePeriodSeconds": "0"}),
        Get(PLACED),
    ],
    "a negative grace period is a second": [
        Create(pod(nodeName="node-1", terminationGracePeriodSeconds=-5)),
        Delete(PLACED, body={"gracePeriodSeconds": -1}),
    ],
    "a finished pod goes at once": [
        Create(PLACED),
        report(PLACED, phase="Succeeded"),
        Delete(PLACED, body={"gracePeriodSeconds": 60}),
        Get(PLACED),
    ],
    "a finalizer outlasts the grace period": [
        Create(pod(nodeName="node-1", metadata={"finalizers": ["example.com/hold"]})),
        Delete(PLACED),
        Delete(PLACED, body={"gracePeriodSeconds": 0}),
        Patch(PLACED, {"metadata": {"finalizers": None}}),
        Get(PLACED),
    ],
    "watchers see a pod marked and then gone": [
        Create(PLACED, setup=True),
        Watch(PLACED, [Delete(PLACED), Delete(PLACED, body={"gracePeriodSeconds": 0})], events=4),
    ],
    "binding": [
        bind(),
        Create(POD),
        bind(name="other"),
        Create(POD, subresource="binding", body=binding(), params={"dryRun": "All"}),
        bind(annotations={"chosen": "well"}, labels={"zone": "a"}),
        Get(POD),
        bind(target="node-2"),
        List(POD, params={"fieldSelector": "spec.nodeName=node-1"}),
        List(POD, params={"fieldSelector": "spec.nodeName="}),
    ],
    "binding through the old resource": [
        Create(POD),
        Request("POST", f"/api/v1/namespaces/{NS}/bindings", binding()),
        Get(POD),
    ],
    "binding another pod of that name": [Create(POD), bind(uid="other"), Get(POD)],
    "a gated pod can be narrowed and released": [
        Create(GATED),
        Get(GATED, headers=TABLE),
        bind(),
        change(GATED, nodeSelector={"zone": "a"}),
        change(GATED, nodeSelector={"disk": "hdd"}),
        change(GATED, schedulingGates=[{"name": "c"}]),
        Patch(GATED, {"spec": {"schedulingGates": None}}),
        change(GATED, nodeSelector={"more": "a"}),
        bind(),
        Get(GATED),
    ],
    "what an update may change": [
        Create(
            pod(
                tolerations=[{"key": "a", "operator": "Exists"}],
                containers=[container(resources=sized("1", "1Gi"))],
            )
        ),
        change(POD, containers=[{"name": "main", "image": "app:2"}]),
        change(POD, containers=[{"name": "main", "resources": sized("1", "1073741824")}]),
        change(POD, containers=[{"name": "main", "args": ["a"]}]),
        change(POD, containers=[container("more")]),
        change(POD, activeDeadlineSeconds=10),
        change(POD, activeDeadlineSeconds=20),
        Edit(POD, lambda live: live["spec"]["tolerations"].append({"operator": "Exists"})),
        Edit(POD, lambda live: live["spec"]["tolerations"].pop(0)),
    ],
    "eviction with no budget": [evict(), Create(PLACED), evict("other"), evict(), Get(PLACED)],
    "eviction with options": [
        *guarded(disruptionsAllowed=5),
        evict(params={"dryRun": "All"}),
        evict(dryRun=["All"]),
        Get(budget()),
        evict(preconditions={"uid": "other"}),
        evict(gracePeriodSeconds=0),
        Get(PLACED),
    ],
    "eviction spends the budget": [
        *guarded(disruptionsAllowed=1),
        evict(),
        Get(budget()),
        Get(PLACED),
        evict(),
    ],
    "eviction past the budget": [*guarded(disruptionsAllowed=0), evict(), Get(PLACED)],
    "eviction before the budget is counted": [*guarded(observedGeneration=0), evict()],
    "eviction under two budgets": [*guarded(), Create(budget("other", minAvailable=1)), evict()],
    "eviction of a pending pod": [*guarded({"phase": "Pending"}), evict(), Get(PLACED)],
    "eviction of an unready pod": [*guarded({"phase": "Running"}), evict(), Get(PLACED)],
    "eviction of an unready pod that is needed": [
        *guarded({"phase": "Running"}, currentHealthy=0),
        evict(),
        Patch(budget(), {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}),
        evict(),
    ],
    "ephemeral containers": [
        Create(pod(ephemeralContainers=[DEBUGGER])),
        Create(POD),
        change(POD, ephemeralContainers=[DEBUGGER]),
        change(POD, "ephemeralcontainers", ephemeralContainers=[DEBUGGER], hostname="ignored"),
        Get(POD, subresource="ephemeralcontainers"),
        change(POD, "ephemeralcontainers", ephemeralContainers=[DEBUGGER | {"image": "b"}]),
        change(POD, "ephemeralcontainers", ephemeralContainers=[container("main")]),
        change(
            POD,
            "ephemeralcontainers",
            ephemeralContainers=[container("b", ports=[{"containerPort": 1}])],
        ),
        Patch(POD, {"spec": {"ephemeralContainers": None}}, subresource="ephemeralcontainers"),
    ],
    "resize": [
        Create(SIZED),
        change(SIZED, containers=[{"name": "main", "resources": sized("2")}]),
        change(SIZED, "resize", containers=[{"name": "main", "resources": sized("2")}]),
        change(
            SIZED,
            "resize",
            containers=[
                {
                    "name": "main",
                    "image": "ignored",
                    "resources": sized("2") | {"requests": {"cpu": "2"}},
                }
            ],
        ),
        change(
            SIZED,
            "resize",
            initContainers=[
                {"name": "setup", "resources": sized("1", "1Gi") | {"requests": {"memory": "1Gi"}}}
            ],
        ),
        change(
            SIZED,
            "resize",
            containers=[{"name": "main", "resources": {"limits": {"ephemeral-storage": "1Gi"}}}],
        ),
        report(SIZED, containerStatuses=[state(state={"running": {}})]),
        change(
            SIZED,
            "resize",
            containers=[{"name": "main", "resources": sized("3") | {"requests": {"cpu": "3"}}}],
        ),
    ],
    "an ended container stays ended": [
        Create(pod(restartPolicy="OnFailure")),
        report(POD, containerStatuses=[ended(exitCode=1)]),
        report(POD, containerStatuses=[state(state={"running": {}})]),
        report(POD, containerStatuses=[ended(exitCode=0)]),
        report(POD, containerStatuses=[state(state={"running": {}})]),
    ],
    "privileged containers are refused by default": [
        Create(pod(containers=[container(securityContext={"privileged": True})])),
    ],
    "a mirror pod stays one": [
        Create(
            pod(
                nodeName="node-1",
                metadata={"annotations": {"kubernetes.io/config.mirror": "a"}},
            )
        ),
        Patch(POD, {"metadata": {"annotations": None}}),
        change(POD, "ephemeralcontainers", ephemeralContainers=[DEBUGGER]),
    ],
    "the pull policy follows the tag": [
        Create(
            pod(
                containers=[
                    {"name": f"c{number}", "image": image}
                    for number, image in enumerate(
                        (
                            "a",
                            "a:latest",
                            "a:1",
                            "host:5000/a",
                            "Upper",
                            "a@sha256:" + "0" * 64,
                            "a:latest@sha256:" + "0" * 64,
                            "a//b",
                        )
                    )
                ]
            )
        )
    ],
    "a pod's own labels join its selectors": [
        Create(
            pod(
                topologySpreadConstraints=[
                    {
                        "maxSkew": 1,
                        "topologyKey": "zone",
                        "whenUnsatisfiable": "DoNotSchedule",
                        "labelSelector": {},
                        "matchLabelKeys": ["app", "absent"],
                    }
                ],
                affinity={
                    "podAntiAffinity": {
                        "requiredDuringSchedulingIgnoredDuringExecution": [
                            {
                                "topologyKey": "zone",
                                "labelSelector": {},
                                "mismatchLabelKeys": ["app"],
                            }
                        ]
                    }
                },
            )
        ),
        Patch(POD, {"metadata": {"annotations": {"a": "b"}}}),
    ],
    "pod-level requests come from the containers": [
        Create(
            pod(
                resources=sized("4", "1Gi"),
                containers=[container(resources={"requests": {"cpu": "500m"}})],
                initContainers=[
                    container("side", restartPolicy="Always", resources={"requests": {"cpu": "1"}}),
                    container("setup", resources={"requests": {"cpu": "2"}}),
                ],
            )
        )
    ],
    "warnings": [
        Create(
            pod(
                "a.b",
                metadata={
                    "annotations": {
                        "seccomp.security.alpha.kubernetes.io/pod": "unconfined",
                        "container.apparmor.security.beta.kubernetes.io/main": "unconfined",
                    }
                },
                nodeSelector={"beta.kubernetes.io/os": "linux"},
                imagePullSecrets=[{"name": "a"}, {"name": "a"}],
                containers=[
                    container(env=[{"name": "A"}, {"name": "A"}], resources=sized("1", "100m"))
                ],
            ),
            warnings=len,
            only=lambda body: body["spec"],
        )
    ],
    "rows of a running pod": rows(
        {
            "phase": "Pending",
            "containerStatuses": [state(state={"waiting": {"reason": "ErrImagePull"}})],
        },
        READY
        | {
            "podIP": "127.0.0.2",
            "containerStatuses": [
                state(
                    ready=True,
                    state={"running": {}},
                    restartCount=3,
                    lastState={"terminated": {"exitCode": 1, "finishedAt": TIME}},
                )
            ],
        },
        {"phase": "Running", "containerStatuses": [ended(exitCode=137, signal=9)]},
        {"phase": "Failed", "reason": "Evicted"},
        {"phase": "Succeeded", "containerStatuses": [ended(exitCode=0, reason="Completed")]},
    ),
    "rows of a pod with several containers": rows(
        {
            "initContainerStatuses": [
                state("side", state={"waiting": {"reason": "PodInitializing"}})
            ]
        },
        {"initContainerStatuses": [state("side", True, started=True), ended("setup", exitCode=2)]},
        {
            "containerStatuses": [
                ended(exitCode=0, reason="Completed"),
                state("more", True, state={"running": {}}),
            ]
        },
        {
            "containerStatuses": [
                ended(exitCode=0, reason="Completed"),
                ended("more", exitCode=1, reason="Error"),
            ]
        },
        obj=pod(
            containers=[container(), container("more")],
            initContainers=[container("side", restartPolicy="Always"), container("setup")],
            readinessGates=[{"conditionType": "example.com/open"}],
        ),
    ),
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_pods(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)


def test_a_binding_with_no_target_is_invalid(kubestage):
    namespace = kubestage.namespace()
    kubestage.create(POD, namespace)
    reply = kubestage.request(
        "POST", f"{kubestage.path(POD, namespace)}/binding", binding(target="")
    )
    assert (reply.code, reply.body["details"]["causes"][0]["field"]) == (422, "target.name")
