"""Small valid objects of the kinds that run pods."""

from tests.harness import manifest

LABELS = {"app": "web"}


def container(name="main", **fields):
    return {"name": name, "image": "example.test/app:1", **fields}


def pod_spec(**fields):
    return {"containers": [container()], **fields}


def pod(name="web", *, metadata=None, **spec):
    metadata = {"labels": LABELS} | (metadata or {})
    return manifest("v1", "Pod", name, metadata=metadata, spec=pod_spec(**spec))


def template(labels=LABELS, **spec):
    return {"metadata": {"labels": labels}, "spec": pod_spec(**spec)}


def workload(kind, name="web", **spec):
    labels = {"app": name}
    spec = {"selector": {"matchLabels": labels}, "template": template(labels), **spec}
    return manifest("apps/v1", kind, name, spec=spec)


def job(name="work", **spec):
    spec = {"template": template({"app": name}, restartPolicy="Never"), **spec}
    return manifest("batch/v1", "Job", name, spec=spec)


def budget(name="web", **spec):
    spec = {"selector": {"matchLabels": LABELS}, **spec}
    return manifest("policy/v1", "PodDisruptionBudget", name, spec=spec)


def sized(cpu, memory="64Mi"):
    return {"limits": {"cpu": cpu, "memory": memory}}
