"""Security contexts, of containers and of pods, and what each operating system can honour."""

import re
from collections.abc import Sequence

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.pods.parts import located_containers
from kubestage_registry.kinds.volumes.paths import descending
from kubestage_registry.rules import (
    Errors,
    between,
    dns_subdomain,
    each,
    fields,
    must,
    one_of,
    required,
    under,
)

user_id = between(0, 2**31 - 1)
_PROFILE_TYPES = ("Localhost", "RuntimeDefault", "Unconfined")
_profile_type = fields(type=required(one_of(*_PROFILE_TYPES)))


def _seccomp(profile: Object) -> Errors:
    yield from _profile_type(profile)
    file = profile.get("localhostProfile")
    if profile["type"] != "Localhost":
        if file is not None:
            yield FieldError.invalid("localhostProfile", file, "needs the type Localhost")
    elif file is None:
        yield FieldError.required("localhostProfile", "must be set when seccomp type is Localhost")
    else:
        yield from under("localhostProfile", descending(file))


def app_armor(profile: Object) -> Errors:
    yield from _profile_type(profile)
    name = profile.get("localhostProfile")
    if profile["type"] != "Localhost":
        if name is not None and profile["type"] in _PROFILE_TYPES:
            yield FieldError.invalid("localhostProfile", name, "needs the type Localhost")
    elif not name:
        yield FieldError.required("localhostProfile", "must be set when AppArmor type is Localhost")
    elif name != name.strip():
        yield FieldError.invalid("localhostProfile", name, "must not be padded with whitespace")
    if profile["type"] == "Localhost" and len((name or "").encode()) > 4095:
        yield FieldError.too_long("localhostProfile", 4095)


_NET_BIOS = re.compile(r'[^\\/:*?"<>|.][^\\/:*?"<>|]{0,14}')
_DNS_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
_DNS_DOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_WINDOWS_USER = re.compile(r'(?![. ]+$)[^"/\\:;|=,+*?<>@\[\]]{1,104}')


def _is_windows_account(account: str) -> bool:
    domain, slash, user = account.rpartition("\\")
    if slash and not (
        len(domain) < 256 and (_NET_BIOS.fullmatch(domain) or _DNS_DOMAIN.fullmatch(domain))
    ):
        return False
    return bool(_WINDOWS_USER.fullmatch(user)) and not re.search("[\0-\x1f\x7f]", account)


_windows = fields(
    gmsaCredentialSpecName=dns_subdomain,
    gmsaCredentialSpec=must(lambda text: 0 < len(text.encode()) <= 65536, "must be 1 to 64 KiB"),
    runAsUserName=must(_is_windows_account, "must be a Windows account, as USER or DOMAIN\\USER"),
)


def _escalation(context: Object) -> Errors:
    if context.get("allowPrivilegeEscalation") is False:
        why = "cannot set `allowPrivilegeEscalation` to false and "
        if context.get("privileged"):
            yield FieldError.invalid("", context, why + "`privileged` to true")
        if "CAP_SYS_ADMIN" in (dig(context, "capabilities", "add") or ()):
            yield FieldError.invalid("", context, why + "`capabilities.Add` CAP_SYS_ADMIN")


_SHARED = {
    "runAsUser": user_id,
    "runAsGroup": user_id,
    "seccompProfile": _seccomp,
    "appArmorProfile": app_armor,
    "windowsOptions": _windows,
}
container_context = fields(_escalation, procMount=one_of("Default", "Unmasked"), **_SHARED)

_SYSCTL_PART = "[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_is_sysctl = re.compile(rf"(?=.{{,253}}$)(?:{_SYSCTL_PART}[./])*{_SYSCTL_PART}").fullmatch


def _sysctls(settings: Sequence[Object]) -> Errors:
    seen = set()
    for index, setting in enumerate(settings):
        path, name = f"[{index}].name", setting["name"]
        if not name:
            yield FieldError.required(path)
        elif not _is_sysctl(name):
            yield FieldError.invalid(path, name, "must be the name of a kernel parameter")
        elif name in seen:
            yield FieldError.duplicate(path, name)
        seen.add(name)


pod_context = fields(
    fsGroup=user_id,
    supplementalGroups=each(user_id),
    sysctls=_sysctls,
    fsGroupChangePolicy=one_of("Always", "OnRootMismatch"),
    supplementalGroupsPolicy=one_of("Merge", "Strict"),
    seLinuxChangePolicy=one_of("Recursive"),
    **_SHARED,
)

