"""What may change in a pod: directly, by adding ephemeral containers, and by resizing."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, clone, dig
from kubestage_registry.kinds.pods import annotations, gates, resources, scheduling
from kubestage_registry.kinds.pods.parts import RUNNING_LISTS, is_sidecar
from kubestage_registry.rules import Errors, Rule, ratcheted, under, updating
from kubestage_registry.rules.kinds import keep_all_but_status
from kubestage_registry.rules.resources import differences
from kubestage_registry.strategy import Update, Write

_CHANGEABLE = (
    "pod updates may not change fields other than `spec.containers[*].image`,"
    "`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,"
    "`spec.tolerations` (only additions to existing tolerations),"
    "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)
_WHOLE = "[]"
"""The field of a cause that is about the whole pod."""
_NODE_TERMS = ("affinity", "nodeAffinity", scheduling.REQUIRED, "nodeSelectorTerms")


def _copy(key: str, source: Object, target: Object) -> None:
    if key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)


def _deadline_errors(new: int | None, old: int | None) -> Errors:
    if old is not None and (new is None or new > old):
        why = "must be less than or equal to previous value"
        if new is None:
            why = "must not update from a positive integer to nil value"
        yield FieldError.invalid("spec.activeDeadlineSeconds", new, why)


def _list_errors(spec: Object, was: Object) -> Errors:
    def timeless(holder: Object) -> set[frozenset[object]]:
        listed = holder.get("tolerations", ())
        return {frozenset((each | {"tolerationSeconds": None}).items()) for each in listed}

    if not timeless(was) <= timeless(spec):
        why = "existing toleration can not be modified except its tolerationSeconds"
        yield FieldError.forbidden("spec.tolerations", why)
    added = {gate["name"]: index for index, gate in enumerate(spec.get("schedulingGates", ()))}
    known = {gate["name"] for gate in was.get("schedulingGates", ())}
    for name, index in added.items():
        if name not in known:
            why = f"only deletion is allowed, but found new scheduling gate '{name}'"
            yield FieldError.forbidden(f"spec.schedulingGates[{index}].name", why)


def _narrowing_errors(spec: Object, was: Object) -> Errors:
    """While a pod is gated, the nodes that it may run on can be narrowed."""
    if not was.get("nodeSelector", {}).items() <= spec.get("nodeSelector", {}).items():
        why = "only additions to spec.nodeSelector are allowed (no mutations or deletions)"
        yield FieldError.invalid("spec.nodeSelector", spec.get("nodeSelector"), why)
    terms, old_terms = dig(spec, *_NODE_TERMS) or [], dig(was, *_NODE_TERMS) or []
    path = ".".join(("spec", *_NODE_TERMS))
    if old_terms and len(terms) != len(old_terms):
        yield FieldError.invalid(path, terms, "terms may not be added or removed")
        return
    for index, (term, old_term) in enumerate(zip(terms, old_terms, strict=False)):
        if any(term.get(key, [])[: len(kept)] != kept for key, kept in old_term.items()):
            yield FieldError.invalid(f"{path}[{index}]", term, "only additions are allowed")


def _frozen_part(spec: Object, *, gated: bool) -> Object:
    frozen = clone(spec)
    for key in ("activeDeadlineSeconds", "tolerations", "schedulingGates"):
        frozen.pop(key, None)
    for key in RUNNING_LISTS:
        for container in frozen.get(key) or ():
            container.pop("image", None)
    if gated:
        frozen.pop("nodeSelector", None)
        frozen.setdefault("affinity", {}).pop("nodeAffinity", None)
    return frozen


def annotation_changes(new: Object, old: Object) -> Errors:
    now, before = (each["metadata"].get("annotations", {}) for each in (new, old))
    if now != before:
        yield from under("metadata.annotations", annotations.change_errors(now, before))


def _spec_changes(new: Object, old: Object) -> Errors:
    spec, was = new["spec"], old["spec"]
    if spec == was:
        return
    for key in reversed(RUNNING_LISTS):
        if len(spec.get(key) or ()) != len(was.get(key) or ()):
            yield FieldError.forbidden(
                f"spec.{key}", "pod updates may not add or remove containers"
            )
            return
    deadline = spec.get("activeDeadlineSeconds")
    errors = list(_deadline_errors(deadline, was.get("activeDeadlineSeconds")))
    yield from errors
    if deadline is not None and (errors or not 0 <= deadline < 2**31):
        return
    yield from _list_errors(spec, was)
    if gated := "schedulingGates" in was:
        yield from _narrowing_errors(spec, was)
    if changed := differences(_frozen_part(spec, gated=gated), _frozen_part(was, gated=gated)):
        yield FieldError.forbidden("spec", f"{_CHANGEABLE}\nchanged: {', '.join(changed)}")


def _prepare(new: Object, old: Object, write: Write) -> None:
    gates.SPEC.on_update(new["spec"], old["spec"], write)
    new["status"] = clone(old["status"])
    gates.STATUS.on_update(new, old, write)


def update(valid_pod: Rule) -> Update:
    gains_no_fault = ratcheted(valid_pod)

    def if_touched(new: Object, old: Object) -> Errors:
        annotated = new["metadata"].get("annotations") != old["metadata"].get("annotations")
        if annotated or new["spec"] != old["spec"]:
            yield from gains_no_fault(new, old)

    return Update(_prepare, updating(None, if_touched, annotation_changes, _spec_changes))


def _start_from_old(new: Object, old: Object, write: Write) -> Object:
    """Undoes the whole change, but for its bookkeeping. Returns the spec that was asked for."""
    asked: Object = new["spec"]
    keep_all_but_status(new, old, write)
    new |= {"spec": clone(old["spec"]), "status": old["status"]}
    gates.SPEC.on_update(asked, old["spec"], write)
    return asked


def _is_static(pod: Object) -> bool:
    return annotations.MIRROR in pod["metadata"].get("annotations", ())


def _take_ephemeral(new: Object, old: Object, write: Write) -> None:
    _copy("ephemeralContainers", _start_from_old(new, old, write), new["spec"])


def _ephemeral_changes(new: Object, old: Object) -> Errors:
    if _is_static(old):
        yield FieldError.forbidden(_WHOLE, "static pods do not support ephemeral containers")
        return
    now = {each["name"]: each for each in new["spec"].get("ephemeralContainers", ())}
    for container in old["spec"].get("ephemeralContainers", ()):
        if differences(container, now.get(container["name"])):
            how = "changed" if container["name"] in now else "removed"
            why = f'existing ephemeral containers "{container["name"]}" may not be {how}\n'
            yield FieldError.forbidden("spec.ephemeralContainers", why)


def ephemeral_containers(valid_pod: Rule) -> Update:
    return Update(
        _take_ephemeral,
        updating(None, ratcheted(valid_pod), _ephemeral_changes),
        reset_fields=(),
    )


def _take_sizes(new: Object, old: Object, write: Write) -> None:
    asked = _start_from_old(new, old, write)
    spec = new["spec"]
    if any(len(asked.get(key) or ()) != len(spec.get(key) or ()) for key in RUNNING_LISTS):
        new["spec"] = asked
        return
    for key in RUNNING_LISTS:
        for wanted, container in zip(asked.get(key) or (), spec.get(key) or (), strict=True):
            for part in ("name", "resources", "resizePolicy"):
                _copy(part, wanted, container)


def _reordering_errors(spec: Object, was: Object) -> Errors:
    for key in reversed(RUNNING_LISTS):
        now, before = ([each["name"] for each in holder.get(key) or ()] for holder in (spec, was))
        why = "containers may not be added, removed, renamed or reordered on resize"
        if len(now) != len(before):
            yield FieldError.forbidden(f"spec.{key}", why)
            continue
        for index in (index for index, name in enumerate(now) if name != before[index]):
            yield FieldError.forbidden(f"spec.{key}[{index}].name", why)


def _size_errors(key: str, index: int, container: Object, was: Object) -> Errors:
    sizes, old_sizes = container["resources"], was["resources"]
    if key == "initContainers" and not is_sidecar(container):
        if differences(container, was):
            yield FieldError.forbidden(
                "spec", "only a sidecar among init containers can be resized"
            )
        return
    for side in ("requests", "limits"):
        if not old_sizes.get(side, {}).keys() <= sizes.get(side, {}).keys():
            path = f"spec.{key}[{index}].resources.{side}"
            yield FieldError.forbidden(path, f"resource {side} cannot be removed")

    def fixed(holder: Object) -> Object:
        return {
            side: {
                name: amount
                for name, amount in holder.get(side, {}).items()
                if name not in resources.COMPUTE
            }
            for side in ("requests", "limits")
        } | {"claims": holder.get("claims")}

    if differences(fixed(sizes), fixed(old_sizes)):
        yield FieldError.forbidden("spec", "only cpu and memory resources are mutable")


def _resize_refusal(pod: Object) -> str:
    statuses = pod["status"].get("containerStatuses", ())
    running = next((each for each in statuses if "running" in each["state"]), None)
    if _is_static(pod):
        return "static pods cannot be resized"
    if dig(pod, "spec", "os", "name") == "windows":
        return "windows pods cannot be resized"
    if resources.has_pod_level(pod["spec"]):
        return "pods with pod-level resources cannot be resized"
    if running is not None and "resources" not in running:
        return "Pod running on node without support for resize"
    return ""


def _size_changes(new: Object, old: Object) -> Errors:
    spec, was = new["spec"], old["spec"]
    if why := _resize_refusal(old):
        yield FieldError.forbidden("spec" if "node" in why else _WHOLE, why)
        return
    if (qos := old["status"].get("qosClass")) not in (None, resources.qos_class(spec)):
        why = "Pod QOS Class may not change as a result of resizing"
        yield FieldError.invalid("spec", qos, why)
    if errors := list(_reordering_errors(spec, was)):
        yield from errors
        return
    for key in RUNNING_LISTS:
        for index, pair in enumerate(zip(spec.get(key) or (), was.get(key) or (), strict=True)):
            yield from _size_errors(key, index, *pair)


def resize(valid_pod: Rule) -> Update:
    return Update(
        _take_sizes,
        updating(None, ratcheted(valid_pod), _size_changes),
        reset_fields=(),
    )
