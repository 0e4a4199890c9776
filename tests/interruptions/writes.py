"""A write of each verb, and of each kind whose write touches more than one object."""

from dataclasses import dataclass

from tests.embedded.objects import WIDGETS, widget
from tests.harness import config_map, manifest
from tests.workloads.manifests import budget, pod, workload

CORE = "/api/v1/namespaces/default"
MAPS, PODS, SERVICES = f"{CORE}/configmaps", f"{CORE}/pods", f"{CORE}/services"
SCALE = "/apis/apps/v1/namespaces/default/deployments/web/scale"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RBAC = "rbac.authorization.k8s.io/v1"
APPLY = "?fieldManager=trial&force=true"


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    body: object = None
    given: tuple = ()
    """The objects that exist first, each with its status."""
    is_many: bool = False
    """Whether it is one write for each object of a collection."""
    marks_first: bool = False
    """Whether it marks a pod and then removes it. A failure of the store can come between."""
    over_http: bool = False

    @property
    def content_type(self):
        if self.method != "PATCH":
            return "application/json"
        return f"application/{'apply-patch+yaml' if APPLY in self.path else 'merge-patch+json'}"


def service(name="web", metadata=None, node_port=0, **spec):
    ports = [{"port": 80} | ({"nodePort": node_port} if node_port else {})]
    return manifest("v1", "Service", name, metadata=metadata, spec={"ports": ports, **spec})


def change(old, **spec):
    return Write("PATCH", f"{SERVICES}/web", {"spec": spec}, (old,))


def evict(*given):
    return Write("POST", f"{PODS}/web/eviction", manifest("policy/v1", "Eviction", "web"), given)


MAP = config_map("a", key="old")
FIXED = service(type="NodePort", clusterIP="10.96.0.9", node_port=30009)
BALANCED = service(type="LoadBalancer", externalTrafficPolicy="Local")
DUAL = service(ipFamilyPolicy="RequireDualStack")
EXTERNAL = service(type="ExternalName", externalName="example.com")
HELD = service(type="NodePort", metadata={"finalizers": ["example.com/hold"]})
GOING = HELD | {"deleted": True}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
RUNNING = pod(nodeName="node-1") | {"status": READY}
ONE_TO_SPARE = budget(minAvailable=1) | {
    "status": {"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2}
}
_LIMITS = {"services": "9", "services.nodeports": "9"}
QUOTA = manifest(
    "v1",
    "ResourceQuota",
    "limits",
    spec={"hard": _LIMITS},
    status={"hard": _LIMITS, "used": dict.fromkeys(_LIMITS, "0")},
)
ROLE_BINDING = manifest(RBAC, "RoleBinding", "a", roleRef={"kind": "ClusterRole", "name": "view"})

WRITES = {
    "create": Write("POST", MAPS, MAP, over_http=True),
    "update": Write("PUT", f"{MAPS}/a", config_map("a", key="new"), (MAP,)),
    "patch": Write("PATCH", f"{MAPS}/a", {"data": {"key": "new"}}, (MAP,)),
    "apply": Write("PATCH", f"{MAPS}/a{APPLY}", config_map("a", key="new"), (MAP,)),
    "delete": Write("DELETE", f"{MAPS}/a", given=(MAP,)),
    "create through a webhook": Write("POST", f"{CORE}/secrets", manifest("v1", "Secret", "a")),
    "service with a generated name": Write(
        "POST", SERVICES, service("", {"generateName": "made-"})
    ),
    "service with a chosen address and port": Write("POST", SERVICES, FIXED),
    "service with a health check, by apply": Write("PATCH", f"{SERVICES}/web{APPLY}", BALANCED),
    "service with two families, by update": Write("PUT", f"{SERVICES}/web", DUAL),
    "service with no address": Write("POST", SERVICES, service(clusterIP="None")),
    "service under a quota": Write("POST", SERVICES, FIXED, (QUOTA,)),
    "service that gains a port": change(service(), type="NodePort"),
    "service that changes its port": change(FIXED, ports=[{"port": 80, "nodePort": 30010}]),
    "service that loses all": change(BALANCED, type="ExternalName", externalName="example.com"),
    "service that gains an address": change(EXTERNAL, type="ClusterIP", externalName=None),
    "service that loses a family": change(DUAL, ipFamilyPolicy="SingleStack"),
    "service deleted": Write("DELETE", f"{SERVICES}/web", given=(FIXED,)),
    "service released by its finalizer": Write(
        "PATCH", f"{SERVICES}/web", {"metadata": {"finalizers": None}}, (GOING,)
    ),
    "services deleted together": Write(
        "DELETE",
        f"{SERVICES}?fieldSelector=metadata.name!=kubernetes",
        given=(FIXED, service("other")),
        is_many=True,
    ),
    "pod": Write("POST", PODS, pod()),
    "pod deleted at once": Write("DELETE", f"{PODS}/web", given=(pod(),), marks_first=True),
    "pod status": Write("PATCH", f"{PODS}/web/status", {"status": READY}, (pod(),)),
    "binding": Write(
        "POST",
        f"{PODS}/web/binding",
        manifest("v1", "Binding", "web", target={"name": "node-1"}),
        (pod(),),
    ),
    "eviction under a budget": evict(RUNNING, ONE_TO_SPARE),
    "eviction of a pending pod": evict(pod()),
    "scale": Write("PATCH", SCALE, {"spec": {"replicas": 3}}, (workload("Deployment"),)),
    "token": Write("POST", f"{CORE}/serviceaccounts/default/token", {"spec": {}}),
    "role binding": Write("POST", f"/apis/{RBAC}/namespaces/default/rolebindings", ROLE_BINDING),
    "namespace": Write("POST", "/api/v1/namespaces", manifest("v1", "Namespace", "a")),
    "namespace deleted": Write(
        "DELETE", "/api/v1/namespaces/a", given=(manifest("v1", "Namespace", "a"),)
    ),
    "definition": Write("POST", DEFINITIONS, WIDGETS),
    "definition deleted": Write(
        "DELETE", f"{DEFINITIONS}/widgets.example.com", given=(WIDGETS, widget("a"))
    ),
    "custom object": Write(
        "POST", "/apis/example.com/v1/namespaces/default/widgets", widget("a"), (WIDGETS,)
    ),
}
