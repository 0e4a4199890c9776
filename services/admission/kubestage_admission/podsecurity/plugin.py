"""Enforces on pods, and warns about workloads and about labels that running pods would break."""

import asyncio
from functools import cache, lru_cache
from typing import Literal

from prometheus_client import Counter

from kubestage import notes, offloop
from kubestage.api import pods
from kubestage.api.errors import invalid
from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage.api.quoting import quoted
from kubestage.configfile import Section
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.podsecurity.policy import (
    LATEST_MINOR,
    MODES,
    PREFIX,
    Policy,
    Standard,
    is_version,
    policy_of,
)
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

Level = Literal["privileged", "baseline", "restricted"]

_PODS = GroupVersionResource("", "v1", "pods")
_MOST_PODS_CHECKED = 3000
_LABELS = [PREFIX + mode + suffix for mode in MODES for suffix in ("", "-version")]
_TEMPLATES = {
    "podtemplates": ("template",),
    "cronjobs": ("spec", "jobTemplate", "spec", "template"),
}
_WHERE = ("request_operation", "resource", "subresource")
_EVALUATIONS = Counter(
    "pod_security_evaluations_total",
    "Pods and workloads checked against a standard.",
    ("decision", "policy_level", "policy_version", "mode", *_WHERE),
)
_EXEMPTIONS = Counter("pod_security_exemptions_total", "Exempt pods and workloads.", _WHERE)


class _Defaults(Section, rename="kebab"):
    enforce: Level = "privileged"
    enforce_version: str = "latest"
    audit: Level = "privileged"
    audit_version: str = "latest"
    warn: Level = "privileged"
    warn_version: str = "latest"

    def __post_init__(self) -> None:
        for version in (self.enforce_version, self.audit_version, self.warn_version):
            if not is_version(version):
                raise ValueError(f'{quoted(version)} is neither "latest" nor like "v1.34"')


class _Exemptions(Section):
    usernames: frozenset[str] = frozenset()
    namespaces: frozenset[str] = frozenset()
    runtime_classes: frozenset[str] = frozenset()


class _Settings(Section):
    api_version: Literal[
        "pod-security.admission.config.k8s.io/v1",
        "pod-security.admission.config.k8s.io/v1beta1",
        "pod-security.admission.config.k8s.io/v1alpha1",
    ] = "pod-security.admission.config.k8s.io/v1"
    kind: Literal["PodSecurityConfiguration"] = "PodSecurityConfiguration"
    defaults: _Defaults = _Defaults()
    exemptions: _Exemptions = _Exemptions()


