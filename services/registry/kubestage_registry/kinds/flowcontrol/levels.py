"""PriorityLevelConfigurations."""

import math

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.kinds.flowcontrol.builtin import LEVELS
from kubestage_registry.kinds.flowcontrol.shared import STATUS_UPDATE, fixed
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind, spec_of
from kubestage_registry.rules.tables import AGE, NAME, NONE, Cell, column, value_at
from kubestage_registry.strategy import Column, Table

_HASH_BITS = 60
_QUEUING_DEFAULTS = {"queues": 64, "handSize": 8, "queueLengthLimit": 50}


def _hand_errors(queuing: Object) -> r.Errors:
    queues, hand = queuing["queues"], queuing["handSize"]
    if hand <= 0:
        yield FieldError.invalid("handSize", hand, "must be positive")
    elif hand > queues:
        yield FieldError.invalid("handSize", hand, f"should not be greater than queues ({queues})")
    elif math.ceil(math.log2(queues) * hand) > _HASH_BITS:
        why = f"dealing a hand from {queues} queues would need more than {_HASH_BITS} bits of hash"
        yield FieldError.invalid("handSize", hand, why)


_QUEUING = r.fields(_hand_errors, queueLengthLimit=r.positive, queues=r.between(1, 10_000_000))
_RESPONSE = r.by(
    "type",
    {
        "Reject": r.fields(queuing=r.forbidden("must be unset if the type is not Queue")),
        "Queue": r.fields(queuing=r.required(_QUEUING, empty=(None,))),
    },
    r.fields(type=r.always("", r.one_of("Queue", "Reject"))),
)
_SHARES = r.fields(nominalConcurrencyShares=r.non_negative, lendablePercent=r.between(0, 100))
_LIMITED = r.fields(
    _SHARES, borrowingLimitPercent=r.non_negative, limitResponse=r.always({}, _RESPONSE)
)
_SPEC = r.by(
    "type",
    {
        "Exempt": r.fields(
            limited=r.forbidden("must be unset if the type is not Limited"), exempt=_SHARES
        ),
        "Limited": r.fields(
            exempt=r.forbidden("must be unset if the type is Limited"),
            limited=r.required(_LIMITED, empty=(None,)),
        ),
    },
    r.fields(type=r.always("", r.one_of("Exempt", "Limited"))),
)


def _only_one_exempt(level: Object) -> r.Errors:
    kind_of_level = (level.get("spec") or {}).get("type", "")
    if (level["metadata"].get("name") == "exempt") != (kind_of_level == "Exempt"):
        why = "must be 'Exempt' if and only if the name is 'exempt'"
        yield FieldError.invalid("spec.type", kind_of_level, why)


def _fill_queuing(queuing: Object) -> None:
    for key, value in _QUEUING_DEFAULTS.items():
        queuing[key] = queuing.get(key) or value


def _limit(name: str, description: str, path: str) -> tuple[Column, Cell]:
    return column(name, description, value_at(f"spec.limited.{path}", NONE))


PRIORITY_LEVEL = kind(
    r.fields(
        _only_one_exempt,
        fixed(LEVELS, lambda spec: (spec.get("type"), spec.get("limited"))),
        spec=r.always({}, _SPEC),
    ),
    subresources={"status": STATUS_UPDATE},
    generation=spec_of,
    defaults=defaults(
        spec=defaults(
            exempt=defaults(nominalConcurrencyShares=0, lendablePercent=0),
            limited=defaults(
                nominalConcurrencyShares=30,
                lendablePercent=0,
                limitResponse=defaults(queuing=_fill_queuing),
            ),
        )
    ),
    table=Table.of(
        NAME,
        column("Type", "Whether its requests are limited.", "spec.type"),
        _limit("NominalConcurrencyShares", "Its share of the seats.", "nominalConcurrencyShares"),
        _limit("Queues", "How many queues it has.", "limitResponse.queuing.queues"),
        _limit("HandSize", "How many of them one flow may use.", "limitResponse.queuing.handSize"),
        _limit(
            "QueueLengthLimit",
            "How many may wait in each.",
            "limitResponse.queuing.queueLengthLimit",
        ),
        AGE,
    ),
)
