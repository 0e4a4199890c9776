"""Labels a new volume with its zone and region, from a table in the plugin's settings."""

from typing import Literal

from kubestage.api import names
from kubestage.api.objects import Object, dig
from kubestage.api.pods import labels_of
from kubestage.configfile import Section
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates
from kubestage_admission.request import CREATE, AdmissionRequest

_IDENTIFIERS = {
    "csi": "volumeHandle",
    "awsElasticBlockStore": "volumeID",
    "gcePersistentDisk": "pdName",
    "azureDisk": "diskName",
    "cinder": "volumeID",
    "vsphereVolume": "volumePath",
}


class _Location(Section):
    prefix: str
    """Of the volume's identifier."""
    zone: str = ""
    region: str = ""

    def __post_init__(self) -> None:
        if not (self.zone or self.region):
            raise ValueError("give a zone, a region or both")
        for problem in names.label_value(self.zone) + names.label_value(self.region):
            raise ValueError(problem)


class _Settings(Section):
    volumes: tuple[_Location, ...]
    unknown: Literal["Allow", "Deny"] = "Allow"


class PersistentVolumeLabel(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._settings = cluster.configuration.required(self.name, _Settings)

    @mutates("persistentvolumes", CREATE)
    async def label(self, request: AdmissionRequest) -> None:
        volume = request.object
        identifiers = (dig(volume, "spec", *path) for path in _IDENTIFIERS.items())
        if (identifier := next(filter(None, identifiers), None)) is None:
            return
        known = [each for each in self._settings.volumes if identifier.startswith(each.prefix)]
        if not known:
            if self._settings.unknown == "Deny":
                raise request.forbid(f'no zone is configured for the volume "{identifier}"')
            return
        location = max(known, key=lambda each: len(each.prefix))
        parts = {"zone": location.zone, "region": location.region}
        labels = {f"topology.kubernetes.io/{key}": value for key, value in parts.items() if value}
        volume["metadata"]["labels"] = labels_of(volume) | labels
        _pin(volume["spec"], labels)


def _pin(spec: Object, labels: dict[str, str]) -> None:
    """Adds node affinity, unless the volume has its own for these labels."""
    required = spec.setdefault("nodeAffinity", {}).setdefault("required", {})
    terms = required["nodeSelectorTerms"] = required.get("nodeSelectorTerms") or [{}]
    if not any(e["key"] in labels for term in terms for e in term.get("matchExpressions") or ()):
        for term in terms:
            term.setdefault("matchExpressions", []).extend(
                {"key": key, "operator": "In", "values": [value]} for key, value in labels.items()
            )
