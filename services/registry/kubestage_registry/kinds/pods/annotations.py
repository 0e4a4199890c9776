"""Annotations that mean something on a pod. Most came before the fields that replaced them."""

import re
from collections.abc import Mapping

import orjson

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.pods import security
from kubestage_registry.kinds.pods.parts import containers, located_containers
from kubestage_registry.kinds.volumes.paths import descending
from kubestage_registry.rules import Errors, under
from kubestage_registry.rules.placement import tolerations

MIRROR = "kubernetes.io/config.mirror"
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
POD_SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
CONTAINER_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"
_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerations"
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_PROFILES = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}
_SECCOMP_PROFILES = _PROFILES | {"docker/default": "RuntimeDefault"}


def profile_of(text: str, known: Mapping[str, str] = _PROFILES) -> Object | None:
    """An annotation's profile, as the field would hold it."""
    if text.startswith("localhost/"):
        return {"type": "Localhost", "localhostProfile": text.removeprefix("localhost/")}
    return {"type": known[text]} if text in known else None


def _profiles(
    annotations: Mapping[str, str], known: Mapping[str, str] = _PROFILES
) -> dict[str, Object | None]:
    """Each is read once, however many containers have its name."""
    prefixes = (POD_SECCOMP, CONTAINER_SECCOMP, APP_ARMOR)
    return {
        key: profile_of(text, known)
        for key, text in annotations.items()
        if key.startswith(prefixes)
    }


def _toleration_errors(text: str) -> Errors:
    try:
        listed = orjson.loads(text or "[]") or []
        yield from under(_TOLERATIONS, tolerations(listed))
    except (ValueError, TypeError, AttributeError):
        yield FieldError.invalid("", _TOLERATIONS, "must be a JSON list of tolerations")


def _seccomp_errors(key: str, text: str) -> Errors:
    if (profile := profile_of(text, _SECCOMP_PROFILES)) is None:
        yield FieldError.invalid(key, text, "must be a valid seccomp profile")
    else:
        yield from under(key, descending(profile.get("localhostProfile", "")))


def _is_int32(text: str) -> bool:
    return (
        bool(re.fullmatch("0|-[0-9]{1,20}|[1-9][0-9]{0,9}", text)) and -(2**31) <= int(text) < 2**31
    )


def annotation_errors(annotations: Mapping[str, str], spec: Object) -> Errors:
    names = {container["name"] for container in containers(spec)}
    for key, text in annotations.items():
        if key == MIRROR and "nodeName" not in spec:
            yield FieldError.invalid(f"[{key}]", text, "a mirror pod must set spec.nodeName")
        elif key == _TOLERATIONS:
            yield from _toleration_errors(text)
        elif key == _DELETION_COST and not _is_int32(text):
            yield FieldError.invalid(f"[{key}]", text, "must be a 32bit integer")
        elif key == POD_SECCOMP or key.startswith(CONTAINER_SECCOMP):
            yield from _seccomp_errors(key, text)
        elif key.startswith(APP_ARMOR):
            name = key.removeprefix(APP_ARMOR)
            if name not in names:
                yield FieldError.invalid(f"[{key}]", name, "container not found")
            if text and profile_of(text) is None:
                yield FieldError.invalid(f"[{key}]", text, "invalid AppArmor profile name")


def _mismatch(path: str, field: Object | None, annotated: Object | None) -> Errors:
    if field is None or field["type"] not in ("Localhost", *_PROFILES.values()):
        return
    for key in ("type", "localhostProfile") if field["type"] == "Localhost" else ("type",):
        if field.get(key) != (annotated or {}).get(key):
            yield FieldError.forbidden(f"{path}.{key}", "must match the annotation")
            return


def seccomp_mismatches(annotations: Mapping[str, str], spec: Object) -> Errors:
    """With paths from the spec."""
    holders = [("", POD_SECCOMP, spec)]
    for key, index, container in located_containers(spec):
        holders.append((f"{key}[{index}].", CONTAINER_SECCOMP + container["name"], container))
    profiles = _profiles(annotations, _SECCOMP_PROFILES)
    for path, key, holder in holders:
        if key in profiles:
            field = dig(holder, "securityContext", "seccompProfile")
            yield from _mismatch(f"{path}securityContext.seccompProfile", field, profiles[key])


def app_armor_mismatches(annotations: Mapping[str, str], spec: Object) -> Errors:
    """With paths from the spec."""
    if dig(spec, "os", "name") == "windows":
        return
    of_pod = spec["securityContext"].get("appArmorProfile")
    profiles = _profiles(annotations)
    for key, index, container in located_containers(spec):
        if (annotation := APP_ARMOR + container["name"]) in profiles:
            field = dig(container, "securityContext", "appArmorProfile") or of_pod
            path = f"{key}[{index}].securityContext.appArmorProfile"
            yield from _mismatch(path, field, profiles[annotation])


def copy_app_armor_to_fields(annotations: Mapping[str, str], spec: Object) -> None:
    if dig(spec, "os", "name") == "windows":
        return
    of_pod = spec["securityContext"].get("appArmorProfile")
    wanted = {
        key: profile
        for key, profile in _profiles(annotations).items()
        if profile and profile != of_pod and not list(security.app_armor(profile))
    }
    for container in containers(spec):
        if profile := wanted.get(APP_ARMOR + container["name"]):
            container.setdefault("securityContext", {}).setdefault("appArmorProfile", dict(profile))


def change_errors(new: Mapping[str, str], old: Mapping[str, str]) -> Errors:
    for key in new.keys() | old.keys():
        if (key == MIRROR or key.startswith(APP_ARMOR)) and new.get(key) != old.get(key):
            yield FieldError.forbidden(f"[{key}]", "may not be added, removed or changed")
