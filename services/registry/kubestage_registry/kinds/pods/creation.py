"""A new pod."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, timestamp
from kubestage_registry.kinds.pods import annotations, gates, resources, scheduling
from kubestage_registry.kinds.pods.parts import located_containers
from kubestage_registry.kinds.pods.spec import spec_errors
from kubestage_registry.kinds.pods.templates import name_warnings
from kubestage_registry.kinds.pods.warnings import pod_warnings
from kubestage_registry.rules import Errors, Rule, under
from kubestage_registry.strategy import Create, Write


def _prepare(pod: Object, write: Write) -> None:
    spec, metadata = pod["spec"], pod["metadata"]
    if not write.gates["PodLevelResources"]:
        spec.pop("resources", None)
    qos = pod["status"].get("qosClass") or resources.qos_class(spec)
    pod["status"] = {"phase": "Pending", "qosClass": qos}
    gates.SPEC.on_create(spec, write)
    if "schedulingGates" in spec:
        gated = {"type": "PodScheduled", "status": "False", "lastTransitionTime": timestamp()}
        why = "Scheduling is blocked due to non-empty scheduling gates"
        pod["status"]["conditions"] = [gated | {"reason": "SchedulingGated", "message": why}]
    scheduling.merge_label_keys(
        spec,
        metadata.get("labels", {}),
        write.gates["MatchLabelKeysInPodTopologySpreadSelectorMerge"],
    )
    if "annotations" in metadata:
        annotations.copy_app_armor_to_fields(metadata["annotations"], spec)


def _only_in_pods(spec: Object) -> Errors:
    for key, index, container in located_containers(spec):
        if (image := container.get("image", "")) != image.strip():
            why = "must not have leading or trailing whitespace"
            yield FieldError.invalid(f"{key}[{index}].image", image, why)
    for index, volume in enumerate(() if "serviceAccountName" in spec else spec.get("volumes", ())):
        for position, source in enumerate(volume.get("projected", {}).get("sources") or ()):
            if "serviceAccountToken" in source:
                path = f"volumes[{index}].projected.sources[{position}].serviceAccountToken"
                yield FieldError.forbidden(path, "needs the pod to have a serviceAccountName")


def pod_rule(allow_privileged: bool) -> Rule:
    """What holds of every pod, new or changed."""

    def check(pod: Object) -> list[FieldError]:
        spec, metadata = pod["spec"], pod["metadata"]
        found = spec_errors(spec, allow_privileged, metadata.get("name", ""))
        errors = under("spec", [*found, *_only_in_pods(spec)])
        if values := metadata.get("annotations"):
            errors += under("metadata.annotations", annotations.annotation_errors(values, spec))
            if annotations.MIRROR in values and "resourceClaims" in spec:
                why = "static pods do not support ResourceClaims"
                errors.append(FieldError.forbidden("spec.resourceClaims", why))
        return errors

    return check


def _only_when_new(pod: Object) -> Errors:
    spec = pod["spec"]
    if "ephemeralContainers" in spec:
        why = "cannot be set on create; use the ephemeralcontainers subresource instead"
        yield FieldError.forbidden("ephemeralContainers", why)
    if "nodeName" in spec and "schedulingGates" in spec:
        yield FieldError.forbidden(
            "nodeName", "cannot be set until all schedulingGates are cleared"
        )
    if values := pod["metadata"].get("annotations"):
        yield from annotations.seccomp_mismatches(values, spec)
        yield from annotations.app_armor_mismatches(values, spec)


def _warnings(pod: Object) -> Iterator[str]:
    yield from name_warnings(pod)
    yield from pod_warnings(pod)


def create(valid_pod: Rule) -> Create:
    return Create(
        _prepare,
        lambda pod: [*valid_pod(pod), *under("spec", _only_when_new(pod))],
        _warnings,
        keeps_status=True,
    )
