"""Deployment."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.kinds.apps import common
from kubestage_registry.kinds.apps.common import TEMPLATE
from kubestage_registry.kinds.pods.defaults import template_defaults
from kubestage_registry.kinds.pods.templates import if_changed, spec_of
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    by,
    count_or_percent,
    fields,
    forbidden,
    immutable,
    non_negative,
    number_in,
    one_of,
    ratcheted,
    updating,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, column, value_at
from kubestage_registry.strategy import Create, Strategy, Table, Update, Write, keep_spec

_rolling_defaults = defaults(
    defaults(rollingUpdate={}), rollingUpdate=defaults(maxUnavailable="25%", maxSurge="25%")
)


def _strategy_defaults(strategy: Object) -> None:
    if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
        _rolling_defaults(strategy)


_defaults = defaults(
    spec=defaults(
        replicas=1,
        revisionHistoryLimit=10,
        progressDeadlineSeconds=600,
        strategy=_strategy_defaults,
        template=template_defaults,
    )
)


def _can_progress(rolling: Object) -> Errors:
    if not number_in(rolling["maxUnavailable"]) and not number_in(rolling["maxSurge"]):
        why = "may not be 0 when `maxSurge` is 0"
        yield FieldError.invalid("maxUnavailable", rolling["maxUnavailable"], why)


def _deadline_is_reachable(spec: Object) -> Errors:
    if (deadline := spec["progressDeadlineSeconds"]) <= spec.get("minReadySeconds", 0):
        why = "must be greater than minReadySeconds"
        yield FieldError.invalid("progressDeadlineSeconds", deadline, why)


_strategy = by(
    "type",
    {
        "Recreate": fields(
            rollingUpdate=forbidden("may not be specified when strategy `type` is 'Recreate'")
        ),
        "RollingUpdate": fields(
            rollingUpdate=fields(
                _can_progress, maxUnavailable=common.share, maxSurge=count_or_percent
            )
        ),
    },
    lambda strategy: one_of("Recreate", "RollingUpdate")(strategy["type"]),
)
_status = common.counts(
    *("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"),
    at_most={
        "updatedReplicas": ("replicas",),
        "readyReplicas": ("replicas",),
        "availableReplicas": ("replicas", "readyReplicas"),
    },
)


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    new["metadata"]["labels"] = old["metadata"].get("labels", {})
    common.GATED_STATUS.on_update(new, old, write)


def _intent(deployment: Object) -> object:
    """Annotations count, because the controller copies them to its ReplicaSets."""
    return spec_of(deployment), deployment["metadata"].get("annotations", {})


def strategy(template: Rule) -> Strategy:
    rule = fields(
        spec=fields(
            common.selects(all_of(template, common.runs_for_ever)),
            _deadline_is_reachable,
            replicas=non_negative,
            strategy=_strategy,
            minReadySeconds=non_negative,
            revisionHistoryLimit=non_negative,
            progressDeadlineSeconds=non_negative,
        )
    )
    return kind(
        defaults=_defaults,
        rechecks_prefix=False,
        generation=_intent,
        create=Create(TEMPLATE.drop_gated, rule, common.creation_warnings),
        update=Update(
            TEMPLATE.drop_newly_gated,
            updating(None, ratcheted(rule), immutable("spec.selector")),
            if_changed(_intent, TEMPLATE.warnings),
        ),
        subresources={
            "status": Update(
                _prepare_status, _status, reset_fields=(("spec",), ("metadata", "labels"))
            )
        },
        table=Table.of(
            NAME,
            column("Ready", "Pods that are ready, of those desired.", common.ready_of_desired),
            column(
                "Up-to-date", "Pods of the current template.", value_at("status.updatedReplicas", 0)
            ),
            column(
                "Available", "Pods that have stayed ready.", value_at("status.availableReplicas", 0)
            ),
            AGE,
            *TEMPLATE.columns(),
            common.SELECTOR,
        ),
    )
