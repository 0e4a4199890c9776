"""The kinds that make pods, and volumes: scaling, generations, and changes of several fields."""

import pytest

from tests.harness import NS, Create, Delete, Edit, Get, List, Patch, Update, manifest
from tests.workloads.manifests import container, job, template, workload

CONTROLLER = manifest("v1", "ReplicationController", "web", spec={"template": template()})
SCALABLE = [CONTROLLER, *map(workload, ("Deployment", "ReplicaSet", "StatefulSet"))]
NEW_IMAGE = {"spec": {"template": {"spec": {"containers": [container(image="app:2")]}}}}
STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}}
CLAIM = manifest("v1", "PersistentVolumeClaim", "data", spec=STORAGE)
TIME = "2020-01-02T03:04:05Z"


def spec(obj, **fields):
    return Patch(obj, {"spec": fields})


def report(obj, **status):
    return Patch(obj, {"status": status}, subresource="status")


def true(*kinds):
    return [{"type": kind, "status": "True"} for kind in kinds]


def scaling(obj):
    return [
        Create(obj),
        Get(obj, subresource="scale"),
        Patch(obj, {"spec": {"replicas": 3}}, subresource="scale"),
        Patch(obj, {"spec": {"replicas": -1}}, subresource="scale"),
        Edit(obj, lambda scale: scale["spec"].update(replicas=0), subresource="scale"),
        report(obj, replicas=2),
        Patch(obj, NEW_IMAGE),
        Patch(obj, {"metadata": {"annotations": {"note": "a"}}}),
        Delete(obj),
    ]


def cron_job(number, schedule):
    spec = {"schedule": schedule, "jobTemplate": {"spec": job()["spec"]}}
    return Create(manifest("batch/v1", "CronJob", f"c{number}", spec=spec), only=lambda _: "")


SCHEDULES = (
    *(
        "@hourly",
        "@every 90m",
        "@often",
        "? * * * ?",
        "0-59/5 0,12 1 JAN-dec sun-sat",
        "5/15 * * * *",
    ),
    *("* * * *", "60 * * * *", "* * 0 * *", "* * * * 7", "5-1 * * * *", "*/0 * * * *"),
    "TZ=UTC * * * * *",
)
CASES = {
    **{f"scaling a {obj['kind']}": scaling(obj) for obj in SCALABLE},
    "a DaemonSet counts its templates": [
        Create(workload("DaemonSet")),
        spec(workload("DaemonSet"), minReadySeconds=1),
        Patch(workload("DaemonSet"), NEW_IMAGE),
        Update(workload("DaemonSet")),
    ],
    "a StatefulSet mounts its claims": [
        Create(
            workload(
                "StatefulSet",
                volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": STORAGE}],
                template=template(
                    containers=[container(volumeMounts=[{"name": "data", "mountPath": "/data"}])]
                ),
            )
        ),
        spec(workload("StatefulSet"), replicas=2),
        spec(workload("StatefulSet"), volumeClaimTemplates=None),
    ],
    "a Job gets labels for its pods": [
        Create(job()),
        Create(job("bare", template={"spec": job()["spec"]["template"]["spec"]})),
        Create(job("labelled") | {"metadata": {"name": "labelled", "labels": {"own": "a"}}}),
        report(job(), succeeded=1),
        List(job(), params={"fieldSelector": "status.successful=1"}),
        Delete(job(), warnings=len),
    ],
    "a Job that has not started can be moved": [
        Create(job(suspend=True)),
        spec(job(), template={"spec": {"nodeSelector": {"zone": "a"}}}),
        Patch(job(), NEW_IMAGE),
        report(job(), startTime=TIME),
        spec(job(), template={"spec": {"nodeSelector": {"zone": "b"}}}),
    ],
    "an indexed Job is resized as a whole": [
        Create(job(completionMode="Indexed", completions=2, parallelism=2)),
        spec(job(), completions=3),
        spec(job(), completions=3, parallelism=3),
    ],
    "a Job ends in two steps": [
        Create(job()),
        report(job(), startTime=TIME, conditions=true("Failed")),
        report(job(), startTime=TIME, conditions=true("FailureTarget")),
        report(job(), conditions=true("FailureTarget", "Failed"), active=1),
        report(job(), conditions=true("FailureTarget", "Failed")),
        report(job(), conditions=None),
    ],
    "schedules": [cron_job(*each) for each in enumerate(SCHEDULES)],
    "a claim is bound once": [
        Create(CLAIM),
        spec(CLAIM, storageClassName="fast"),
        spec(CLAIM, storageClassName="slow"),
        spec(CLAIM, volumeName="a"),
        spec(CLAIM, volumeName="b"),
        report(CLAIM, phase="Bound", capacity={"storage": "1Gi"}),
        spec(CLAIM, resources={"requests": {"storage": "1500Mi"}}),
        spec(CLAIM, resources={"requests": {"storage": "1Gi"}}),
    ],
}
_VOLUME = manifest(
    "v1",
    "PersistentVolume",
    NS,
    spec={
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": "/a"},
    },
)
CASES["a volume notes when its phase changed"] = [
    Create(_VOLUME),
    report(_VOLUME, phase="Available", lastPhaseTransitionTime=TIME),
    report(_VOLUME, lastPhaseTransitionTime=None),
    report(_VOLUME, phase="Bound"),
    spec(_VOLUME, hostPath={"path": "/b"}),
    Delete(_VOLUME),
]


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_workloads(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)
