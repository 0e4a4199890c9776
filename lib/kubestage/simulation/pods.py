"""The status that a simulated kubelet reports for a pod. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubestage.api.objects import Object, timestamp
from kubestage.api.pods import FINISHED_PHASES, annotations_of, labels_of
from kubestage.simulation import NOTHING_RUNS, OUTCOME

FAIL, NEVER_READY = "fail", "never-ready"
HOST_IP = "127.0.0.1"
# More than a Job allows by default, so that one which restarts in place fails too.
_MOST_RESTARTS = 10


@dataclass(frozen=True)
class Rule:
    """What becomes of some pods. An empty field matches any."""

    outcome: str
    name: str = ""
    namespace: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)

    def matches(self, pod: Object) -> bool:
        metadata = pod["metadata"]
        return (
            self.name in ("", metadata["name"])
            and self.namespace in ("", metadata["namespace"])
            and self.labels.items() <= labels_of(pod).items()
        )


def outcome_of(pod: Object, rules: Sequence[Rule]) -> str:
    latest = (rule.outcome for rule in reversed(rules) if rule.matches(pod))
    return str(next(latest, annotations_of(pod).get(OUTCOME, "")))


def moves_on(pod: Object, outcome: str) -> bool:
    """Whether a running pod has a further step, which should come only after a while."""
    if pod["status"].get("phase") != "Running" or outcome == NEVER_READY:
        return False
    if outcome == FAIL:
        return _restarts(pod) < _MOST_RESTARTS
    return not outcome and pod["spec"]["restartPolicy"] != "Always"


def _restarts(pod: Object) -> int:
    return max((c["restartCount"] for c in pod["status"].get("containerStatuses", ())), default=0)


def next_status(pod: Object, outcome: str, address: str, step: bool) -> Object:
    """`step` says that it has run for long enough to end."""
    spec, old = pod["spec"], dict(pod["status"])
    started = old.get("startTime") or timestamp()
    phase, main = _course(pod, outcome, started, step and moves_on(pod, outcome))
    helper = _running(started, True) if phase == "Running" else _ended(started, 0)
    lists = {
        "initContainerStatuses": [
            _container(pod, c, helper if c.get("restartPolicy") == "Always" else _initial(started))
            for c in spec.get("initContainers", ())
        ],
        "containerStatuses": [_container(pod, each, main) for each in spec["containers"]],
        "ephemeralContainerStatuses": [
            _container(pod, each, helper) for each in spec.get("ephemeralContainers", ())
        ],
    }
    address = HOST_IP if spec.get("hostNetwork") else address
    return old | {
        "observedGeneration": pod["metadata"].get("generation", 1),
        "phase": phase,
        "conditions": _conditions(pod, main["ready"], phase in FINISHED_PHASES),
        "hostIP": HOST_IP,
        "hostIPs": [{"ip": HOST_IP}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": started,
        **{key: statuses for key, statuses in lists.items() if statuses},
    }


def _course(pod: Object, outcome: str, started: str, step: bool) -> tuple[str, Object]:
    """Its phase, and what each of its main containers is doing."""
    restarts = _restarts(pod)
    if "deletionTimestamp" in pod["metadata"]:
        # A server ends well when it is told to. A task that is cut short has not done its work.
        is_server = pod["spec"]["restartPolicy"] == "Always"
        phase, code = ("Succeeded", 0) if is_server else ("Failed", 143)
        return phase, _ended(timestamp(), code) | {"restartCount": restarts}
    if step and outcome != FAIL:
        return "Succeeded", _ended(timestamp(), 0) | {"restartCount": restarts}
    if step and pod["spec"]["restartPolicy"] == "Never":
        return "Failed", _ended(timestamp(), 1)
    if outcome == FAIL and (restarts := restarts + step):
        waiting = {"waiting": {"reason": "CrashLoopBackOff", "message": NOTHING_RUNS}}
        crashed = {"state": waiting, "lastState": _ended(started, 1)["state"]}
        return "Running", _ended(started, 1) | crashed | {"restartCount": restarts}
    if outcome not in ("", FAIL, NEVER_READY):
        why = f"the annotation {OUTCOME} must be {FAIL} or {NEVER_READY}"
        waiting = {"waiting": {"reason": "CreateContainerConfigError", "message": why}}
        return "Pending", _ended(started, 1) | {"state": waiting}
    return "Running", _running(started, not outcome) | {"restartCount": restarts}


def _running(since: str, is_ready: bool) -> Object:
    return {"state": {"running": {"startedAt": since}}, "ready": is_ready, "started": True}


def _ended(when: str, code: int) -> Object:
    ending = {"exitCode": code, "reason": "Error" if code else "Completed"}
    state = {"terminated": ending | {"startedAt": when, "finishedAt": when}}
    return {"state": state, "ready": False, "started": False}


def _initial(started: str) -> Object:
    return _ended(started, 0) | {"ready": True}


def _container(pod: Object, container: Object, doing: Object) -> Object:
    name, image = container["name"], container["image"]
    identity = {"name": name, "image": image, "imageID": f"simulated://{image}"}
    identity["containerID"] = f"simulated://{pod['metadata']['uid']}-{name}"
    return identity | {"lastState": {}, "restartCount": 0} | doing


def _conditions(pod: Object, containers_ready: bool, ended: bool) -> list[Object]:
    conditions = {each["type"]: each for each in pod["status"].get("conditions", ())}
    gates = (gate["conditionType"] for gate in pod["spec"].get("readinessGates", ()))
    gates_open = all(conditions.get(gate, {}).get("status") == "True" for gate in gates)
    unready = "PodCompleted" if ended else "" if containers_ready else "ContainersNotReady"
    hindrances = {
        "PodReadyToStartContainers": unready if ended else "",
        "Initialized": "",
        "Ready": unready or ("" if gates_open else "ReadinessGatesNotReady"),
        "ContainersReady": unready,
        "PodScheduled": "",
    }
    for kind, reason in hindrances.items():
        status, old = str(not reason), conditions.get(kind, {})
        if (old.get("status"), old.get("reason", "")) != (status, reason):
            new = {"type": kind, "status": status, "lastTransitionTime": timestamp()}
            conditions[kind] = new | ({"reason": reason} if reason else {})
    return list(conditions.values())