_IPC_SYSCTLS = re.compile(
    r"kernel[./](sem|shm(all|max|mni|_rmid_forced)?|msg(max|mnb|mni)?)$|fs[./]mqueue[./]"
)


def host_namespace_errors(spec: Object) -> Errors:
    """A pod cannot change, or hide from, what it shares with its node."""
    if spec.get("hostPID") and spec.get("shareProcessNamespace"):
        why = "ShareProcessNamespace and HostPID cannot both be enabled"
        yield FieldError.invalid("securityContext.shareProcessNamespace", True, why)
    for index, setting in enumerate(spec["securityContext"].get("sysctls", ())):
        name = setting["name"]
        on_network = spec.get("hostNetwork") and name.startswith(("net.", "net/"))
        if on_network or (spec.get("hostIPC") and _IPC_SYSCTLS.match(name)):
            why = "may not be specified when its namespace is the host's"
            yield FieldError.invalid(f"securityContext.sysctls[{index}].name", name, why)
    if spec.get("hostUsers") is False:
        why = "when `hostUsers` is false"
        for key, shown in (
            ("hostNetwork", "hostNetwork"),
            ("hostPID", "HostPID"),
            ("hostIPC", "HostIPC"),
        ):
            if spec.get(key):
                yield FieldError.forbidden(shown, why)
        for key, index, container in located_containers(spec):
            if "volumeDevices" in container:
                yield FieldError.forbidden(f"{key}[{index}].volumeDevices", why)


_LINUX_IN_BOTH = ("appArmorProfile", "seLinuxOptions", "seccompProfile", "runAsUser", "runAsGroup")
_LINUX_IN_PODS = (
    *("fsGroup", "fsGroupChangePolicy", "sysctls", "supplementalGroups"),
    *("supplementalGroupsPolicy", "seLinuxChangePolicy"),
)
_LINUX_IN_CONTAINERS = (
    *("capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation"),
    "procMount",
)
# For each system, what it cannot honour: in the spec, in the pod's context, in a container's.
_FOREIGN = {
    "linux": ((), ("windowsOptions",), ("windowsOptions",)),
    "windows": (
        ("hostUsers", "hostPID", "hostIPC", "shareProcessNamespace"),
        _LINUX_IN_BOTH + _LINUX_IN_PODS,
        _LINUX_IN_BOTH + _LINUX_IN_CONTAINERS,
    ),
}


def operating_system_errors(spec: Object) -> Errors:
    system = spec["os"]["name"]
    if system not in _FOREIGN:
        unknown = FieldError.not_supported("os", system, _FOREIGN)
        yield unknown if system else FieldError.required("os.name")
        return
    in_spec, in_pod, in_container = _FOREIGN[system]
    paths = [key for key in in_spec if key in spec]
    paths += [f"securityContext.{key}" for key in in_pod if key in spec["securityContext"]]
    for listing, index, container in located_containers(spec):
        context = container.get("securityContext", ())
        paths += [
            f"{listing}[{index}].securityContext.{key}" for key in in_container if key in context
        ]
    for path in paths:
        yield FieldError.forbidden(path, f"cannot be set for a {system} pod")


def privilege_errors(spec: Object, allowed: bool) -> Errors:
    """Privileged containers, and Windows host processes, which are all of a pod or none of it."""
    of_pod = dig(spec["securityContext"], "windowsOptions", "hostProcess")
    on_host = []
    for key, index, container in located_containers(spec):
        own = None
        if context := container.get("securityContext"):
            path = f"{key}[{index}].securityContext"
            if context.get("privileged") and not allowed:
                yield FieldError.forbidden(f"{path}.privileged", "disallowed by cluster policy")
            if context.get("procMount") == "Unmasked" and spec.get("hostUsers") is not False:
                why = "`hostUsers` must be false to use `Unmasked`"
                yield FieldError.invalid(f"{path}.procMount", "Unmasked", why)
            own = dig(context, "windowsOptions", "hostProcess")
            if None not in (own, of_pod) and own != of_pod:
                why = "must be the same as the pod's, if both are set"
                yield FieldError.invalid(f"{path}.windowsOptions.hostProcess", own, why)
        on_host.append(of_pod if own is None else own)
    if any(on_host):
        if not all(on_host):
            yield FieldError.invalid("", "", "all containers must be host processes, or none")
        if not spec.get("hostNetwork"):
            yield FieldError.invalid("hostNetwork", False, "must be true for host processes")
        if not allowed:
            yield FieldError.forbidden(
                "", "hostProcess containers are disallowed by cluster policy"
            )
