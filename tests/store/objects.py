from tests.harness import NS

MAPS = f"/api/v1/namespaces/{NS}/configmaps"


def cm(name, data=None, **metadata):
    metadata = ({"name": name} if name else {}) | metadata
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    return obj | ({"data": data} if data else {})


def lease(name, **spec):
    metadata = {"name": name}
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": metadata,
        "spec": spec,
    }


def deployment(name):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "i:1"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
