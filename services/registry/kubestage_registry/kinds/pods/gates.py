"""What feature gates change in a pod, beyond the fields that `gatedfields` drops."""

from collections.abc import Callable

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage.flags.gates import Gates
from kubestage_registry.kinds.pods.defaults import pull_policy
from kubestage_registry.rules import Errors, Rule, gatedfields

SPEC = gatedfields.POD_SPEC
STATUS = gatedfields.POD_STATUS

Defaults = Callable[[Object], None]


def with_defaults(usual: Defaults, gates: Gates, spec_path: str) -> Defaults:
    if not gates["ImageVolume"]:
        return usual

    def set_defaults(obj: Object) -> None:
        usual(obj)
        for volume in dig(obj, *spec_path.split("."), "volumes") or ():
            if (image := volume.get("image")) is not None and "pullPolicy" not in image:
                image["pullPolicy"] = pull_policy(image.get("reference", ""))

    return set_defaults


def _unmerged_key_errors(spec: Object) -> Errors:
    for index, constraint in enumerate(spec.get("topologySpreadConstraints", ())):
        selector = constraint.get("labelSelector", {})
        used = {*selector.get("matchLabels", ())}
        used.update(each["key"] for each in selector.get("matchExpressions", ()))
        for position, key in enumerate(constraint.get("matchLabelKeys", ())):
            if key in used:
                path = f"spec.topologySpreadConstraints[{index}].matchLabelKeys[{position}]"
                yield FieldError.invalid(path, key, "is in both matchLabelKeys and labelSelector")


def with_rules(usual: Rule, gates: Gates) -> Rule:
    """For the rule of a pod or of a template."""
    merges_keys = gates["MatchLabelKeysInPodTopologySpreadSelectorMerge"]

    def is_waived(error: FieldError) -> bool:
        if error.path.endswith(".seLinuxChangePolicy") and error.value == "MountOption":
            return gates["SELinuxMount"]
        if error.path.endswith(".volumeAttributesClassName"):
            return not gates["VolumeAttributesClass"]
        if error.path.endswith("/pod-deletion-cost]"):
            return not gates["PodDeletionCost"]
        is_of_spreading = "topologySpreadConstraints" in error.path
        return is_of_spreading and "is in both" in error.detail and not merges_keys

    def check(pod: Object) -> Errors:
        yield from (error for error in usual(pod) if not is_waived(error))
        yield from () if merges_keys else _unmerged_key_errors(pod["spec"])

    return check if gates.changed else usual
