"""What an object that exists is waiting for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object, dig
from kubestage.api.pods import is_finished
from kubestage.api.selectors import format_label_selector
from kubestage.explain.printing import actor, name_of, printable
from kubestage.explain.session import Session, Target
from kubestage.explain.workloads import pod_of

_MOST_SHOWN = 10
_DEEPEST = 3
_PODS = Target("", "v1", "pods", True)
_NO_CONTROLLER = "is kube-controller-manager running?"


@dataclass
class Wait:
    what: str
    """One word, for programs: finalizer, object, apiservice, admission, controller and so on."""
    text: str
    because: list["Wait"] = field(default_factory=list)


def lines(waits: list[Wait], indent: str = "  ") -> Iterator[str]:
    for wait in waits:
        yield printable(indent + wait.text)
        yield from lines(wait.because, indent + "  ")


def _conditions(obj: Object) -> dict[str, Object]:
    listed = dig(obj, "status", "conditions")
    listed = listed if isinstance(listed, list) else []
    return {str(each.get("type")): each for each in listed if isinstance(each, dict)}


def _said(condition: Object) -> str:
    return ": ".join(str(condition[key]) for key in ("reason", "message") if condition.get(key))


def _adders(obj: Object, finalizer: str) -> list[str]:
    entries = obj["metadata"].get("managedFields") or ()
    place = ("fieldsV1", "f:metadata", "f:finalizers", f'v:"{finalizer}"')
    return [each.get("manager", "") for each in entries if dig(each, *place) is not None]


class Inquiry:
    """It reads as its caller, and says what the caller may not read."""

    def __init__(self, session: Session, try_pod: Callable[[Object], Object]) -> None:
        """`try_pod` gives the explanation of a pod's creation."""
        self._session = session
        self._try_pod = try_pod
        self._depth = 0

    def waits(self, obj: Object) -> list[Wait]:
        if self._depth >= _DEEPEST:
            return []
        self._depth += 1
        try:
            if "deletionTimestamp" in obj["metadata"]:
                return list(self._of_deletion(obj))
            if (obj["apiVersion"], obj["kind"]) == ("v1", "Pod"):
                return list(self._of_pod(obj))
            return list(self._of_workload(obj, pod) if (pod := pod_of(obj)) else _of_other(obj))
        finally:
            self._depth -= 1

    def _list(self, target: Target, namespace: str, query: str = "") -> list[Object]:
        listed = self._session.request("GET", target.path(namespace) + query)[1]
        own = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        return [own | item for item in listed["items"] or ()]

    def _objects(
        self,
        state: str,
        targets: list[Target],
        namespace: str,
        wanted: Callable[[Object], bool] = bool,
    ) -> Iterator[Wait]:
        found: dict[str, Object] = {}
        hidden = []
        for target in targets:
            try:
                found |= {
                    o["metadata"]["uid"]: o for o in self._list(target, namespace) if wanted(o)
                }
            except ApiError as error:
                hidden.append(f"{target.resource} ({error.code})")
        yield from self._each(state, list(found.values()))
        if hidden:
            yield Wait("unknown", f"perhaps objects that could not be listed: {', '.join(hidden)}")

    def _each(self, state: str, objects: list[Object]) -> Iterator[Wait]:
        # Those that are themselves being deleted are the likeliest to hold the rest.
        objects.sort(key=lambda obj: "deletionTimestamp" not in obj["metadata"])
        for obj in objects[:_MOST_SHOWN]:
            named = name_of({"kind": obj["kind"], **obj["metadata"]})
            yield Wait("object", f"{named}, which {state}", self.waits(obj))
        if len(objects) > _MOST_SHOWN:
            yield Wait("object", f"{len(objects) - _MOST_SHOWN} more objects")

    def _of_deletion(self, obj: Object) -> Iterator[Wait]:
        metadata = obj["metadata"]
        for finalizer in metadata.get("finalizers", ()):
            who = " and ".join(_adders(obj, finalizer))
            origin = f"added by {who}" if who else "whose manager is not recorded"
            reasons = list(self._of_finalizer(obj, finalizer))
            yield Wait("finalizer", f"the finalizer {finalizer}, {origin}", reasons)
        if (obj["apiVersion"], obj["kind"]) == ("v1", "Namespace"):
            for finalizer in obj["spec"].get("finalizers", ()):
                reasons = list(self._of_emptying(obj)) if finalizer == "kubernetes" else []
                yield Wait("finalizer", f"the finalizer {finalizer} in its spec", reasons)
        elif metadata.get("deletionGracePeriodSeconds") and (node := dig(obj, "spec", "nodeName")):
            yield self._kubelet(node, "to stop it")

    def _of_finalizer(self, obj: Object, finalizer: str) -> Iterator[Wait]:
        metadata = obj["metadata"]
        namespace = metadata.get("namespace", "")

        def is_dependent(other: Object) -> bool:
            owners = other["metadata"].get("ownerReferences") or ()
            return any(o["uid"] == metadata["uid"] and o.get("blockOwnerDeletion") for o in owners)

        def uses_claim(pod: Object) -> bool:
            volumes = pod["spec"].get("volumes", ())
            return metadata["name"] in (
                dig(v, "persistentVolumeClaim", "claimName") for v in volumes
            )

        if finalizer == "foregroundDeletion":
            yield from self._objects("it owns", self._session.listable(), namespace, is_dependent)
        elif finalizer == "kubernetes.io/pvc-protection":
            yield from self._objects("uses it", [_PODS], namespace, uses_claim)
        elif finalizer == "customresourcecleanup.apiextensions.k8s.io":
            spec = obj["spec"]
            version = next(each["name"] for each in spec["versions"] if each["storage"])
            target = Target(spec["group"], version, spec["names"]["plural"], False)
            yield from self._objects("is left", [target], "")

    def _of_emptying(self, namespace: Object) -> Iterator[Wait]:
        waits = list(
            self._objects("is left", self._session.listable(), namespace["metadata"]["name"])
        )
        services = self._session.find("/apis/apiregistration.k8s.io/v1/apiservices")
        for service in dig(services, "items") or ():
            available = _conditions(service).get("Available", {})
            if available.get("status") == "False":
                text = f"the extension server of APIService {service['metadata']['name']}"
                waits.append(Wait("apiservice", f"{text}, which is down: {_said(available)}"))
        yield from waits or [Wait("controller", f"nothing is left in it: {_NO_CONTROLLER}")]

    def _kubelet(self, name: str, task: str) -> Wait:
        node = self._session.find(f"/api/v1/nodes/{quote(name)}")
        state = "which does not exist, or which you may not read"
        if node is not None:
            is_ready = dig(_conditions(node), "Ready", "status") == "True"
            state = "which is ready" if is_ready else "which is not ready"
        return Wait("kubelet", f"the kubelet of node {name}, {state}, {task}")

    def _of_pod(self, pod: Object) -> Iterator[Wait]:
        spec, status, conditions = pod["spec"], pod["status"], _conditions(pod)
        if is_finished(pod) or dig(conditions, "Ready", "status") == "True":
            return
        if gates := spec.get("schedulingGates"):
            yield from (Wait("gate", f"the scheduling gate {gate['name']}") for gate in gates)
        elif "nodeName" not in spec:
            why = _said(conditions.get("PodScheduled", {}))
            if dig(self._session.find("/api/v1/nodes?limit=1"), "items") == []:
                why = "the cluster has none (`kubestage up --nodes 1` simulates one)"
            yield Wait("scheduler", f"a node: {why or spec['schedulerName'] + ' has not seen it'}")
        elif not (containers := status.get("containerStatuses")):
            yield self._kubelet(spec["nodeName"], "to start it")
        else:
            for each in (*status.get("initContainerStatuses", ()), *containers):
                if not each["ready"]:
                    why = _said(each["state"].get("waiting") or {}) or "it is not ready"
                    yield Wait("container", f"the container {each['name']}: {why}")
            for kind in (gate["conditionType"] for gate in spec.get("readinessGates", ())):
                if dig(conditions, kind, "status") != "True":
                    yield Wait("gate", f"the readiness gate {kind}")

    def _of_workload(self, workload: Object, pod: Object) -> Iterator[Wait]:
        spec, status, kind = workload["spec"], workload.get("status") or {}, workload["kind"]
        conditions = _conditions(workload)
        if any(dig(conditions, end, "status") == "True" for end in ("Complete", "Failed")):
            return
        if held := next((key for key in ("paused", "suspend") if spec.get(key)), None):
            yield Wait("spec", f"spec.{held} to be cleared")
            return
        pods = self._pods_of(workload)
        wanted = spec.get("replicas", status.get("desiredNumberScheduled", 1))
        updated = status.get("updatedReplicas", 0) if kind == "Deployment" else wanted
        if len(pods) < wanted or updated < wanted:
            yield from self._of_missing_pods(workload, pod)
        yield from self._each("is not ready", [each for each in pods if self.waits(each)])

    def _pods_of(self, workload: Object) -> list[Object]:
        if not (selector := workload["spec"].get("selector")):
            return []
        if workload["kind"] == "ReplicationController":
            selector = {"matchLabels": selector}
        query = f"?labelSelector={quote(format_label_selector(selector))}"
        pods = self._list(_PODS, workload["metadata"]["namespace"], query)
        return [each for each in pods if not is_finished(each)]

    def _of_missing_pods(self, workload: Object, pod: Object) -> Iterator[Wait]:
        answer, status = self._try_pod(pod), workload.get("status") or {}
        deniers = [actor(each) for each in answer["findings"] if "denied" in each]
        failure = _conditions(workload).get("ReplicaFailure")
        if is_unauthorized(answer):
            yield Wait("unknown", "missing pods, whose template you may not try")
        elif not answer["allowed"]:
            text = f"pods that {' and '.join(deniers) or 'the server'} refuses"
            yield Wait("admission", f"{text}: {answer['refusal'].get('message', '')}")
            return
        if failure:
            yield Wait("controller", f"its controller, which says {_said(failure)}")
        elif workload["kind"] != "CronJob":
            has_acted = status.get("observedGeneration") or status.get("startTime")
            why = (
                "to make pods that would be allowed"
                if has_acted
                else f"to see it: {_NO_CONTROLLER}"
            )
            yield Wait("controller", f"its controller {why}")


def is_unauthorized(answer: Object) -> bool:
    verdicts = answer["authorization"]
    return bool(verdicts) and verdicts[-1]["decision"] != "allow"


def _of_other(obj: Object) -> Iterator[Wait]:
    for kind, condition in _conditions(obj).items():
        if kind in ("Ready", "Available", "Established") and condition.get("status") != "True":
            yield Wait("condition", f"its condition {kind}: {_said(condition) or 'it is not true'}")
    if obj["kind"] == "PersistentVolumeClaim" and dig(obj, "status", "phase") == "Pending":
        named = obj["spec"].get("storageClassName")
        yield Wait(
            "volume", f"a volume of the class {named}" if named else "a volume with no class"
        )
