"""Keeps a namespace's pods on the nodes that are meant for it."""

from kubestage.api import names
from kubestage.api.errors import internal
from kubestage.api.pods import annotations_of
from kubestage.api.quoting import quoted
from kubestage.configfile import Section
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, AdmissionRequest

_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"


def _labels(text: str) -> dict[str, str]:
    labels = {}
    for term in text.split(",") if text else ():
        key, equals, value = (part.strip() for part in term.partition("="))
        if not equals or names.qualified_name(key) or names.label_value(value):
            raise ValueError(f"{quoted(text)} is not a list of labels such as a=b,c=d")
        labels[key] = value
    return labels


class _Settings(Section):
    pod_node_selector_plugin_config: dict[str, str]
    """`clusterDefaultNodeSelector`, and for any namespace, all that its pods may select."""

    def __post_init__(self) -> None:
        for text in self.pod_node_selector_plugin_config.values():
            _labels(text)


class PodNodeSelector(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        settings = cluster.configuration.of(self.name, _Settings) or _Settings({})
        self._selectors = settings.pod_node_selector_plugin_config

    @mutates("pods", CREATE)
    async def merge(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        if merged := await self._required(request) | spec.get("nodeSelector", {}):
            spec["nodeSelector"] = merged
        await self.check(request)

    @validates("pods", CREATE)
    async def check(self, request: AdmissionRequest) -> None:
        selector = request.object["spec"].get("nodeSelector") or {}
        if any(selector.get(k, v) != v for k, v in (await self._required(request)).items()):
            raise request.forbid("the pod's node selector conflicts with its namespace's")
        allowed = _labels(self._selectors.get(request.namespace, ""))
        if allowed and not selector.items() <= allowed.items():
            raise request.forbid(
                "the pod's node selector has labels that its namespace may not use"
            )

    async def _required(self, request: AdmissionRequest) -> dict[str, str]:
        annotations = annotations_of(await self.cluster.namespace(request.namespace))
        default = self._selectors.get("clusterDefaultNodeSelector", "")
        try:
            return _labels(annotations.get(_ANNOTATION, default))
        except ValueError as error:
            raise internal(f"the namespace's {_ANNOTATION} annotation: {error}") from None
