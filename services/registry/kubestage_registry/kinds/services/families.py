"""Settles a Service's IP families and policy, from what it asks and what the cluster has."""

from collections.abc import Iterator, Sequence

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.kinds.services import shape
from kubestage_registry.kinds.services.rules import cluster_ip_errors

SINGLE, PREFER, REQUIRE = "SingleStack", "PreferDualStack", "RequireDualStack"
_OTHER = {"IPv4": "IPv6", "IPv6": "IPv4"}
_LISTS = ("clusterIPs", "ipFamilies")


def family_of(address: str) -> str:
    return "IPv6" if ":" in address else "IPv4"


def _is_name_only(spec: Object) -> bool:
    """Such a Service needs nothing of the cluster's ranges, so it may have any family."""
    return spec.get("clusterIP") == shape.HEADLESS and not spec.get("selector")


def settle(spec: Object, old: Object | None, available: Sequence[str]) -> list[FieldError]:
    """Fills in `ipFamilies` and `ipFamilyPolicy`, or returns why that cannot be done."""
    if not shape.has_cluster_ip(spec) or (old and _still_prefers(spec, old)):
        return []
    usual = REQUIRE if _is_name_only(spec) else SINGLE
    policy = spec.setdefault("ipFamilyPolicy", (old or {}).get("ipFamilyPolicy", usual))
    if errors := list(cluster_ip_errors(spec)):
        return errors
    if errors := [*_fit_policy(spec, old or {}), *_infer_families(spec, available)]:
        return errors
    if not _is_name_only(spec) and (errors := list(_unavailable(spec, available))):
        return errors
    families = spec.get("ipFamilies") or [available[0]]
    if policy != SINGLE and (_is_name_only(spec) or len(available) == 2):
        families = [families[0], _OTHER[families[0]]]
    spec["ipFamilies"] = families
    return []


def _still_prefers(spec: Object, old: Object) -> bool:
    """A change of the cluster's families does not move a Service that only prefers both."""
    same = all(spec.get(key) == old.get(key) for key in ("type", "ipFamilyPolicy", *_LISTS))
    return same and spec.get("ipFamilyPolicy") == PREFER


def _fit_policy(spec: Object, old: Object) -> Iterator[FieldError]:
    policy = spec["ipFamilyPolicy"]
    for key in _LISTS:
        values, before = spec.get(key, []), old.get(key, [])
        if policy != SINGLE and 0 < len(values) < len(before):
            why = f"must be '{SINGLE}' to release the second of `{key}`"
            yield FieldError.invalid("spec.ipFamilyPolicy", policy, why)
        elif policy == SINGLE and len(values) == 2 and values == before:
            spec[key] = values[:1]
        elif policy == SINGLE and len(values) == 2:
            why = f"must be '{REQUIRE}' or '{PREFER}' when `{key}` has two values"
            yield FieldError.invalid("spec.ipFamilyPolicy", policy, why)


def _infer_families(spec: Object, available: Sequence[str]) -> Iterator[FieldError]:
    for index, address in enumerate(shape.cluster_ips(spec)):
        if index >= len(spec.get("ipFamilies", ())):
            family = family_of(address)
            spec["ipFamilies"] = [*spec.get("ipFamilies", ()), family]
            if family not in available:
                why = f"this cluster is not configured for {family}"
                yield FieldError.invalid(f"spec.clusterIPs[{index}]", spec["clusterIPs"], why)


def _unavailable(spec: Object, available: Sequence[str]) -> Iterator[FieldError]:
    if spec["ipFamilyPolicy"] == REQUIRE and len(available) < 2:
        why = "this cluster is not configured for dual-stack services"
        yield FieldError.invalid("spec.ipFamilyPolicy", REQUIRE, why)
    for index, family in enumerate(spec.get("ipFamilies", ())):
        if family not in available:
            why = "not configured on this cluster"
            yield FieldError.invalid(f"spec.ipFamilies[{index}]", family, why)


def fill_stored(spec: Object, available: Sequence[str]) -> None:
    """A Service stored before dual stack existed is read as if it had been written since."""
    shape.align_cluster_ips(spec)
    if not shape.has_cluster_ip(spec):
        spec.pop("internalTrafficPolicy", None)
    elif "ipFamilies" not in spec:
        families = [family_of(address) for address in shape.cluster_ips(spec)] or [available[0]]
        if _is_name_only(spec):
            families.append(_OTHER[available[0]])
        spec["ipFamilies"] = families
        spec["ipFamilyPolicy"] = SINGLE if len(families) == 1 else REQUIRE
