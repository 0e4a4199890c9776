"""Objects of each kind that has a feature which is off, and what each feature adds to them."""

from typing import NamedTuple

from tests.harness import NS, manifest
from tests.workloads.manifests import LABELS, job, pod, template, workload


class Case(NamedTuple):
    plain: dict
    features: dict
    """What each adds. Lists are merged by position."""
    subresource: str = ""


def merged(base, extra):
    if isinstance(base, dict) and isinstance(extra, dict):
        return base | {key: merged(base.get(key), value) for key, value in extra.items()}
    if isinstance(base, list) and isinstance(extra, list):
        return [*map(merged, base, extra), *base[len(extra) :], *extra[len(base) :]]
    return extra


def at(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def _projected(position, source):
    return {"volumes": [{}, {"projected": {"sources": [*[{}] * position, source]}}]}


_VOLUMES = [
    {"name": "scratch", "emptyDir": {}},
    {"name": "files", "projected": {"sources": [{"configMap": {"name": "settings"}}]}},
]
_SPEC = {
    "volumes": _VOLUMES,
    "os": {"name": "linux"},
    "initContainers": [{"name": "first", "image": "example.test/app:1"}],
}
_EXITS = [{"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}]
_FILE_KEY = {"volumeName": "scratch", "path": "env", "key": "A", "optional": False}
_BUNDLE = {"signerName": "example.com/signer", "labelSelector": {}, "path": "roots.pem"}
_CERTIFICATE = {"signerName": "example.com/signer", "keyType": "ED25519"}
_CERTIFICATE |= {"credentialBundlePath": "own.pem", "maxExpirationSeconds": 3600}
_IMAGE = {"name": "model", "image": {"reference": "example.test/m:1", "pullPolicy": "Always"}}
_POD_FEATURES = {
    "hostname": {"hostnameOverride": "other"},
    "restart rules": {"containers": [{"restartPolicy": "Never", "restartPolicyRules": _EXITS}]},
    "init policy": {"initContainers": [{"restartPolicy": "Never"}]},
    "stop signal": {"containers": [{"lifecycle": {"stopSignal": "SIGUSR1"}}]},
    "env file": {"containers": [{"env": [{"name": "A", "valueFrom": {"fileKeyRef": _FILE_KEY}}]}]},
    "trust bundle": _projected(1, {"clusterTrustBundle": _BUNDLE}),
    "certificate": _projected(2, {"podCertificate": _CERTIFICATE}),
    "image": {
        "volumes": [{}, {}, _IMAGE],
        "containers": [{"volumeMounts": [{"name": "model", "mountPath": "/model"}]}],
    },
}


def _with_pods(obj, path, every=False, **more):
    """The kinds share their pods' rules, so most try one feature."""
    features = _POD_FEATURES if every else {"image": _POD_FEATURES["image"]}
    features = {name: at(path, added) for name, added in features.items()}
    return Case(merged(obj, at(path, _SPEC)), features | more)


_IN_TEMPLATE = "spec.template.spec"
_TERMINATING = {"terminating": {"status": {"terminatingReplicas": 2}}}
_CONTAINER = {"name": "main", "image": "i", "imageID": "", "ready": False, "restartCount": 0}
_HEALTH = {"name": "example.com/gpu", "resources": [{"resourceID": "a", "health": "Healthy"}]}
_MAPPING = {"containerName": "main", "resourceName": "example.com/gpu", "requestName": "gpu"}
_GPU = {"spec": {"containers": [{"resources": {"limits": {"example.com/gpu": "1"}}}]}}
_CRON = {"schedule": "@daily", "jobTemplate": {"spec": job()["spec"]}}
_QUEUE = {"metric": {"name": "queue"}, "target": {"type": "Value", "value": "1"}}
_AUTOSCALER = {
    "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
    "maxReplicas": 3,
    "metrics": [{"type": "External", "external": _QUEUE}],
    "behavior": {},
}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_ELSEWHERE = {"kind": "PersistentVolumeClaim", "name": "origin", "namespace": "other"}
_ATTACHMENT = {
    "attacher": "a.example.com",
    "nodeName": "n",
    "source": {"persistentVolumeName": "v"},
}
_ERRORS = {"attached": False, "attachError": {"message": "a"}, "detachError": {"message": "d"}}
_BACKEND = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
_PATH = {"pathType": "Exact", "path": "/"}
_PATH |= {"backend": {"service": {"name": "1st", "port": {"number": 80}}}}

_DRA = "resource.k8s.io/v1"
_SLICE = {
    "driver": "gpu.example.com",
    "pool": {"name": "pool", "resourceSliceCount": 1},
    "devices": [{"name": "gpu", "capacity": {"memory": {"value": "8"}}}],
}
_COUNTERS = {"counters": {"memory": {"value": "8"}}}
_BINDING = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}
_POLICY = {"default": "2", "validRange": {"min": "2", "max": "6", "step": "2"}}
_REQUESTS = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpus"}}]}
_REQUEST_FEATURES = {
    "capacity": {"requests": [{"exactly": {"capacity": {"requests": {"memory": "1"}}}}]},
    "tolerations": {"requests": [{"exactly": {"tolerations": [{"operator": "Exists"}]}}]},
    "distinct": {"constraints": [{"distinctAttribute": "example.com/numa"}]},
}
_DEVICE = {"driver": "gpu.example.com", "pool": "pool", "device": "gpu"}
_SHARE = {"shareID": "11111111-2222-3333-4444-555555555555"}


def _device(**fields):
    return at("spec.devices", [fields])


def _result(**fields):
    return at("status.allocation.devices.results", [fields])


def _requesting(kind, path):
    features = {name: at(path, added) for name, added in _REQUEST_FEATURES.items()}
    return Case(manifest(_DRA, kind, "gpu") | at(path, _REQUESTS), features)


CASES = {
    "pod": _with_pods(pod(), "spec", every=True),
    "pod template": _with_pods(
        manifest("v1", "PodTemplate", "web", template=template()), "template.spec", every=True
    ),
    "replication controller": _with_pods(
        manifest(
            "v1", "ReplicationController", "web", spec={"selector": LABELS, "template": template()}
        ),
        _IN_TEMPLATE,
    ),
    "deployment": _with_pods(workload("Deployment"), _IN_TEMPLATE),
    "replica set": _with_pods(workload("ReplicaSet"), _IN_TEMPLATE),
    "daemon set": _with_pods(workload("DaemonSet"), _IN_TEMPLATE),
    "stateful set": _with_pods(
        workload("StatefulSet"),
        _IN_TEMPLATE,
        unavailable=at("spec.updateStrategy.rollingUpdate.maxUnavailable", 2),
    ),
    "job": _with_pods(job(), _IN_TEMPLATE),
    "cron job": _with_pods(
        manifest("batch/v1", "CronJob", "work", spec=_CRON), f"spec.jobTemplate.{_IN_TEMPLATE}"
    ),
    "pod status": Case(
        merged(pod(), _GPU) | at("status.containerStatuses", [_CONTAINER]),
        {
            "claim": at(
                "status.extendedResourceClaimStatus",
                {"resourceClaimName": "gpus", "requestMappings": [_MAPPING]},
            ),
            "health": at("status.containerStatuses", [{"allocatedResourcesStatus": [_HEALTH]}]),
            "signal": at("status.containerStatuses", [{"stopSignal": "SIGTERM"}]),
        },
        "status",
    ),
    "deployment status": Case(workload("Deployment"), _TERMINATING, "status"),
    "replica set status": Case(workload("ReplicaSet"), _TERMINATING, "status"),
    "autoscaler": Case(
        manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=_AUTOSCALER),
        {
            "up": at("spec.behavior.scaleUp.tolerance", "50m"),
            "down": at("spec.behavior.scaleDown.tolerance", "50m"),
            "zero": at("spec.minReplicas", 0),
        },
    ),
    "lease": Case(
        manifest("coordination.k8s.io/v1", "Lease", "leader", spec={}),
        {
            "strategy": at("spec.strategy", "OldestEmulationVersion"),
            "preference": {"spec": {"strategy": "example.com/own", "preferredHolder": "b"}},
        },
    ),
    "volume claim": Case(
        manifest("v1", "PersistentVolumeClaim", "data", spec=_CLAIM),
        {"namespace": at("spec.dataSourceRef", _ELSEWHERE)},
    ),
    "csi driver": Case(
        manifest("storage.k8s.io/v1", "CSIDriver", NS, spec={}),
        {"period": at("spec.nodeAllocatableUpdatePeriodSeconds", 60)},
    ),
    "attachment status": Case(
        manifest("storage.k8s.io/v1", "VolumeAttachment", NS, spec=_ATTACHMENT, status=_ERRORS),
        {side: at(f"status.{side}Error.errorCode", 8) for side in ("attach", "detach")},
        "status",
    ),
    "ingress": Case(
        manifest("networking.k8s.io/v1", "Ingress", "web", spec=_BACKEND),
        {
            "default": at("spec.defaultBackend.service.name", "1st"),
            "rule": at("spec.rules", [at("http.paths", [_PATH])]),
        },
    ),
    "device class": Case(
        manifest(_DRA, "DeviceClass", NS, spec={}),
        {"extended": at("spec.extendedResourceName", "example.com/gpu")},
    ),
    "slice": Case(
        manifest(_DRA, "ResourceSlice", NS, spec=_SLICE | {"allNodes": True}),
        {
            "taints": _device(
                taints=[
                    {
                        "key": "hot",
                        "value": "very",
                        "effect": "NoSchedule",
                        "timeAdded": "2025-01-01T00:00:00Z",
                    }
                ]
            ),
            "counters": merged(
                at("spec.sharedCounters", [{"name": "card"} | _COUNTERS]),
                _device(consumesCounters=[{"counterSet": "card"} | _COUNTERS]),
            ),
            "placement": merged(
                {"spec": {"allNodes": None, "perDeviceNodeSelection": True}}, _device(nodeName="n")
            ),
            "binding": _device(bindsToNode=True, **_BINDING),
            "binds to node": _device(bindsToNode=True),
            "sharing": _device(
                allowMultipleAllocations=True, capacity={"memory": {"requestPolicy": _POLICY}}
            ),
        },
    ),
    "claim": _requesting("ResourceClaim", "spec.devices"),
    "claim template": _requesting("ResourceClaimTemplate", "spec.spec.devices"),
    "claim status": Case(
        manifest(_DRA, "ResourceClaim", "gpu", spec={"devices": _REQUESTS})
        | _result(request="gpu", **_DEVICE),
        {
            "share": merged(
                _result(consumedCapacity={"memory": "1"}, **_SHARE),
                at("status.devices", [_DEVICE | _SHARE]),
            ),
            "binding": _result(**_BINDING),
            "time": at("status.allocation.allocationTimestamp", "2025-01-01T00:00:00Z"),
        },
        "status",
    ),
}
