"""PodSecurity gives the reference's verdicts, word for word."""

import pytest

from tests.admission.objects import ACCOUNT, DRY, container, mark_namespace, pod, refused, settle
from tests.harness import NS, Create, Patch, manifest

PREFIX = "pod-security.kubernetes.io/"
HARDENED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
LOOSE = {
    "privileged": True,
    "capabilities": {"add": ["SYS_ADMIN", "CHOWN", "NET_RAW"]},
    "runAsUser": 0,
    "runAsNonRoot": False,
    "seLinuxOptions": {"type": "container_engine_t", "user": "u"},
    "seccompProfile": {"type": "Unconfined"},
    "appArmorProfile": {"type": "Unconfined"},
}
PROBE = {"httpGet": {"host": "127.0.0.1", "port": 80}}
SYSCTLS = (
    "net.core.somaxconn",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_syncookies",
)
ANNOTATIONS = {
    "container.apparmor.security.beta.kubernetes.io/app": "unconfined",
    "seccomp.security.alpha.kubernetes.io/pod": "unconfined",
}
HOST = pod("host", hostPID=True)
PODS = [
    pod(),
    pod("a", container(securityContext=HARDENED)),
    pod("a", os={"name": "windows"}),
    pod(
        "a",
        container(securityContext=LOOSE, ports=[{"containerPort": 80, "hostPort": 80}]),
        container("two", securityContext=LOOSE, livenessProbe=PROBE),
        hostIPC=True,
        hostPID=True,
        securityContext={
            "runAsUser": 0,
            "seLinuxOptions": {"role": "r", "type": "spc_t"},
            "sysctls": [{"name": name, "value": "1"} for name in SYSCTLS],
        },
        volumes=[
            {"name": "h", "hostPath": {"path": "/"}},
            {"name": "n", "nfs": {"server": "s", "path": "/"}},
            {"name": "e", "emptyDir": {}},
        ],
    ),
    pod("a", container(securityContext={"procMount": "Unmasked"}), hostUsers=False),
    pod("a", hostNetwork=True, securityContext={"windowsOptions": {"hostProcess": True}}),
    pod("a", metadata={"annotations": ANNOTATIONS}),
]


def label(**modes):
    return mark_namespace(labels={PREFIX + k.replace("_", "-"): v for k, v in modes.items()})


def verdicts(level, version):
    # The reference warns of the deprecated annotations too, which is not this plugin's doing.
    def its_own(warnings):
        return [each for each in warnings if "PodSecurity" in each]

    def in_force(reply):
        return f"{level}:{version}" in reply.body.get("message", "")

    return [
        label(enforce=level, enforce_version=version),
        settle(HOST, in_force),
        *(Create(each, **DRY, exact=True, only=lambda _: None, warnings=its_own) for each in PODS),
    ]


def job(template):
    spec = template["spec"] | {"restartPolicy": "Never"}
    return manifest("batch/v1", "Job", "a", spec={"template": {"spec": spec}})


VERSIONS = ("v1.0", "v1.8", "v1.19", "v1.22", "v1.23", "v1.25", "v1.29", "v1.32", "latest")
CASES = {
    **{
        level: [ACCOUNT, *(step for version in VERSIONS for step in verdicts(level, version))]
        for level in ("baseline", "restricted")
    },
    "warnings": [
        ACCOUNT,
        label(warn="restricted", audit="baseline"),
        settle(pod(), lambda reply: reply.warnings),
        *(Create(pod(name, hostPID=True), only=lambda _: None) for name in "abc"),
        Create(
            pod("d", hostIPC=True, volumes=[{"name": "h", "hostPath": {"path": "/"}}]),
            only=lambda _: None,
        ),
        label(enforce="baseline", warn=None),
        settle(HOST, refused),
        Create(job(HOST), only=lambda _: None),
        Patch(pod("a"), {"metadata": {"labels": {"a": "b"}}}, only=lambda _: None),
        Patch(
            pod("a"), {"spec": {"containers": [container(image="app:2")]}}, "strategic", exact=True
        ),
    ],
    "wrong-labels": [
        label(enforce="Baseline", warn_version="1.2"),
        Create(
            manifest("v1", "Namespace", f"{NS}-b", metadata={"labels": {f"{PREFIX}audit": "x"}})
        ),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_pod_security(steps, usual):
    assert usual.kubestage.play(steps) == usual.reference.play(steps)
