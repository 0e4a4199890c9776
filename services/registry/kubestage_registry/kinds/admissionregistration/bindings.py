"""The bindings that put a policy in force."""

from dataclasses import replace

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage.api.selectors import format_label_selector
from kubestage_registry.kinds.admissionregistration import matching
from kubestage_registry.kinds.admissionregistration.policies import UNSET
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    always,
    dns_subdomain,
    each,
    fields,
    label_selector,
    must,
    one_of,
    path_segment,
    required,
    unique,
)
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind, spec_of
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Strategy, Table


def _name_or_selector(reference: Object) -> Errors:
    if reference.get("name") and "selector" in reference:
        for key in ("name", "selector"):
            yield FieldError.forbidden(key, "name and selector are mutually exclusive")
    elif not reference.get("name") and "selector" not in reference:
        yield FieldError.required("", "one of name or selector must be specified")


_PARAM_REF = fields(
    _name_or_selector,
    name=path_segment,
    selector=label_selector,
    parameterNotFoundAction=required(one_of("Deny", "Allow")),
)
_ACTIONS = required(
    each(one_of("Audit", "Deny", "Warn")),
    unique(),
    must(lambda actions: not {"Deny", "Warn"} <= set(actions), "must not have both Deny and Warn"),
)


def _param_ref(binding: Object) -> str:
    reference = dig(binding, "spec", "paramRef") or {}
    if name := reference.get("name"):
        return f"{reference.get('namespace') or '*'}/{name}"
    return format_label_selector(reference["selector"]) if "selector" in reference else UNSET


def _strategy(*matches: Rule, **more: Rule) -> Strategy:
    spec = fields(
        policyName=required(dns_subdomain),
        paramRef=_PARAM_REF,
        matchResources=all_of(matching.match_resources, *matches),
        **more,
    )
    return kind(
        fields(spec=always({}, spec)),
        defaults=defaults(spec=defaults(matchResources=matching.default_match_resources)),
        generation=spec_of,
        prefixed_finalizers=False,
        unconditional_update=False,
        table=Table.of(
            NAME,
            column("PolicyName", "The policy that it puts in force.", "spec.policyName"),
            column("ParamRef", "The parameters that it gives the policy.", _param_ref),
            AGE,
        ),
    )


MUTATING = _strategy(matching.only_mutable)
_DENY_IF_NOT_FOUND = defaults(spec=defaults(paramRef=defaults(parameterNotFoundAction="Deny")))
ALPHA_MUTATING = replace(MUTATING, defaults=defaults(MUTATING.defaults, _DENY_IF_NOT_FOUND))
VALIDATING = _strategy(validationActions=_ACTIONS)
