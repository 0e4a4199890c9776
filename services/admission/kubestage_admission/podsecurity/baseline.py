"""The baseline level: no known way to gain privileges on the node."""

from kubestage.api.objects import Object, dig
from kubestage_admission.podsecurity.pod import (
    Pod,
    Violation,
    containers,
    named,
    plural,
    quoted,
    use,
)

_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
# Each with the minor version that first allowed it.
_SELINUX_TYPES = {
    **dict.fromkeys(("", "container_t", "container_init_t", "container_kvm_t"), 0),
    "container_engine_t": 31,
}
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
}
_HANDLERS = (
    *((probe,) for probe in ("livenessProbe", "readinessProbe", "startupProbe")),
    *(("lifecycle", hook) for hook in ("postStart", "preStop")),
)


def is_unconfined(profile_type: str) -> bool:
    return profile_type not in ("RuntimeDefault", "Localhost")


def app_armor(pod: Pod) -> Violation | None:
    who, types = pod.setters(is_unconfined, "appArmorProfile", "type")
    annotations = sorted(
        f'{key}="{value}"'
        for key, value in pod.annotations.items()
        if key.startswith("container.apparmor.security.beta.kubernetes.io/")
        and value not in ("", "runtime/default")
        and not value.startswith("localhost/")
    )
    if annotations:
        who = " and ".join(filter(None, (who, plural("annotation", len(annotations)))))
    if not (values := [*sorted(set(types)), *annotations]):
        return None
    return Violation(
        plural("forbidden AppArmor profile", len(values)),
        f"{who} must not set AppArmor profile type to {quoted(values)}",
    )


def added_beyond(pod: Pod, allowed: set[str]) -> str:
    if not (found := pod.where(lambda added: set(added or ()) - allowed, "capabilities", "add")):
        return ""
    extra = sorted({name for _, added in found for name in added} - allowed)
    return (
        f"{containers(found)} must not include {quoted(extra)} in securityContext.capabilities.add"
    )


def capabilities(pod: Pod) -> Violation | None:
    detail = added_beyond(pod, _CAPABILITIES)
    return Violation("non-default capabilities", detail) if detail else None


def host_namespaces(pod: Pod) -> Violation | None:
    shared = [f"{key}=true" for key in ("hostNetwork", "hostPID", "hostIPC") if pod.spec.get(key)]
    return Violation("host namespaces", ", ".join(shared)) if shared else None


def host_paths(pod: Pod) -> Violation | None:
    names = [volume["name"] for volume in pod.volumes if "hostPath" in volume]
    return Violation("hostPath volumes", named("volume", names)) if names else None


def host_ports(pod: Pod) -> Violation | None:
    found = [
        (each["name"], ports)
        for each in pod.containers
        if (ports := {str(p["hostPort"]) for p in each.get("ports") or () if p.get("hostPort")})
    ]
    if not found:
        return None
    numbers = sorted({port for _, each in found for port in each})
    what = f"{plural('hostPort', len(numbers))} {', '.join(numbers)}"
    return Violation("hostPort", f"{containers(found)} {use(len(found))} {what}")


def probe_hosts(pod: Pod) -> Violation | None:
    def hosts(container: Object) -> set[str]:
        actions = ("httpGet", "tcpSocket")
        return {h for at in _HANDLERS for how in actions if (h := dig(container, *at, how, "host"))}

    found = sorted((each["name"], hosts(each)) for each in pod.containers if hosts(each))
    if pod.minor < 34 or not found:
        return None
    what = named("probe or lifecycle host", sorted({host for _, each in found for host in each}))
    return Violation("probe or lifecycle host", f"{containers(found)} {use(len(found))} {what}")


def privileged(pod: Pod) -> Violation | None:
    if not (found := pod.where(bool, "privileged")):
        return None
    detail = f"{containers(found)} must not set securityContext.privileged=true"
    return Violation("privileged", detail)


def proc_mount(pod: Pod) -> Violation | None:
    who, values = pod.setters(lambda value: value != "Default", "procMount")
    detail = f"{who} must not set securityContext.procMount to {quoted(sorted(set(values)))}"
    return Violation("procMount", detail) if who else None


def se_linux(pod: Pod) -> Violation | None:
    def bad_type(options: Object) -> bool:
        return _SELINUX_TYPES.get(options.get("type", ""), pod.minor + 1) > pod.minor

    who, values = pod.setters(
        lambda options: bad_type(options) or options.get("user") or options.get("role"),
        "seLinuxOptions",
    )
    types = sorted({options["type"] for options in values if bad_type(options)})
    what = [named("type", types)] if types else []
    what += (f"{k} may not be set" for k in ("user", "role") if any(v.get(k) for v in values))
    detail = f"{who} set forbidden securityContext.seLinuxOptions: {'; '.join(what)}"
    return Violation("seLinuxOptions", detail) if who else None


def seccomp(pod: Pod) -> Violation | None:
    if pod.minor < 19:
        return _seccomp_annotations(pod)
    who, types = pod.setters(is_unconfined, "seccompProfile", "type")
    detail = (
        f"{who} must not set securityContext.seccompProfile.type to {quoted(sorted(set(types)))}"
    )
    return Violation("seccompProfile", detail) if who else None


def _seccomp_annotations(pod: Pod) -> Violation | None:
    keys = {f"container.seccomp.security.alpha.kubernetes.io/{c['name']}" for c in pod.containers}
    bad = sorted(
        f'{key}="{value}"'
        for key, value in pod.annotations.items()
        if (key in keys or key == "seccomp.security.alpha.kubernetes.io/pod")
        and value not in ("runtime/default", "docker/default")
        and not value.startswith("localhost/")
    )
    detail = f"forbidden {plural('annotation', len(bad))} {', '.join(bad)}"
    return Violation("seccompProfile", detail) if bad else None


def sysctls(pod: Pod) -> Violation | None:
    names = [each["name"] for each in pod.own("sysctls") or ()]
    bad = [name for name in names if _SYSCTLS.get(name, pod.minor + 1) > pod.minor]
    return Violation("forbidden sysctls", ", ".join(bad)) if bad else None


def host_process(pod: Pod) -> Violation | None:
    who, _ = pod.setters(bool, "windowsOptions", "hostProcess")
    detail = f"{who} must not set securityContext.windowsOptions.hostProcess=true"
    return Violation("hostProcess", detail) if who else None


CHECKS = (
    app_armor,
    capabilities,
    host_namespaces,
    host_paths,
    host_ports,
    probe_hosts,
    privileged,
    proc_mount,
    se_linux,
    seccomp,
    sysctls,
    host_process,
)
