"""The volumes of a pod."""

from collections.abc import Sequence

from kubestage.api.fielderrors import FieldError
from kubestage.api.names import LONGEST_SUBDOMAIN
from kubestage.api.objects import Object
from kubestage.api.quoting import quoted
from kubestage_registry.kinds.volumes import claims, projections, sources
from kubestage_registry.rules import (
    Errors,
    Rule,
    annotations,
    dns_label,
    dns_subdomain,
    fields,
    labels,
    non_negative_quantity,
    one_of,
    required,
    under,
)
from kubestage_registry.rules.defaults import defaults


def _empty_dir_by_default(volume: Object) -> None:
    if volume.keys() <= {"name"}:
        volume["emptyDir"] = {}


volume_defaults = defaults(
    _empty_dir_by_default,
    **sources.DEFAULTS,
    **projections.DEFAULTS,
    ephemeral=defaults(volumeClaimTemplate=defaults(spec=claims.spec_defaults)),
)


def _only_labels_and_annotations(metadata: Object) -> Errors:
    for key, value in metadata.items():
        if key not in ("labels", "annotations") and value is not None:
            yield FieldError.forbidden(key.replace("uid", "uID"), "cannot be set")


def _size_limit(directory: Object) -> Errors:
    for error in non_negative_quantity(directory.get("sizeLimit", "0")):
        yield FieldError.forbidden("sizeLimit", error.detail)


def _csi_secret_name(volume: Object) -> Errors:
    if name := volume.get("nodePublishSecretRef", {}).get("name"):
        yield from under("name", dns_subdomain(name))


_OWN: dict[str, Rule] = {
    "emptyDir": _size_limit,
    "gitRepo": projections.git_repo,
    "secret": projections.secret,
    "persistentVolumeClaim": fields(claimName=required()),
    "downwardAPI": projections.downward_api,
    "configMap": projections.config_map,
    "projected": projections.projected,
    "csi": fields(
        _csi_secret_name,
        driver=sources.csi_driver_name,
        nodePublishSecretRef=fields(name=required()),
    ),
    "image": fields(pullPolicy=required(one_of("Always", "IfNotPresent", "Never"))),
    "ephemeral": fields(
        volumeClaimTemplate=required(
            fields(
                metadata=fields(
                    _only_labels_and_annotations, labels=labels, annotations=annotations
                ),
                spec=claims.claim_spec,
            )
        )
    ),
}
# Of two sources, the later in this order is the one that is refused.
_ORDER = (
    *("emptyDir", "hostPath", "gitRepo", "gcePersistentDisk", "awsElasticBlockStore", "secret"),
    *("nfs", "iscsi", "glusterfs", "flocker", "persistentVolumeClaim", "rbd", "cinder", "cephfs"),
    *("quobyte", "downwardAPI", "fc", "flexVolume", "configMap", "azureFile", "vsphereVolume"),
    *("photonPersistentDisk", "portworxVolume", "azureDisk", "storageos", "projected", "scaleIO"),
    *("csi", "ephemeral", "image"),
)
_source = sources.one_source({key: _OWN.get(key) or sources.SHARED[key] for key in _ORDER})
_name = required(dns_label)


def _volume_errors(volume: Object, pod_name: str) -> list[FieldError]:
    errors = [*_source(volume)]
    name = volume["name"]
    if found := _name(name):
        errors += under("name", found)
    if "iscsi" in volume:
        errors += sources.iscsi_name_fits(name, volume["iscsi"], "name")
    # A template may leave it to whatever makes the pod.
    if pod_name and volume.keys() == {"name", "image"} and "reference" not in volume["image"]:
        errors.append(FieldError.required("image.reference"))
    if "ephemeral" in volume and pod_name and name:
        for error in dns_subdomain(claim := f"{pod_name}-{name}"):
            errors.append(
                FieldError.invalid("name", name, f"claim {quoted(claim)}: {error.detail}")
            )
    return errors


def check_volumes(
    volumes: Sequence[Object], pod_name: str
) -> tuple[dict[str, Object], list[FieldError]]:
    """The volumes that are fit to mount, by name, and what is wrong with the others."""
    # Each claim's name repeats it, and one that is longer is refused anyway.
    pod_name = pod_name[: LONGEST_SUBDOMAIN + 1]
    usable: dict[str, Object] = {}
    errors: list[FieldError] = []
    made = {f"{pod_name}-{each['name']}" for each in volumes if pod_name and "ephemeral" in each}
    for index, volume in enumerate(volumes):
        found = _volume_errors(volume, pod_name)
        if volume["name"] in usable:
            found.append(FieldError.duplicate("name", volume["name"]))
        if not found:
            usable[volume["name"]] = volume
        if (claim := volume.get("persistentVolumeClaim")) and claim["claimName"] in made:
            why = "must not be a claim that is made for an ephemeral volume"
            found.append(
                FieldError.invalid("persistentVolumeClaim.claimName", claim["claimName"], why)
            )
        if found:
            errors += under(f"volumes[{index}]", found)
    return usable, errors
