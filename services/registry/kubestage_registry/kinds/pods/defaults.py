"""Defaults for pods, and for the templates that they are made from."""

import re
from functools import lru_cache

from kubestage.api.objects import Object
from kubestage_registry.kinds.pods import resources
from kubestage_registry.kinds.pods.parts import RUNNING_LISTS, containers
from kubestage_registry.kinds.volumes.downward import reference_defaults
from kubestage_registry.kinds.volumes.inline import volume_defaults
from kubestage_registry.rules.defaults import defaults, for_each, without
from kubestage_registry.rules.resources import HUGE_PAGES, round_resources

_HOST = r"(?:[a-zA-Z0-9](?:[-a-zA-Z0-9.]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_SEGMENT = r"[a-z0-9]++(?:(?:\.|__?|-++)[a-z0-9]++)*+"
_DIGEST = r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}"
_FLOATING_IMAGE = re.compile(
    rf"(?![0-9a-f]{{64}}$)(?:{_HOST}/)?{_SEGMENT}(?:/{_SEGMENT})*+(?::latest(?:@(?:{_DIGEST}))?)?"
)
_LONGEST_IMAGE = 400


@lru_cache(1024)
def _pull_policy(image: str) -> str:
    name = image.partition(":latest")[0]
    full_name = name if re.match("[^/]*[.:][^/]*/", name) else f"docker.io/library/{name}"
    return (
        "Always" if len(full_name) <= 255 and _FLOATING_IMAGE.fullmatch(image) else "IfNotPresent"
    )


def pull_policy(image: str) -> str:
    return _pull_policy(image if len(image) < _LONGEST_IMAGE else "")


def _pull_by_tag(container: Object) -> None:
    if "imagePullPolicy" not in container:
        container["imagePullPolicy"] = pull_policy(container.get("image", ""))


_requirements = defaults(limits=round_resources, requests=round_resources)
_http_get = defaults(path="/", scheme="HTTP")
_probe = defaults(
    timeoutSeconds=1,
    periodSeconds=10,
    successThreshold=1,
    failureThreshold=3,
    httpGet=_http_get,
    grpc=defaults(service=""),
)
_hook = defaults(httpGet=_http_get)
_containers = for_each(
    defaults(
        _pull_by_tag,
        terminationMessagePath="/dev/termination-log",
        terminationMessagePolicy="File",
        ports=for_each(defaults(protocol="TCP")),
        env=for_each(defaults(valueFrom=reference_defaults)),
        resources=_requirements,
        livenessProbe=_probe,
        readinessProbe=_probe,
        startupProbe=_probe,
        lifecycle=defaults(postStart=_hook, preStop=_hook),
    )
)


def _service_account_alias(spec: Object) -> None:
    if name := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = name


_SELECTABLE = {"restartPolicy": "Always", "schedulerName": "default-scheduler"}
_spec = defaults(
    _service_account_alias,
    dnsPolicy="ClusterFirst",
    restartPolicy=_SELECTABLE["restartPolicy"],
    securityContext={},
    terminationGracePeriodSeconds=30,
    schedulerName=_SELECTABLE["schedulerName"],
    volumes=for_each(volume_defaults),
    initContainers=_containers,
    containers=_containers,
    ephemeralContainers=_containers,
    overhead=round_resources,
    resources=_requirements,
)

# Kubelets once ran init containers from these, which would get past admission.
_without_init_annotations = without(
    *(
        f"pod.{level}.kubernetes.io/init-{what}"
        for level in ("alpha", "beta")
        for what in ("containers", "container-statuses")
    )
)
_metadata = defaults(annotations=_without_init_annotations)
template_defaults = defaults(spec=_spec, metadata=_metadata)


def _pod_level_from_containers(spec: Object) -> None:
    pod_level = spec["resources"]
    limits, requests = pod_level.get("limits", {}), pod_level.get("requests", {})
    if not (limits or requests):
        return
    for name, total in resources.container_totals(spec, "limits").items():
        if name.startswith(HUGE_PAGES) and name not in requests:
            limits.setdefault(name, total)
    if not limits:
        return
    for name, total in resources.container_totals(spec, "requests").items():
        if name in resources.COMPUTE:
            requests.setdefault(name, total)
    for name in filter(resources.is_pod_level, limits):
        requests.setdefault(name, limits[name])
    pod_level |= {"limits": limits, "requests": requests} if requests else {"limits": limits}


def _only_in_pods(spec: Object) -> None:
    """Templates go without these, so that editing a limit or a port need not edit two fields."""
    on_host = spec.get("hostNetwork")
    for container in containers(spec, RUNNING_LISTS):
        asked = container["resources"]
        if limits := asked.get("limits"):
            asked["requests"] = limits | asked.get("requests", {})
        for port in container.get("ports", ()) if on_host else ():
            if port["containerPort"]:
                port.setdefault("hostPort", port["containerPort"])
    if "resources" in spec:
        _pod_level_from_containers(spec)
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    spec.setdefault("enableServiceLinks", True)


def _first_ip_is_the_ip(status: Object) -> None:
    ip, ips = status.get("podIP"), status.get("podIPs")
    if ip and (not ips or ips[0]["ip"] != ip):
        status["podIPs"] = [{"ip": ip}]
    elif ips and ips[0]["ip"]:
        status["podIP"] = ips[0]["ip"]


_statuses = for_each(defaults(allocatedResources=round_resources, resources=_requirements))
pod_defaults = defaults(
    template_defaults,
    spec=_only_in_pods,
    status=defaults(
        _first_ip_is_the_ip,
        initContainerStatuses=_statuses,
        containerStatuses=_statuses,
        ephemeralContainerStatuses=_statuses,
    ),
)
outline_defaults = defaults(
    metadata=_metadata,
    spec=defaults(_service_account_alias, **_SELECTABLE),
    status=_first_ip_is_the_ip,
)
