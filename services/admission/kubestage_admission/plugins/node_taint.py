from kubestage_admission.plugin import Plugin, mutates
from kubestage_admission.request import CREATE, AdmissionRequest

_NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}


class TaintNodesByCondition(Plugin):
    """Keeps pods off a new node until the node controller has seen that it is ready."""

    @mutates("nodes", CREATE)
    async def taint(self, request: AdmissionRequest) -> None:
        taints = request.object["spec"].setdefault("taints", [])
        if not any(_NOT_READY.items() <= taint.items() for taint in taints):
            taints.append(dict(_NOT_READY))
