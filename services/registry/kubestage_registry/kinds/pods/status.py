"""What a kubelet, or the scheduler, may report about a pod."""

from collections.abc import Iterator, Sequence
from functools import partial

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.flags.gates import USUAL, Gates
from kubestage_registry.kinds.pods import annotations, gates, kept, security
from kubestage_registry.kinds.pods.parts import STATUS_LISTS, is_sidecar
from kubestage_registry.kinds.pods.resources import claim_names
from kubestage_registry.kinds.pods.updates import annotation_changes
from kubestage_registry.rules import (
    Errors,
    all_of,
    at,
    dns_subdomain,
    each,
    fields,
    immutable,
    ip,
    ip_warnings,
    non_negative,
    parse_ip,
    qualified_name,
    ratcheted,
    under,
    unique,
    updating,
)
from kubestage_registry.rules.updates import UpdateRule
from kubestage_registry.strategy import Update, Write

_STATUS_LISTS = tuple(STATUS_LISTS.values())


def _prepare(new: Object, old: Object, write: Write) -> None:
    new["spec"] = old["spec"]
    new["metadata"].pop("deletionTimestamp", None)
    new["metadata"].pop("ownerReferences", None)
    if "ownerReferences" in old["metadata"]:
        new["metadata"]["ownerReferences"] = old["metadata"]["ownerReferences"]
    status, was = new["status"], old["status"]
    # Clients that predate these fields would otherwise erase them.
    for key in ("qosClass", "observedGeneration"):
        if key in was:
            status.setdefault(key, was[key])
    earlier: dict[str, list[int]] = {}
    for condition in reversed(was.get("conditions", ())):
        earlier.setdefault(condition["type"], []).append(condition.get("observedGeneration", 0))
    for condition in status.get("conditions", ()):
        if (generations := earlier.get(condition["type"])) and (generation := generations.pop()):
            condition.setdefault("observedGeneration", generation)
    gates.STATUS.on_update(new, old, write)


def _one_of_each_family(entries: Sequence[Object]) -> Errors:
    if len(entries) > 1:
        families = [
            address and address.version for address in (parse_ip(each["ip"]) for each in entries)
        ]
        if families not in ([4, 6], [6, 4]):
            yield FieldError.invalid(
                "", entries, "may specify no more than one IP for each IP family"
            )


def _host_ip_is_first(status: Object) -> Errors:
    if "hostIPs" in status and (first := status["hostIPs"][0]["ip"]) != status.get("hostIP", ""):
        yield FieldError.invalid("hostIPs[0].ip", first, "must be equal to `hostIP`")


def _claim_name(claim: Object) -> Errors:
    if "resourceClaimName" in claim:
        yield from under("name", dns_subdomain(claim["resourceClaimName"]))


_addresses = all_of(each(lambda entry: ip(entry["ip"])), _one_of_each_family)
_user = fields(
    linux=fields(
        uid=security.user_id, gid=security.user_id, supplementalGroups=each(security.user_id)
    )
)
_status = fields(
    _host_ip_is_first,
    observedGeneration=non_negative,
    nominatedNodeName=dns_subdomain,
    conditions=each(
        fields(
            at("Type", lambda each: qualified_name(each["type"])), observedGeneration=non_negative
        )
    ),
    podIPs=_addresses,
    hostIPs=_addresses,
    resourceClaimStatuses=all_of(unique("name"), each(_claim_name)),
    **dict.fromkeys(_STATUS_LISTS, each(fields(user=_user))),
)


def _reported(pod: Object) -> Errors:
    spec, status = pod["spec"], pod["status"]
    yield from under("status", _status(status))
    yield from kept.allocated_resource_errors(pod)
    if (claim := status.get("extendedResourceClaimStatus")) is not None:
        errors = kept.extended_claim_rule(spec)(claim)
        yield from under("status.extendedResourceClaimStatus", errors)
    if values := pod["metadata"].get("annotations"):
        yield from under("metadata.annotations", annotations.annotation_errors(values, spec))
    declared = claim_names(spec)
    for index, claim in enumerate(status.get("resourceClaimStatuses", ())):
        if claim["name"] not in declared:
            why = "must match the name of an entry in `spec.resourceClaims`"
            yield FieldError.invalid(
                f"status.resourceClaimStatuses[{index}].name", claim["name"], why
            )
    for key in _STATUS_LISTS if spec.get("os", {}).get("name") == "windows" else ():
        for index, container in enumerate(status.get(key, ())):
            if "linux" in container.get("user", ()):
                path = f"status.{key}[{index}].user.linux"
                yield FieldError.forbidden(path, "cannot be set for a windows pod")


def _restarts(container: Object, policy: str, exit_code: int) -> bool:
    for rule in container.get("restartPolicyRules", ()):
        codes = rule["exitCodes"]
        if (exit_code in codes.get("values", ())) == (codes["operator"] == "In"):
            return True
    own = container.get("restartPolicy", policy)
    return own == "Always" or (own == "OnFailure" and bool(exit_code))


def _revivals(new: Object, old: Object, *, by_own_rules: bool) -> Errors:
    """A container that has ended, and that nothing restarts, stays ended."""
    spec = old["spec"]
    sidecars = {each["name"] for each in spec.get("initContainers", ()) if is_sidecar(each)}
    for key in _STATUS_LISTS:
        policy = "Never" if key == "ephemeralContainerStatuses" else spec["restartPolicy"]
        ended = {
            each["name"]
            for each in (old["status"].get(key, ()) if policy != "Always" else ())
            if (end := each["state"].get("terminated"))
            and (policy == "Never" or not end["exitCode"])
        }
        if by_own_rules and key == "containerStatuses":
            specs = {each["name"]: each for each in spec["containers"]}
            ended = {
                each["name"]
                for each in old["status"].get(key, ())
                if (end := each["state"].get("terminated")) and each["name"] in specs
                if not _restarts(specs[each["name"]], policy, end["exitCode"])
            }
        if key == "initContainerStatuses":
            ended -= sidecars
        for index, container in enumerate(new["status"].get(key, ()) if ended else ()):
            if container["name"] in ended and "terminated" not in container["state"]:
                why = "may not be transitioned to non-terminated state"
                yield FieldError.forbidden(f"status.{key}[{index}].state", why)


def _warnings(new: Object, old: Object) -> Iterator[str]:
    for key in ("podIPs", "hostIPs"):
        for index, entry in enumerate(new["status"].get(key, ())):
            yield from ip_warnings(f"status.{key}[{index}].ip", entry["ip"])


def _late_nomination(new: Object, old: Object) -> Errors:
    nominated = new["status"].get("nominatedNodeName")
    if "nodeName" in old["spec"] and nominated not in (
        None,
        old["status"].get("nominatedNodeName"),
    ):
        yield FieldError.forbidden("status.nominatedNodeName", "may not be set on a bound pod")


def status_update(features: Gates) -> Update:
    revivals = partial(_revivals, by_own_rules=features["ContainerRestartRules"])
    rules: list[UpdateRule] = [
        ratcheted(gates.with_rules(_reported, features)),
        annotation_changes,
        revivals,
    ]
    rules += [_late_nomination] if features["ClearingNominatedNodeNameAfterBinding"] else []
    return Update(
        _prepare,
        updating(None, *rules, immutable("status.qosClass")),
        _warnings,
        reset_fields=(
            ("spec",),
            ("metadata", "deletionTimestamp"),
            ("metadata", "ownerReferences"),
        ),
    )


STATUS = status_update(USUAL)
