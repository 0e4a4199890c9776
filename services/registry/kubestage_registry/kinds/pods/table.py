"""Pods as `kubectl get` shows them."""

from collections.abc import Iterable, Iterator
from typing import Any

from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.pods.parts import condition, holds, is_finished, is_sidecar
from kubestage_registry.rules.tables import AGE, NAME, NONE, since
from kubestage_registry.strategy import Column, Table


def _exit_reason(end: Object) -> str:
    code = f"Signal:{end['signal']}" if "signal" in end else f"ExitCode:{end['exitCode']}"
    return str(end.get("reason", code))


def _initialization(pod: Object, sidecars: set[str]) -> tuple[str, list[Object]]:
    """What holds it up, if anything, and the statuses of the init containers that have begun."""
    statuses = pod["status"].get("initContainerStatuses", [])
    for index, status in enumerate(statuses):
        end, waiting = status["state"].get("terminated"), dig(status, "state", "waiting", "reason")
        if (end and not end["exitCode"]) or (status["name"] in sidecars and status.get("started")):
            continue
        progress = f"{index}/{len(pod['spec'].get('initContainers', ()))}"
        stuck = waiting if waiting and waiting != "PodInitializing" else progress
        return f"Init:{_exit_reason(end) if end else stuck}", statuses[: index + 1]
    return "", statuses


def _running_reason(pod: Object, reason: str) -> tuple[str, int]:
    """The state of the first container that is not running, and how many are ready."""
    ready = 0
    for status in reversed(pod["status"].get("containerStatuses", ())):
        state = status["state"]
        if waiting := dig(state, "waiting", "reason"):
            reason = waiting
        elif end := state.get("terminated"):
            reason = _exit_reason(end)
        elif status["ready"] and "running" in state:
            ready += 1
    if reason == "Completed" and ready:
        return "Running" if holds(pod, "Ready") else "NotReady", ready
    return reason, ready


def _restarts(statuses: Iterable[Object]) -> str:
    count, last = 0, ""
    for status in statuses:
        count += status["restartCount"]
        last = max(last, dig(status, "lastState", "terminated", "finishedAt") or "")
    return f"{count} ({since(last)} ago)" if count and last else str(count)


def _readiness_gates(pod: Object) -> str:
    if not (gates := pod["spec"].get("readinessGates")):
        return NONE
    first = {each["type"]: each["status"] for each in reversed(pod["status"].get("conditions", ()))}
    return f"{sum(first.get(gate['conditionType']) == 'True' for gate in gates)}/{len(gates)}"


def _cells(pod: Object) -> list[Any]:
    spec, status = pod["spec"], pod["status"]
    reason = status.get("reason") or status.get("phase", "")
    if condition(pod, "PodScheduled").get("reason") == "SchedulingGated":
        reason = "SchedulingGated"
    sidecars = {each["name"] for each in spec.get("initContainers", ()) if is_sidecar(each)}
    holdup, counted = _initialization(pod, sidecars)
    beside = [each for each in counted if each["name"] in sidecars]
    ready = sum(bool(each.get("started") and each["ready"]) for each in beside)
    reason = holdup or reason
    if not holdup or holds(pod, "Initialized"):
        reason, running = _running_reason(pod, reason)
        ready, counted = ready + running, [*beside, *status.get("containerStatuses", ())]
    if "deletionTimestamp" in pod["metadata"]:
        if status.get("reason") == "NodeLost":
            reason = "Unknown"
        elif not is_finished(pod):
            reason = "Terminating"
    return [
        pod["metadata"]["name"],
        f"{ready}/{len(spec['containers']) + len(sidecars)}",
        reason,
        _restarts(counted),
        AGE[1](pod),
        status.get("podIP", NONE),
        spec.get("nodeName", NONE),
        status.get("nominatedNodeName", NONE),
        _readiness_gates(pod),
    ]


def _row_conditions(pod: Object) -> Iterator[Object]:
    if is_finished(pod):
        phase = pod["status"]["phase"]
        outcome = "has completed successfully" if phase == "Succeeded" else "failed"
        yield {
            "type": "Completed",
            "status": "True",
            "reason": phase,
            "message": f"The pod {outcome}.",
        }


TABLE = Table(
    (
        NAME[0],
        Column("Ready", description="Containers that are ready, of those that keep running."),
        Column("Status", description="Its phase, or what its containers are held up by."),
        Column("Restarts", description="How often its containers restarted, and when last."),
        AGE[0],
        Column("IP", description="Its first address.", priority=1),
        Column("Node", description="The node that it is bound to.", priority=1),
        Column("Nominated Node", description="The node that is making room for it.", priority=1),
        Column("Readiness Gates", description="How many of its gates are open.", priority=1),
    ),
    _cells,
    _row_conditions,
)
