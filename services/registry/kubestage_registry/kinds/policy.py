"""PodDisruptionBudget. Evictions, which spend budgets, are a subresource of pods."""

from kubestage.api import names
from kubestage_registry.api import Api
from kubestage_registry.kinds.apps.common import share
from kubestage_registry.rules import (
    conditions,
    fields,
    label_selector,
    must,
    non_negative,
    one_of,
    ratcheted,
    updating,
)
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, Cell, column
from kubestage_registry.strategy import Create, Table, Update, keep_spec

_rule = fields(
    spec=fields(
        must(
            lambda spec: not ("minAvailable" in spec and "maxUnavailable" in spec),
            "minAvailable and maxUnavailable cannot be both set",
        ),
        minAvailable=share,
        maxUnavailable=share,
        selector=label_selector,
        unhealthyPodEvictionPolicy=one_of("AlwaysAllow", "IfHealthyBudget"),
    )
)
_COUNTS = ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods")
_status = fields(status=fields(conditions=conditions, **dict.fromkeys(_COUNTS, non_negative)))


def _bound(key: str) -> Cell:
    return lambda budget: str(budget["spec"].get(key, "N/A"))


STRATEGY = kind(
    name=names.path_segment,
    generation=lambda budget: budget["spec"],
    unconditional_update=False,
    prefixed_finalizers=False,
    rechecks_prefix=False,
    create=Create(validate=_rule),
    update=Update(validate=ratcheted(_rule)),
    subresources={"status": Update(keep_spec, updating(_status))},
    table=Table.of(
        NAME,
        column("Min Available", "Pods that must stay up.", _bound("minAvailable")),
        column("Max Unavailable", "Pods that may be down.", _bound("maxUnavailable")),
        column(
            "Allowed Disruptions",
            "Pods that it can spare now.",
            "status.disruptionsAllowed",
            type="integer",
        ),
        AGE,
    ),
)


def install(api: Api) -> None:
    api.define("policy", "poddisruptionbudgets", STRATEGY)
