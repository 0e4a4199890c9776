"""What the benchmark stores: a pod of about 4 KB, as a Deployment would make it."""

from kubestage.api.objects import Object


def _container(name: str, port: int) -> Object:
    probe = {"httpGet": {"path": "/healthz", "port": port}, "periodSeconds": 10}
    return {
        "name": name,
        "image": f"registry.example.com/shop/{name}:1.42.0",
        "args": [f"--port={port}", "--log-format=json"],
        "ports": [{"name": name, "containerPort": port}],
        "env": [{"name": "REGION", "value": "eu-west-1"}],
        "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
        "readinessProbe": probe,
        "volumeMounts": [{"name": "config", "mountPath": "/etc/shop", "readOnly": True}],
        "securityContext": {"allowPrivilegeEscalation": False, "runAsNonRoot": True},
    }


def pod(name: str = "", node: str = "node-1", **labels: str) -> Object:
    identity = {"name": name} if name else {"generateName": "checkout-5d8f7c9b6-"}
    return {
        "kind": "Pod",
        "apiVersion": "v1",
        "metadata": {
            **identity,
            "labels": {"app": "checkout", "pod-template-hash": "5d8f7c9b6", **labels},
            "annotations": {"prometheus.io/scrape": "true"},
        },
        "spec": {
            "nodeName": node,
            "containers": [_container("checkout", 8080)],
            "volumes": [{"name": "config", "configMap": {"name": "checkout"}}],
        },
    }


def _shape(value: object) -> Object:
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: _shape(each) for key, each in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": _shape(value[0])}
    return {"type": {bool: "boolean", int: "integer", str: "string"}[type(value)]}


def shop(name: str = "") -> Object:
    """A custom resource of about a pod's size."""
    containers = [_container(each, 8080) for each in ("cart", "checkout", "search", "stock", "web")]
    return {
        "kind": "Shop",
        "apiVersion": "example.com/v1",
        "metadata": pod(name)["metadata"],
        "spec": {"replicas": 3, "containers": containers},
    }


def shop_definition() -> Object:
    spec: Object = _shape(shop()["spec"]) | {"required": ["containers"]}
    spec["properties"]["replicas"] |= {"minimum": 0, "default": 1}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "kind": "CustomResourceDefinition",
        "apiVersion": "apiextensions.k8s.io/v1",
        "metadata": {"name": "shops.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Shop", "plural": "shops"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
