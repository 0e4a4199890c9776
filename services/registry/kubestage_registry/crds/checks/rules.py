"""A schema's CEL rules must compile, and be cheap enough on the largest object that it allows."""

from collections.abc import Container, Iterator

from kubestage import cel
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object
from kubestage_registry.crds.checks.structural import unsupported_keyword
from kubestage_registry.crds.objects.rules import REASONS, Rule
from kubestage_registry.crds.structure import LIST_TYPE, RULES, children, follow

Errors = Iterator[FieldError]

_RULE_LIMIT = 10_000_000
_SCHEMA_LIMIT = 100_000_000
_LARGEST_REQUEST = 3 << 20
_COSTLIEST_SHOWN = 4
_ADVICE = (
    "try simplifying the rule, or adding maxItems, maxProperties, and maxLength "
    "where arrays, maps, and strings are declared"
)
_NOT_BLANK = "must be non-empty if specified"
_ONE_LINE = "must not contain line breaks"
_WHOLE = "for entire OpenAPIv3 schema"


class RuleCheck:
    """Rules are not compiled above a fault, where types cannot be trusted.

    `faults` are the paths of those found so far, or None if the whole schema is unsound.
    `stored` are the expressions that the definition already has.
    """

    def __init__(self, faults: list[str] | None, stored: Container[str] = ()) -> None:
        self._stored = stored
        self._faults = faults
        self._costs: dict[str, int] = {}

    def errors(self, schema: Object, path: str) -> Errors:
        yield from self._node_errors(cel.resource(schema), path, 1, "")
        if (total := sum(self._costs.values())) <= _SCHEMA_LIMIT:
            return
        for field in sorted(self._costs, key=lambda field: -self._costs[field])[:_COSTLIEST_SHOWN]:
            if self._costs[field] >= _SCHEMA_LIMIT // 100:
                yield FieldError.forbidden(
                    field, f"contributed to estimated rule cost total exceeding cost limit {_WHOLE}"
                )
        what = f"{RULES} estimated rule cost total {_WHOLE}"
        yield FieldError.forbidden(path, _over_budget(what, total, _SCHEMA_LIMIT))

    def _node_errors(self, schema: Object, path: str, count: int | None, unpaired: str) -> Errors:
        """`count` is how many such values an object can hold, if the schema bounds that.

        `unpaired` names the list above this node, if any, whose items have no old value.
        """
        for step, part in children(schema):
            bound = {"items": "maxItems", "additionalProperties": "maxProperties"}.get(step)
            factor = schema.get(bound) if bound else 1
            inner = None if count is None or factor is None else count * max(factor, 0)
            loses_track = step == "items" and schema.get(LIST_TYPE) != "map"
            within = unpaired or (path if loses_track else "")
            yield from self._node_errors(part, f"{path}.{step}", inner, within)
        rules = [(f"{path}.{RULES}[{i}]", rule) for i, rule in enumerate(schema.get(RULES, ()))]
        faults = [error for field, rule in rules for error in _form_errors(rule, schema, field)]
        yield from faults
        if self._faults is not None:
            self._faults += [fault.path for fault in faults]
        if not rules or self._faults is None:
            return
        if any(fault.startswith(f"{path}.") for fault in self._faults):
            return
        if not cel.has_type(schema):
            why = f"internal error: failed to construct type information for {RULES} rules: "
            why += "unable to convert structural schema to CEL declarations"
            yield FieldError(Problem.INTERNAL, f"{path}.{RULES}", why)
            return
        if count is None:
            count = _LARGEST_REQUEST // (cel.min_serialized_size(schema) + 1)
        for field, source in rules:
            yield from self._compile_errors(
                Rule(source, schema, self._stored), field, count, unpaired
            )

    def _compile_errors(self, rule: Rule, path: str, count: int, unpaired: str) -> Errors:
        part, is_transition = "rule", False
        try:
            is_transition = rule.program.uses("oldSelf")
            yield from self._cost_errors(f"{path}.rule", rule.program.estimated_cost() * count)
            part = "messageExpression"
            if message := rule.message_program:
                yield from self._cost_errors(f"{path}.{part}", message.estimated_cost())
        except cel.CompileError as error:
            yield FieldError.invalid(f"{path}.{part}", _as_shown(rule.source), str(error))
        if is_transition and unpaired:
            why = "oldSelf cannot be used on the uncorrelatable portion of the schema "
            why += f"within {unpaired}"
            yield FieldError.invalid(f"{path}.rule", rule.source["rule"], why)
        elif not is_transition and "optionalOldSelf" in rule.source:
            why = "may not be set if oldSelf is not used in rule"
            yield FieldError.invalid(f"{path}.optionalOldSelf", rule.optional_old, why)

    def _cost_errors(self, field: str, cost: int) -> Errors:
        self._costs[field] = min(cost, 2**64 - 1)
        if cost > _RULE_LIMIT:
            what = f"estimated {field.rpartition('.')[2]} cost"
            yield FieldError.forbidden(field, _over_budget(what, cost, _RULE_LIMIT))


def _over_budget(what: str, cost: int, limit: int) -> str:
    times = cost / limit
    factor = "more than 100" if times > 100 else f"{times:f}" if times < 1.5 else f"{times:.1f}"
    return f"{what} exceeds budget by factor of {factor}x ({_ADVICE})"


def _as_shown(rule: Object) -> Object:
    unset = {"messageExpression": "", "reason": None, "fieldPath": "", "optionalOldSelf": None}
    fields = {"rule": "", "message": ""} | unset
    return {name[0].upper() + name[1:]: rule.get(name, empty) for name, empty in fields.items()}


def _has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def _form_errors(rule: Object, schema: Object, path: str) -> Errors:
    message, place = rule.get("message", ""), rule.get("fieldPath", "")
    if not rule["rule"].strip():
        yield FieldError.required(f"{path}.rule", "rule is not specified")
    elif message.isspace():
        yield FieldError.invalid(f"{path}.message", message, _NOT_BLANK)
    elif _has_line_break(message.strip()):
        yield FieldError.invalid(f"{path}.message", message, _ONE_LINE)
    elif _has_line_break(rule["rule"].strip()) and not message:
        why = "message must be specified if rule contains line breaks"
        yield FieldError.required(f"{path}.message", why)
    if rule.get("messageExpression", "").isspace():
        yield FieldError.required(f"{path}.messageExpression", f"messageExpression {_NOT_BLANK}")
    if rule.get("reason", "FieldValueInvalid") not in REASONS:
        yield FieldError.not_supported(f"{path}.reason", rule["reason"], REASONS)
    for is_wrong, why in ((place.isspace(), _NOT_BLANK), (_has_line_break(place), _ONE_LINE)):
        if is_wrong:
            yield FieldError.invalid(f"{path}.fieldPath", place, why)
    try:
        follow(schema, place, brackets=True)
    except ValueError:
        if not unsupported_keyword(schema):
            yield FieldError.invalid(f"{path}.fieldPath", place, "must be a valid path")
