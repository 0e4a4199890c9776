"""Eviction: deleting a pod only if its disruption budget can spare it."""

import asyncio
from dataclasses import dataclass

from kubestage.api import errors
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupResource, Object, dig, timestamp
from kubestage.api.selectors import from_label_selector
from kubestage_registry.kinds.pods.binding import success
from kubestage_registry.kinds.pods.parts import condition, holds, is_finished
from kubestage_registry.requests.options import check_delete_options
from kubestage_registry.store import finishing
from kubestage_registry.store.objects import Objects
from kubestage_registry.store.preconditions import refused_deletion, unmet
from kubestage_registry.strategy import Write

_PODS = GroupResource("", "pods")
_BUDGETS = GroupResource("policy", "poddisruptionbudget")
_MOST_UNCONFIRMED = 2000
_TWO_BUDGETS = (
    "This pod has more than one PodDisruptionBudget, which the eviction subresource does not "
    "support."
)
_ATTEMPTS = 20
_PAUSE_SECONDS = 0.05


def _refusal(cause: str, retry_after: int = 0) -> ApiError:
    details: Object = {"causes": [{"reason": "DisruptionBudget", "message": cause}]}
    if retry_after:
        details["retryAfterSeconds"] = retry_after
    message = "Cannot evict pod as it would violate the pod's disruption budget."
    return ApiError(429, "TooManyRequests", message, details)


def _set_condition(obj: Object, new: Object) -> None:
    if not (current := condition(obj, new["type"])):
        obj["status"].setdefault("conditions", []).append(current)
    if current.get("status") != new["status"]:
        current["lastTransitionTime"] = timestamp()
    current |= new


def _spend(budget: Object, pod_name: str) -> None:
    """Takes one disruption, and lists the pod until the controller sees it go."""
    name, status = budget["metadata"]["name"], budget["status"]
    if status.get("observedGeneration", 0) < budget["metadata"].get("generation", 0):
        raise _refusal(f"The disruption budget {name} is still being processed by the server.", 10)
    if status["disruptionsAllowed"] < 0:
        raise errors.forbidden(_BUDGETS, name, "pdb disruptions allowed is negative")
    if len(status.get("disruptedPods", ())) > _MOST_UNCONFIRMED:
        raise errors.forbidden(_BUDGETS, name, "too many evictions await the budget's controller")
    if status["disruptionsAllowed"] == 0:
        needs = f"needs {status['desiredHealthy']} healthy pods and has {status['currentHealthy']}"
        raise _refusal(f"The disruption budget {name} {needs} currently")
    status["disruptionsAllowed"] -= 1
    status.setdefault("disruptedPods", {})[pod_name] = timestamp()
    if status["disruptionsAllowed"] == 0:
        spent = {"type": "DisruptionAllowed", "status": "False", "reason": "InsufficientPods"}
        _set_condition(
            budget,
            spent | {"message": "", "observedGeneration": status.get("observedGeneration", 0)},
        )


def _can_spare_unhealthy(budget: Object) -> bool:
    status = budget["status"]
    always = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    return always or bool(status["currentHealthy"] >= status["desiredHealthy"] > 0)


def _is_no_disruption(pod: Object) -> bool:
    going = "deletionTimestamp" in pod["metadata"]
    return going or is_finished(pod) or pod["status"].get("phase") == "Pending"


def _mismatch(pod: Object, preconditions: Object) -> ApiError | None:
    failed = unmet(preconditions, pod)
    return failed and refused_deletion(GroupResource("", "Pod"), pod["metadata"]["name"], *failed)


@dataclass(frozen=True)
class Evictions:
    pods: Objects
    budgets: Objects

    async def run(self, eviction: Object, write: Write) -> Object:
        if eviction["metadata"].get("name") != write.name:
            raise errors.bad_request("name in URL does not match name in Eviction object")
        options = dict(eviction.get("deleteOptions") or {})
        if write.dry_run and options.setdefault("dryRun", ["All"]) != ["All"]:
            raise errors.bad_request("the dryRun of the request and of its deleteOptions differ")
        check_delete_options(options)
        evicting = _Eviction(self.pods, self.budgets, write.name, write.namespace, options)
        if options.get("dryRun"):
            await evicting.run()
        else:
            # A budget that has been spent must get its disruption.
            await finishing.outcome(finishing.begin(evicting.see_through()))
        return success()


