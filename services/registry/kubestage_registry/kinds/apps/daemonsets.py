"""DaemonSet."""

import re

from kubestage.api.errors import bad_request
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.apps import common
from kubestage_registry.kinds.apps.common import TEMPLATE, count_column
from kubestage_registry.kinds.pods.defaults import template_defaults
from kubestage_registry.kinds.pods.templates import if_changed, spec_of
from kubestage_registry.rules import (
    Errors,
    Rule,
    by,
    fields,
    immutable,
    is_empty_selector,
    label_selector,
    non_negative,
    number_in,
    one_of,
    ratcheted,
    under,
    updating,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.resources import differences
from kubestage_registry.rules.tables import AGE, NAME, column, labels_text
from kubestage_registry.strategy import Create, Strategy, Table, Update, Write, keep_spec

# It counts changes to the template. The controller labels pods with it.
_GENERATION = "deprecated.daemonset.template.generation"


def _template_generation(daemon_set: Object) -> int:
    text = dig(daemon_set, "metadata", "annotations", _GENERATION)
    if text is not None and not re.fullmatch("[-+]?[0-9]{1,18}", text):
        raise bad_request(f"the annotation {_GENERATION} must be a whole number")
    return int(text or 0)


def _set_template_generation(daemon_set: Object, generation: int) -> None:
    daemon_set["metadata"].setdefault("annotations", {})[_GENERATION] = str(generation)


def _update_defaults(strategy: Object) -> None:
    if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
        strategy["rollingUpdate"] = {"maxUnavailable": 1, "maxSurge": 0} | strategy.get(
            "rollingUpdate", {}
        )
    elif "rollingUpdate" in strategy:
        strategy["rollingUpdate"] = {"maxUnavailable": 0, "maxSurge": 0} | strategy["rollingUpdate"]


_defaults = defaults(
    lambda obj: _set_template_generation(obj, _template_generation(obj)),
    spec=defaults(
        revisionHistoryLimit=10, updateStrategy=_update_defaults, template=template_defaults
    ),
)


def _prepare_create(daemon_set: Object, write: Write) -> None:
    TEMPLATE.drop_gated(daemon_set, write)
    _set_template_generation(daemon_set, max(1, _template_generation(daemon_set)))


def _prepare_update(new: Object, old: Object, write: Write) -> None:
    TEMPLATE.drop_newly_gated(new, old, write)
    changed = bool(differences(TEMPLATE.of(new), TEMPLATE.of(old)))
    _set_template_generation(new, _template_generation(old) + changed)


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    _set_template_generation(new, _template_generation(old))


def _one_way_to_roll(rolling: Object) -> Errors:
    unavailable, surge = number_in(rolling["maxUnavailable"]), number_in(rolling["maxSurge"])
    if unavailable and surge:
        why = "may not be set when maxUnavailable is non-zero"
        yield FieldError.invalid("maxSurge", rolling["maxSurge"], why)
    elif not unavailable and not surge:
        yield FieldError.required("maxUnavailable", "cannot be 0 when maxSurge is 0")


_update_strategy = by(
    "type",
    {
        "RollingUpdate": fields(
            rollingUpdate=fields(
                _one_way_to_roll, maxUnavailable=common.share, maxSurge=common.share
            )
        )
    },
    lambda strategy: one_of("RollingUpdate", "OnDelete")(strategy["type"]),
)


def _selector_errors(spec: Object) -> Errors:
    selector = spec.get("selector")
    if errors := under("selector", label_selector(selector or {})):
        yield from errors
    elif selector is not None and is_empty_selector(selector):
        yield FieldError.invalid("selector", selector, "an empty selector would match every pod")
    else:
        yield from common.template_mismatch(spec)


_status = common.counts(
    *("currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady"),
    *("updatedNumberScheduled", "numberAvailable", "numberUnavailable"),
)


def strategy(template: Rule) -> Strategy:
    rule = fields(
        spec=fields(
            _selector_errors,
            template=fields(template, common.runs_for_ever),
            updateStrategy=_update_strategy,
            minReadySeconds=non_negative,
            revisionHistoryLimit=non_negative,
        )
    )
    return kind(
        defaults=_defaults,
        rechecks_prefix=False,
        generation=spec_of,
        create=Create(_prepare_create, rule, TEMPLATE.warnings),
        update=Update(
            _prepare_update,
            updating(None, ratcheted(rule), immutable("spec.selector")),
            if_changed(spec_of, TEMPLATE.warnings),
        ),
        subresources={"status": Update(_prepare_status, _status)},
        table=Table.of(
            NAME,
            count_column("Desired", "Nodes that should run it.", "status.desiredNumberScheduled"),
            count_column("Current", "Those that do.", "status.currentNumberScheduled"),
            count_column("Ready", "Those where it is ready.", "status.numberReady"),
            count_column("Up-to-date", "Those with its template.", "status.updatedNumberScheduled"),
            count_column("Available", "Those where it has stayed ready.", "status.numberAvailable"),
            column(
                "Node Selector",
                "The labels that a node needs to run it.",
                lambda obj: labels_text(dig(TEMPLATE.of(obj), "spec", "nodeSelector")),
            ),
            AGE,
            *TEMPLATE.columns(),
            common.SELECTOR,
        ),
    )
