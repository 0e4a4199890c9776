"""ReplicaSet, and the ReplicationController that it replaced."""

from dataclasses import replace

from kubestage.api.objects import Object, dig
from kubestage.api.selectors import format_label_selector
from kubestage_registry.kinds.apps import common
from kubestage_registry.kinds.apps.common import TEMPLATE
from kubestage_registry.kinds.pods.defaults import template_defaults
from kubestage_registry.kinds.pods.templates import if_changed, spec_of
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    fields,
    immutable,
    non_negative,
    ratcheted,
    required,
    updating,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, Cell, labels_text
from kubestage_registry.strategy import (
    Column,
    Create,
    Delete,
    Scale,
    Strategy,
    Table,
    Update,
    Write,
    keep_spec,
)

_defaults = defaults(spec=defaults(replicas=1, template=template_defaults))
_status = common.counts(
    *("replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas"),
    at_most={
        "fullyLabeledReplicas": ("replicas",),
        "readyReplicas": ("replicas",),
        "availableReplicas": ("replicas", "readyReplicas"),
    },
)


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    common.GATED_STATUS.on_update(new, old, write)


def _table(selector: tuple[Column, Cell]) -> Table:
    return Table.of(
        NAME,
        common.count_column("Desired", "Pods that it should have.", "spec.replicas"),
        common.count_column("Current", "Pods that it has.", "status.replicas"),
        common.count_column("Ready", "Pods that are ready.", "status.readyReplicas"),
        AGE,
        *TEMPLATE.columns(),
        selector,
    )


def _strategy(spec: Rule, *frozen: str, rechecks_prefix: bool) -> Strategy:
    rule = fields(spec=fields(spec, replicas=non_negative, minReadySeconds=non_negative))
    return kind(
        defaults=_defaults,
        rechecks_prefix=rechecks_prefix,
        generation=spec_of,
        create=Create(TEMPLATE.drop_gated, rule, common.creation_warnings),
        update=Update(
            TEMPLATE.drop_newly_gated,
            updating(None, ratcheted(rule), immutable(*frozen)),
            if_changed(spec_of, TEMPLATE.warnings),
        ),
        subresources={"status": Update(_prepare_status, _status)},
        table=_table(common.SELECTOR),
    )


def replica_set(template: Rule) -> Strategy:
    spec = common.selects(all_of(template, common.runs_for_ever))
    return _strategy(spec, "spec.selector", rechecks_prefix=False)


def _labels_from_template(controller: Object) -> None:
    if labels := dig(controller, "spec", "template", "metadata", "labels"):
        for holder, key in ((controller["spec"], "selector"), (controller["metadata"], "labels")):
            holder[key] = holder.get(key) or dict(labels)


def _matches_template(spec: Object) -> Errors:
    if "template" in spec:
        selector = {"matchLabels": spec.get("selector")}
        yield from common.template_mismatch(spec | {"selector": selector})


def replication_controller(template: Rule) -> Strategy:
    spec = fields(
        _matches_template, selector=required(), template=required(template, common.runs_for_ever)
    )
    usual = _strategy(spec, rechecks_prefix=True)
    return replace(
        usual,
        update=replace(usual.update, warn=lambda new, old: ()),
        defaults=defaults(_defaults, _labels_from_template),
        delete=Delete(orphans_by_default=True),
        fields={"status.replicas": lambda obj: str(obj["status"].get("replicas", 0))},
        scale=Scale(
            selector=lambda obj: format_label_selector({"matchLabels": obj["spec"].get("selector")})
        ),
        table=_table((common.SELECTOR[0], lambda obj: labels_text(obj["spec"].get("selector")))),
    )
