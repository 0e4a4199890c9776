"""A schema's CEL rules must compile, and be cheap enough on the largest object that it allows."""

from collections.abc import Iterator

from kubestage import cel
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.crds.objects.rules import REASONS, Rule
from kubestage_registry.crds.structure import LIST_TYPE, RULES, children, follow

Errors = Iterator[FieldError]

_RULE_LIMIT = 10_000_000
_SCHEMA_LIMIT = 100_000_000
_LARGEST_REQUEST = 3 << 20
_COSTLIEST_SHOWN = 4
_ADVICE = "try simpler rules, or add maxItems, maxProperties and maxLength to the schema"


class RuleCheck:
    """Rules are not compiled above a fault, where types cannot be trusted.

    `faults` are the paths of those found so far, or None if the whole schema is unsound.
    """

    def __init__(self, faults: list[str] | None) -> None:
        self._faults = faults
        self._costs: dict[str, int] = {}

    def errors(self, schema: Object, path: str) -> Errors:
        yield from self._node_errors(cel.resource(schema), path, 1, "")
        if (total := sum(self._costs.values())) <= _SCHEMA_LIMIT:
            return
        for field in sorted(self._costs, key=lambda field: -self._costs[field])[:_COSTLIEST_SHOWN]:
            if self._costs[field] >= _SCHEMA_LIMIT // 100:
                yield FieldError.forbidden(field, "contributed to the schema's estimated rule cost")
        yield FieldError.forbidden(path, _over_budget("total rule", total, _SCHEMA_LIMIT))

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
        if faults or not rules or self._faults is None:
            return
        if any(fault.startswith(f"{path}.") for fault in self._faults):
            return
        if not cel.has_type(schema):
            why = "rules need a schema that gives the value a type"
            yield FieldError.invalid(f"{path}.{RULES}", schema[RULES], why)
            return
        if count is None:
            count = _LARGEST_REQUEST // (cel.min_serialized_size(schema) + 1)
        for field, source in rules:
            yield from self._compile_errors(Rule(source, schema), field, count, unpaired)

    def _compile_errors(self, rule: Rule, path: str, count: int, unpaired: str) -> Errors:
        part, is_transition = "rule", False
        try:
            is_transition = rule.program.uses("oldSelf")
            yield from self._cost_errors(f"{path}.rule", rule.program.estimated_cost() * count)
            part = "messageExpression"
            if message := rule.message_program:
                yield from self._cost_errors(f"{path}.{part}", message.estimated_cost())
        except cel.CompileError as error:
            yield FieldError.invalid(f"{path}.{part}", rule.source[part], str(error))
        if is_transition and unpaired:
            why = f"oldSelf cannot be used inside {unpaired}, a list whose items have no keys"
            yield FieldError.invalid(f"{path}.rule", rule.source["rule"], why)
        elif not is_transition and "optionalOldSelf" in rule.source:
            why = "may not be set if oldSelf is not used in rule"
            yield FieldError.invalid(f"{path}.optionalOldSelf", rule.optional_old, why)

    def _cost_errors(self, field: str, cost: int) -> Errors:
        self._costs[field] = cost
        if cost > _RULE_LIMIT:
            yield FieldError.forbidden(field, _over_budget("rule", cost, _RULE_LIMIT))


def _over_budget(what: str, cost: int, limit: int) -> str:
    factor = "more than 100" if cost > 100 * limit else f"{cost / limit:.2f}"
    return f"estimated {what} cost exceeds budget by factor of {factor}x ({_ADVICE})"


def _has_line_break(text: str) -> bool:
    return "\n" in text.strip() or "\r" in text.strip()


def _form_errors(rule: Object, schema: Object, path: str) -> Errors:
    message, expression = rule.get("message", ""), rule.get("messageExpression", "")
    if not rule["rule"].strip():
        yield FieldError.required(f"{path}.rule", "rule is not specified")
    elif message.isspace() or _has_line_break(message):
        yield FieldError.invalid(f"{path}.message", message, "must be one line, and not blank")
    elif _has_line_break(rule["rule"]) and not message:
        yield FieldError.required(f"{path}.message", "must be given if the rule has line breaks")
    if expression.isspace():
        yield FieldError.required(f"{path}.messageExpression", "must not be blank if specified")
    if rule.get("reason", "FieldValueInvalid") not in REASONS:
        yield FieldError.not_supported(f"{path}.reason", rule["reason"], REASONS)
    try:
        follow(schema, rule.get("fieldPath", ""), brackets=True)
    except ValueError as error:
        yield FieldError.invalid(f"{path}.fieldPath", rule["fieldPath"], str(error))
