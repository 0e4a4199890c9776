"""The restricted level: baseline, and the practices of a hardened pod."""

from kubestage.api.objects import dig
from kubestage_admission.podsecurity import baseline
from kubestage_admission.podsecurity.pod import Pod, Violation, containers, named, use

_VOLUME_TYPES = {
    *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
}


def _is_windows(pod: Pod) -> bool:
    return pod.minor >= 25 and dig(pod.spec, "os", "name") == "windows"


def _left_unset(pod: Pod, *path: str) -> str:
    found = pod.where(lambda value: value is None, *path) if pod.own(*path) is None else []
    return f"pod or {containers(found)}" if found else ""


def escalation(pod: Pod) -> Violation | None:
    found = pod.where(lambda value: value is not False, "allowPrivilegeEscalation")
    if not found or _is_windows(pod):
        return None
    detail = f"{containers(found)} must set securityContext.allowPrivilegeEscalation=false"
    return Violation("allowPrivilegeEscalation != false", detail)


def capabilities(pod: Pod) -> Violation | None:
    details = []
    if found := pod.where(lambda dropped: "ALL" not in (dropped or ()), "capabilities", "drop"):
        details.append(f'{containers(found)} must set securityContext.capabilities.drop=["ALL"]')
    if added := baseline.added_beyond(pod, {"NET_BIND_SERVICE"}):
        details.append(added)
    if not details or _is_windows(pod):
        return None
    return Violation("unrestricted capabilities", "; ".join(details))


def volume_types(pod: Pod) -> Violation | None:
    bad = [volume for volume in pod.volumes if not volume.keys() & _VOLUME_TYPES]
    if not bad:
        return None
    types = sorted({key for volume in bad for key in volume} - {"name"})
    who = named("volume", (volume["name"] for volume in bad))
    detail = f"{who} {use(len(bad))} {named('restricted volume type', types)}"
    return Violation("restricted volume types", detail)


def non_root(pod: Pod) -> Violation | None:
    reason = "runAsNonRoot != true"
    if who := pod.setters(lambda value: not value, "runAsNonRoot")[0]:
        return Violation(reason, f"{who} must not set securityContext.runAsNonRoot=false")
    who = _left_unset(pod, "runAsNonRoot")
    return Violation(reason, f"{who} must set securityContext.runAsNonRoot=true") if who else None


def root_user(pod: Pod) -> Violation | None:
    who, _ = pod.setters(lambda user: user == 0, "runAsUser")
    return Violation("runAsUser=0", f"{who} must not set runAsUser=0") if who else None


def seccomp(pod: Pod) -> Violation | None:
    if _is_windows(pod):
        return None
    if explicit := baseline.seccomp(pod):
        return explicit
    who = _left_unset(pod, "seccompProfile")
    detail = (
        f'{who} must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"'
    )
    return Violation("seccompProfile", detail) if who else None


# Each with the minor version that brought it in, and the baseline check that it replaces.
CHECKS = (
    (escalation, 8, None),
    (capabilities, 22, baseline.capabilities),
    (volume_types, 0, baseline.host_paths),
    (non_root, 0, None),
    (root_user, 23, None),
    (seccomp, 19, baseline.seccomp),
)
