"""The pods that a workload's controller would make."""

from kubestage.api.objects import Object, dig

_TEMPLATE = ("spec", "template")
_TEMPLATES = {
    **{
        ("apps", kind): _TEMPLATE
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
    },
    ("", "ReplicationController"): _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
}


def pod_of(workload: Object) -> Object | None:
    """None for another kind. The workload must be valid."""
    path = _TEMPLATES.get((workload["apiVersion"].rpartition("/")[0], workload["kind"]))
    if not path or not (template := dig(workload, *path)):
        return None
    name = workload["metadata"].get("name") or workload["metadata"].get("generateName")
    metadata = {key: dig(template, "metadata", key) for key in ("labels", "annotations")}
    metadata |= {"generateName": f"{name}-", "namespace": workload["metadata"].get("namespace")}
    volumes = {volume["name"]: volume for volume in template["spec"].get("volumes") or ()}
    for claim in workload["spec"].get("volumeClaimTemplates") or ():
        own = claim["metadata"]["name"]
        volumes[own] = {"name": own, "persistentVolumeClaim": {"claimName": f"{own}-{name}-0"}}
    spec = template["spec"] | {"volumes": list(volumes.values())}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