@dataclass
class _Eviction:
    pods: Objects
    budgets: Objects
    name: str
    namespace: str
    options: Object
    begun_on: str = ""
    """The uid of the pod for which something may have been written."""
    is_resumed: bool = False

    async def see_through(self) -> None:
        try:
            await self.run()
        except ApiError as error:
            if error.code in finishing.OUTAGE and self.begun_on:
                # Another pod may take its name meanwhile.
                pinned = (self.options.get("preconditions") or {}) | {"uid": self.begun_on}
                self.options, self.is_resumed = self.options | {"preconditions": pinned}, True
                finishing.keep_trying(f"evicting {self.namespace}/{self.name}", self.run)
            raise

    async def run(self) -> None:
        options = self.options
        # A pod that is judged by its state is deleted only in that state, or else judged again.
        attempts = 1 if dig(options, "preconditions", "resourceVersion") else _ATTEMPTS
        while True:
            attempts -= 1
            pod = await self.pods.get(self.name, self.namespace)
            if pod is None:
                raise errors.not_found(_PODS, self.name)
            try:
                return await self._evict(pod, options)
            except ApiError as error:
                stale = dig(options, "preconditions", "uid") not in (None, pod["metadata"]["uid"])
                if error.code != 409 or stale or not attempts:
                    raise
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _evict(self, pod: Object, options: Object) -> None:
        name, namespace, dry_run = self.name, self.namespace, bool(options.get("dryRun"))
        budgets = [] if _is_no_disruption(pod) else await self._budgets_of(pod)
        if len(budgets) > 1:
            raise ApiError(500, "", _TWO_BUDGETS)
        spared = budgets and not holds(pod, "Ready") and _can_spare_unhealthy(budgets[0])
        expected = dict(options.get("preconditions") or {})
        if spared or pod["status"].get("phase") == "Pending":
            expected.setdefault("resourceVersion", pod["metadata"]["resourceVersion"])
            check_delete_options(options | {"preconditions": expected})
        if _mismatch(pod, expected) is None:
            self.begun_on = pod["metadata"]["uid"]

        def spend(budget: Object) -> None:
            if not (self.is_resumed and name in budget["status"].get("disruptedPods", ())):
                _spend(budget, name)
            if not dry_run and (refusal := _mismatch(pod, expected)):
                raise refusal

        if budgets and not spared:
            await self.budgets.modify(
                budgets[0]["metadata"]["name"],
                namespace,
                spend,
                subresource="status",
                dry_run=dry_run,
            )
        if not dry_run:
            revision = await self._mark(name, namespace, expected)
            if "resourceVersion" in expected:
                expected["resourceVersion"] = revision
        await self.pods.delete(name, namespace, options | {"preconditions": expected})

    async def _budgets_of(self, pod: Object) -> list[Object]:
        labels = pod["metadata"].get("labels", {})
        return [
            budget
            for budget in await self.budgets.list(pod["metadata"]["namespace"])
            if (selector := budget["spec"].get("selector")) is not None
            and from_label_selector(selector).matches(labels)
        ]

    async def _mark(self, name: str, namespace: str, expected: Object) -> str:
        """Says in the pod's status why it is about to go. Returns its new revision."""

        def change(pod: Object) -> None:
            if refusal := _mismatch(pod, expected):
                raise refusal
            target = {
                "type": "DisruptionTarget",
                "status": "True",
                "reason": "EvictionByEvictionAPI",
            }
            _set_condition(pod, target | {"message": "Eviction API: evicting"})

        marked = await self.pods.overwrite(name, namespace, change)
        return str(marked["metadata"]["resourceVersion"])