class PodSecurity(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        settings = cluster.configuration.of(self.name, _Settings) or _Settings()
        given = settings.defaults
        self._exempt = settings.exemptions
        self._defaults = Policy(
            Standard(given.enforce, given.enforce_version),
            Standard(given.audit, given.audit_version),
            Standard(given.warn, given.warn_version),
        )
        self._policy = lru_cache(1024)(lambda labels: policy_of(dict(labels), self._defaults))

    @validates("pods pods/ephemeralcontainers pods/resize", CREATE, UPDATE)
    async def check_pod(self, request: AdmissionRequest) -> None:
        if request.operation == CREATE or _images(request.object) != _images(request.old_object):
            await self._judge(request, request.object, "pod")

    @validates("podtemplates replicationcontrollers jobs.batch cronjobs.batch", CREATE, UPDATE)
    @validates(
        "replicasets.apps deployments.apps statefulsets.apps daemonsets.apps", CREATE, UPDATE
    )
    async def check_workload(self, request: AdmissionRequest) -> None:
        path = _TEMPLATES.get(request.review.resource, ("spec", "template"))
        if template := dig(request.object, *path):
            await self._judge(request, template, "controller")

    async def _judge(self, request: AdmissionRequest, template: Object, what: str) -> None:
        where = (request.operation.lower(), what, request.subresource)
        if exemption := self._exemption(request, template):
            notes.annotate(f"{PREFIX}exempt", exemption)
            _EXEMPTIONS.labels(*where).inc()
            return
        labels = pods.labels_of(await self.cluster.namespace(request.namespace))
        policy, errors = self._policy(tuple((key, labels[key]) for key in _LABELS if key in labels))
        if errors:
            notes.annotate(f"{PREFIX}error", f"Failed to parse policy: {errors[0]}")
        await offloop.run(request.weight, self._hold_to, policy, request, template, where)

    def _hold_to(
        self, policy: Policy, request: AdmissionRequest, template: Object, where: tuple[str, ...]
    ) -> None:
        denial = ""
        if where[1] == "pod":
            notes.annotate(f"{PREFIX}enforce-policy", str(policy.enforce))
            denial = _breach(policy.enforce, template)
            _evaluations("deny" if denial else "allow", policy.enforce, "enforce", where).inc()
        if breach := _breach(policy.audit, template):
            notes.annotate(f"{PREFIX}audit-violations", f"would violate {breach}")
            _evaluations("deny", policy.audit, "audit", where).inc()
        if denial:
            raise request.forbid(f"violates {denial}")
        if breach := _breach(policy.warn, template):
            notes.warn(f"would violate {breach}")
            _evaluations("deny", policy.warn, "warn", where).inc()

    def _exemption(self, request: AdmissionRequest, template: Object) -> str:
        if request.namespace in self._exempt.namespaces:
            return "namespace"
        if self._exempt.usernames and request.user.name in self._exempt.usernames:
            return "user"
        return "runtimeClass" if self._has_exempt_runtime(template) else ""

    def _has_exempt_runtime(self, template: Object) -> bool:
        return template["spec"].get("runtimeClassName") in self._exempt.runtime_classes

    @validates("namespaces", CREATE, UPDATE)
    async def check_labels(self, request: AdmissionRequest) -> None:
        labels = pods.labels_of(request.object)
        policy, errors = policy_of(labels, self._defaults)
        old, old_errors = policy_of(pods.labels_of(request.old_object), self._defaults)
        if errors and errors != old_errors:
            raise invalid("", "Namespace", request.name, errors)
        new = policy.enforce
        relaxed = new.version == old.enforce.version and new.strictness <= old.enforce.strictness
        if request.operation == UPDATE and (relaxed or not new.strictness):
            return
        if request.name in self._exempt.namespaces:
            ignored = [
                f"{mode}={standard}"
                for mode, standard in zip(MODES, policy, strict=True)
                if standard.strictness
                and labels.keys() & {PREFIX + mode, f"{PREFIX}{mode}-version"}
            ]
            if ignored and policy != self._defaults:
                notes.warn(
                    f'namespace "{request.name}" is exempt from Pod Security, '
                    f"and the policy ({', '.join(ignored)}) will be ignored"
                )
        elif request.operation == UPDATE:
            await self._warn_of_running_pods(request.name, new)

    async def _warn_of_running_pods(self, namespace: str, standard: Standard) -> None:
        running = await self.cluster.registry.list(_PODS, namespace)
        running = [pod for pod in running if not self._has_exempt_runtime(pod)]
        names: dict[str, list[str]] = {}
        for pod in running[:_MOST_PODS_CHECKED]:
            if found := await offloop.run(offloop.weigh(pod), standard.violations, pod):
                reasons = ", ".join(each.reason for each in found)
                names.setdefault(reasons, []).append(pod["metadata"]["name"])
            await asyncio.sleep(0)
        if len(running) > _MOST_PODS_CHECKED:
            notes.warn(
                "new PodSecurity enforce level only checked against the first "
                f"{_MOST_PODS_CHECKED} of {len(running)} existing pods"
            )
        if names:
            notes.warn(
                f'existing pods in namespace "{namespace}" violate '
                f'the new PodSecurity enforce level "{standard}"'
            )
        for line in sorted(f"{_some(group)}: {reasons}" for reasons, group in names.items()):
            notes.warn(line)


def _some(names: list[str]) -> str:
    others = len(names) - 1
    return min(names) + (f" (and {others} other pod{'s' * (others > 1)})" if others else "")


def _images(pod: Object) -> list[tuple[str, str]]:
    """What an update must change to be checked again."""
    return [(each["name"], each.get("image", "")) for each in pods.containers(pod["spec"])]


def _breach(standard: Standard, template: Object) -> str:
    if not (found := standard.violations(template)):
        return ""
    listed = ", ".join(f"{each.reason} ({each.detail})" for each in found)
    return f'PodSecurity "{standard}": {listed}'


def _evaluations(decision: str, standard: Standard, mode: str, where: tuple[str, ...]) -> Counter:
    version = standard.version if standard.minor <= LATEST_MINOR else "future"
    return _counter(decision, standard.level, version, mode, *where)


@cache
def _counter(*labels: str) -> Counter:
    return _EVALUATIONS.labels(*labels)
