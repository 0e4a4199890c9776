"""ValidatingAdmissionPolicy and MutatingAdmissionPolicy."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from kubestage.api.fielderrors import FieldError, cut
from kubestage.api.names import LONGEST_SUBDOMAIN
from kubestage.api.objects import Object, dig
from kubestage.cel.admission import AdmissionCompiler
from kubestage_registry.kinds.admissionregistration import matching
from kubestage_registry.kinds.admissionregistration.matching import compiles
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    always,
    by,
    conditions,
    dns_1035_label,
    dns_subdomain,
    each,
    fields,
    first_of,
    must,
    one_of,
    optional,
    qualified_name,
    ratcheted,
    required,
    under,
    unique,
    updating,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import keep_all_but_status, kind, spec_of
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Create, Strategy, Table, Update

UNSET = "<unset>"
_LONGEST_AUDIT_EXPRESSION = 5 << 10
_RESERVED_WORDS = {
    *("true", "false", "null", "in", "as", "break", "const", "continue", "else", "for"),
    *("function", "if", "import", "let", "loop", "package", "namespace", "return"),
    *("var", "void", "while"),
}


def _api_version(text: str) -> Errors:
    group, _, version = text.rpartition("/")
    if "/" in group or not version:
        yield FieldError.invalid("", text, "must be a version, or a group and a version")
        return
    yield from dns_subdomain(group) if group else ()
    yield from dns_1035_label(version)


def _identifier(name: str) -> Errors:
    if not name.strip():
        yield FieldError.required("")
    elif name in _RESERVED_WORDS or not re.fullmatch(r"[_a-zA-Z][_a-zA-Z0-9]*", name):
        yield FieldError.invalid("", name, "name is not a valid CEL identifier")


def _variables(compiler: AdmissionCompiler, variables: list[Object]) -> Errors:
    for index, variable in enumerate(variables):
        define = partial(compiler.variable, variable.get("name", ""))
        rule = fields(name=always("", _identifier), expression=compiles(define))
        yield from under(f"[{index}]", rule(variable))


def _validating(compiler: AdmissionCompiler, name: str) -> Rule:
    def needs_either(spec: Object) -> Errors:
        if not spec.get("validations") and not spec.get("auditAnnotations"):
            for key in ("validations", "auditAnnotations"):
                yield FieldError.required(key, "validations or auditAnnotations must have an item")

    def message_expression(text: str) -> Iterable[FieldError]:
        blank = must(str.strip, "must be non-empty if specified")
        return first_of(blank, compiles(compiler.message))(text)

    def audit_value(text: str) -> Iterable[FieldError]:
        if len(text.strip().encode()) > _LONGEST_AUDIT_EXPRESSION:
            return [FieldError.required("", f"must not exceed {_LONGEST_AUDIT_EXPRESSION} bytes")]
        return compiles(lambda text: compiler.audit_value(text.strip()))(text)

    validation = fields(
        expression=compiles(compiler.condition),
        messageExpression=optional(message_expression),
        message=must(
            lambda text: text.strip() and not re.search("[\r\n]", text.strip()),
            "must be one line, and not blank",
        ),
        reason=one_of("Forbidden", "Invalid", "RequestEntityTooLarge"),
    )
    annotation = fields(
        key=always("", lambda key: qualified_name(f"{name}/{key}")),
        valueExpression=always("", audit_value),
    )
    few = must(lambda items: len(items) <= 20, "must not have more than 20 items")
    return fields(
        needs_either,
        matchConstraints=_constraints(),
        validations=each(validation),
        auditAnnotations=all_of(few, each(annotation), unique("key")),
    )


def _mutating(compiler: AdmissionCompiler, name: str) -> Rule:
    def patch(wanted: str, build: Callable[[str], object], other: str) -> Rule:
        return fields(
            **{
                wanted: required(fields(expression=compiles(build))),
                other: must(lambda _: False, "does not go with this patchType"),
            }
        )

    types = {
        "ApplyConfiguration": patch(
            "applyConfiguration", compiler.apply_configuration, "jsonPatch"
        ),
        "JSONPatch": patch("jsonPatch", compiler.json_patch, "applyConfiguration"),
    }
    return fields(
        matchConstraints=_constraints(matching.only_mutable),
        mutations=required(
            each(by("patchType", types, fields(patchType=required(one_of(*types)))))
        ),
        reinvocationPolicy=required(matching.reinvocation_policy),
    )


def _constraints(*more: Rule) -> Rule:
    return required(matching.match_resources, *more, fields(resourceRules=required()))


_PARAM_KIND = fields(
    apiVersion=required(_api_version), kind=required(lambda kind: dns_1035_label(kind.lower()))
)
_WARNING = fields(fieldRef=required(), warning=required())
_STATUS = fields(
    status=fields(conditions=conditions, typeChecking=fields(expressionWarnings=each(_WARNING)))
)


def _param_kind(policy: Object) -> str:
    kind = dig(policy, "spec", "paramKind")
    return f"{kind.get('apiVersion', '')}/{kind.get('kind', '')}" if kind else UNSET


def _strategy(own_rule: Callable[[AdmissionCompiler, str], Rule], counted: str) -> Strategy:
    def check(policy: Object) -> list[FieldError]:
        spec = policy.get("spec") or {}
        compiler = AdmissionCompiler("paramKind" in spec, new=True)
        rule = all_of(
            # First, since the other expressions may use them.
            fields(variables=lambda listed: list(_variables(compiler, listed))),
            fields(
                failurePolicy=matching.failure_policy,
                paramKind=_PARAM_KIND,
                matchConditions=matching.match_conditions("paramKind" in spec),
            ),
            own_rule(compiler, cut(policy["metadata"].get("name", ""), LONGEST_SUBDOMAIN)),
        )
        return under("spec", rule(spec))

    status = Update(keep_all_but_status, updating(_STATUS), reset_fields=(("spec",), ("metadata",)))
    return kind(
        defaults=defaults(
            spec=defaults(failurePolicy="Fail", matchConstraints=matching.default_match_resources)
        ),
        generation=spec_of,
        prefixed_finalizers=False,
        create=Create(validate=check),
        update=Update(validate=ratcheted(check)),
        subresources={"status": status},
        unconditional_update=False,
        table=Table.of(
            NAME,
            column(
                counted.title(),
                "How many it has.",
                lambda policy: len(dig(policy, "spec", counted) or ()),
                type="integer",
            ),
            column("ParamKind", "The kind of its parameters.", _param_kind),
            AGE,
        ),
    )


MUTATING = _strategy(_mutating, "mutations")
VALIDATING = _strategy(_validating, "validations")
