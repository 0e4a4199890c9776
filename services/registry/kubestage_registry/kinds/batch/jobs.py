"""Job."""

from collections.abc import Iterator

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, clone, dig
from kubestage.api.selectors import from_label_selector
from kubestage_registry.kinds.apps.common import SELECTOR, TEMPLATE, template_mismatch
from kubestage_registry.kinds.batch.spec import is_indexed, spec_defaults, spec_rule, spec_warnings
from kubestage_registry.kinds.batch.status import STATUS
from kubestage_registry.kinds.pods.parts import holds
from kubestage_registry.kinds.pods.templates import if_changed, name_warnings, spec_of
from kubestage_registry.rules import (
    Errors,
    Rule,
    fields,
    gatedfields,
    immutable,
    label_selector,
    ratcheted,
    under,
    updating,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.resources import differences
from kubestage_registry.rules.tables import AGE, NAME, column, epoch, human_duration, since
from kubestage_registry.strategy import Create, Delete, Strategy, Table, Update, Write

_UID_LABEL = "batch.kubernetes.io/controller-uid"
_FROZEN = (
    *("selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy"),
    "successPolicy",
)


def _dependent_defaults(job: Object) -> None:
    spec = job["spec"]
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
    spec.setdefault("backoffLimit", 2**31 - 1 if "backoffLimitPerIndex" in spec else 6)
    judged = "podFailurePolicy" in spec
    spec.setdefault("podReplacementPolicy", "Failed" if judged else "TerminatingOrFailed")
    if not job["metadata"].get("labels") and (
        labels := dig(spec, "template", "metadata", "labels")
    ):
        # The same map, so that a new job also gets the labels that are generated for its pods.
        job["metadata"]["labels"] = labels


_defaults = defaults(
    _dependent_defaults,
    spec=defaults(
        spec_defaults,
        parallelism=1,
        completionMode="NonIndexed",
        suspend=False,
        manualSelector=False,
    ),
)


def _generated_labels(job: Object) -> dict[str, str]:
    name, uid = job["metadata"].get("name", ""), job["metadata"].get("uid", "")
    return {
        "job-name": name,
        "batch.kubernetes.io/job-name": name,
        "controller-uid": uid,
        _UID_LABEL: uid,
    }


def _prepare_create(job: Object, write: Write) -> None:
    spec = job["spec"]
    TEMPLATE.drop_gated(job, write)
    gatedfields.JOB.on_create(job, write)
    if not spec["manualSelector"]:
        generated = _generated_labels(job)
        labels = spec["template"]["metadata"].setdefault("labels", {})
        labels |= generated | labels
        job["metadata"].setdefault("labels", labels)
        spec["selector"] = spec.get("selector") or {}
        spec["selector"].setdefault("matchLabels", {}).setdefault(_UID_LABEL, generated[_UID_LABEL])


def _selector_errors(job: Object) -> Errors:
    spec = job["spec"]
    selector = spec.get("selector")
    errors = under("spec.selector", label_selector(selector or {}))
    yield from errors or under("spec", template_mismatch(spec))
    if selector is None:
        yield FieldError.required("spec.selector")
    elif not spec["manualSelector"]:
        generated, labels = (
            _generated_labels(job),
            dig(spec, "template", "metadata", "labels") or {},
        )
        for key, value in generated.items():
            path = f"spec.template.metadata.labels[{key}]"
            if key not in labels:
                yield FieldError.required(path, f"must be '{value}'")
            elif labels[key] != value:
                yield FieldError.invalid(path, labels[key], f"must be '{value}'")
        if not errors and not from_label_selector(selector).matches(generated):
            yield FieldError.invalid("spec.selector", selector, "`selector` not auto-generated")


def _hostname_errors(job: Object) -> Errors:
    name, completions = job["metadata"].get("name", ""), job["spec"].get("completions", 0)
    if is_indexed(job["spec"]) and completions > 0 and names.dns_label(f"{name}-{completions - 1}"):
        why = f"with an index added, as in {name}-{completions - 1}, it must be a DNS label"
        yield FieldError.invalid("metadata.name", name, why)


def _without_placement(template: Object) -> Object:
    rest = clone(template)
    for key in ("labels", "annotations"):
        rest["metadata"].pop(key, None)
    for key in ("nodeSelector", "tolerations", "schedulingGates"):
        rest["spec"].pop(key, None)
    rest["spec"].setdefault("affinity", {}).pop("nodeAffinity", None)
    return rest


def _change_errors(new: Object, old: Object) -> Errors:
    spec, was = new["spec"], old["spec"]
    templates = [spec["template"], was["template"]]
    if was["suspend"] and not old["status"].get("startTime"):
        templates = [_without_placement(template) for template in templates]
    if differences(*templates):
        yield FieldError.immutable("spec.template", spec["template"])
    if (completions := spec.get("completions")) != was.get("completions"):
        if not is_indexed(spec):
            yield FieldError.immutable("spec.completions", completions)
        elif completions not in (None, spec["parallelism"]):
            why = "can only be modified in tandem with spec.parallelism"
            yield FieldError.invalid("spec.completions", completions, why)


def _warnings(job: Object) -> Iterator[str]:
    return spec_warnings("spec", job["spec"])


def _orphan_warning(options: Object) -> Iterator[str]:
    if "propagationPolicy" not in options and "orphanDependents" not in options:
        yield "a deleted Job leaves its pods behind; propagationPolicy=Background removes them"


def _state(job: Object) -> str:
    for outcome in ("Complete", "Failed"):
        if holds(job, outcome):
            return outcome
    if "deletionTimestamp" in job["metadata"]:
        return "Terminating"
    stages = ("Suspended", "FailureTarget", "SuccessCriteriaMet")
    return next((stage for stage in stages if holds(job, stage)), "Running")


def _completions(job: Object) -> str:
    spec, done = job["spec"], job["status"].get("succeeded", 0)
    if "completions" not in spec and spec["parallelism"] > 1:
        return f"{done}/1 of {spec['parallelism']}"
    return f"{done}/{spec.get('completions', 1)}"


def _duration(job: Object) -> str:
    start, end = job["status"].get("startTime"), job["status"].get("completionTime")
    if not start:
        return ""
    return human_duration(epoch(end) - epoch(start)) if end else since(start)


def strategy(template: Rule) -> Strategy:
    rule = fields(_selector_errors, _hostname_errors, spec=spec_rule(template))
    frozen = immutable(*(f"spec.{key}" for key in _FROZEN))
    return kind(
        defaults=_defaults,
        generation=spec_of,
        create=Create(_prepare_create, rule, lambda job: [*name_warnings(job), *_warnings(job)]),
        update=Update(
            TEMPLATE.drop_newly_gated,
            updating(None, ratcheted(rule), frozen, _change_errors),
            if_changed(spec_of, _warnings),
        ),
        delete=Delete(orphans_by_default=True, warn=_orphan_warning),
        subresources={"status": STATUS},
        fields={"status.successful": lambda job: str(job["status"].get("succeeded", 0))},
        table=Table.of(
            NAME,
            column("Status", "How far it has come.", _state),
            column("Completions", "Pods that succeeded, of those needed.", _completions),
            column("Duration", "How long it ran, or has been running.", _duration),
            AGE,
            *TEMPLATE.columns(),
            SELECTOR,
        ),
    )
