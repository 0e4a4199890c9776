"""The rules for a JobSpec, in a Job or in a CronJob's template."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.kinds.batch.indexes import parse_indexes
from kubestage_registry.kinds.pods.defaults import template_defaults
from kubestage_registry.kinds.pods.parts import RUNNING_LISTS, containers
from kubestage_registry.kinds.pods.warnings import pod_warnings
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    each,
    fields,
    max_bytes,
    max_items,
    must,
    non_negative,
    not_blank,
    one_of,
    qualified_name,
    required,
    under,
    unique,
)
from kubestage_registry.rules.defaults import defaults, for_each

_MANY_INDEXES = 100_000
_MOST_WITH_MANY_INDEXES = 10_000


def _no_rules_is_null(policy: Object) -> None:
    policy["rules"] = policy.get("rules") or None


spec_defaults = defaults(
    template=template_defaults,
    podFailurePolicy=defaults(
        _no_rules_is_null,
        rules=for_each(
            defaults(
                onPodConditions=for_each(lambda each: each.update(status=each["status"] or "True"))
            )
        ),
    ),
)


def is_indexed(spec: Object) -> bool:
    return spec.get("completionMode") == "Indexed"


def _over(spec: Object, key: str, limit: int, when: str) -> Errors:
    if spec.get(key, limit) > limit:
        yield FieldError.invalid(key, spec[key], f"must be less than or equal to {limit} {when}")


def _completion_errors(spec: Object) -> Errors:
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        yield FieldError.required("backoffLimitPerIndex", "when maxFailedIndexes is specified")
    if not is_indexed(spec):
        known = spec.get("completionMode", "NonIndexed") == "NonIndexed"
        per_index = ("backoffLimitPerIndex", "maxFailedIndexes") if known else ()
        for key in spec.keys() & {*per_index, "successPolicy"}:
            yield FieldError.invalid(key, spec[key], "requires indexed completion mode")
        return
    for key in ("parallelism", "maxFailedIndexes"):
        yield from _over(spec, key, _MANY_INDEXES, "when completion mode is Indexed")
    if "completions" not in spec:
        yield FieldError.required("completions", "when completion mode is Indexed")
    else:
        yield from _over(spec, "maxFailedIndexes", spec["completions"], "(completions)")
    if spec.get("completions", 0) > _MANY_INDEXES and "backoffLimitPerIndex" in spec:
        when = f"with backoffLimitPerIndex and over {_MANY_INDEXES} completions"
        if "maxFailedIndexes" not in spec:
            yield FieldError.required("maxFailedIndexes", when)
        for key in ("parallelism", "maxFailedIndexes"):
            yield from _over(spec, key, _MOST_WITH_MANY_INDEXES, when)
    if "successPolicy" in spec:
        yield from under("successPolicy", _success_errors(spec))


def _success_rule_errors(rule: Object, completions: int) -> Errors:
    if not rule:
        yield FieldError.required("", "needs succeededCount or succeededIndexes")
    most = completions
    if (text := rule.get("succeededIndexes")) is not None:
        yield from under("succeededIndexes", max_bytes(64 * 1024)(text))
        try:
            most = sum(map(len, parse_indexes(text, completions)))
        except ValueError as error:
            most = 0
            yield FieldError.invalid("succeededIndexes", text, str(error))
    if not 0 <= (count := rule.get("succeededCount", 0)) <= max(most, 0):
        yield FieldError.invalid("succeededCount", count, f"must be between 0 and {most}")


def _success_errors(spec: Object) -> Errors:
    rule = each(lambda rule: _success_rule_errors(rule, spec.get("completions", 0)))
    yield from under("rules", required(max_items(20), rule)(spec["successPolicy"]["rules"]))


def _exit_code_errors(requirement: Object) -> Errors:
    codes: Sequence[int] = requirement["values"] or ()
    if not codes:
        yield FieldError.invalid("values", codes, "at least one value is required")
    if any(earlier > later for earlier, later in pairwise(codes)):
        yield FieldError.invalid("values", codes, "must be ordered")
    for index, code in enumerate(codes):
        if code == 0 and requirement["operator"] == "In":
            yield FieldError.invalid(f"values[{index}]", code, "must not be 0 for the In operator")


_failure_policy = fields(
    rules=all_of(
        max_items(20),
        each(
            fields(
                must(
                    lambda rule: ("onExitCodes" in rule) != ("onPodConditions" in rule),
                    "must have exactly one of onExitCodes and onPodConditions",
                ),
                action=required(one_of("Count", "FailIndex", "FailJob", "Ignore")),
                onExitCodes=fields(
                    _exit_code_errors,
                    operator=required(one_of("In", "NotIn")),
                    values=all_of(max_items(255), unique()),
                ),
                onPodConditions=all_of(
                    max_items(20),
                    each(fields(type=qualified_name, status=one_of("False", "True", "Unknown"))),
                ),
            )
        ),
    )
)


def _failure_fit_errors(spec: Object) -> Errors:
    known = {container["name"] for container in containers(spec["template"]["spec"], RUNNING_LISTS)}
    for index, rule in enumerate(spec.get("podFailurePolicy", {}).get("rules") or ()):
        path = f"podFailurePolicy.rules[{index}]"
        if rule["action"] == "FailIndex" and "backoffLimitPerIndex" not in spec:
            yield FieldError.invalid(f"{path}.action", "FailIndex", "requires backoffLimitPerIndex")
        name = rule.get("onExitCodes", {}).get("containerName")
        if name is not None and name not in known:
            why = "must name a container or an init container of the template"
            yield FieldError.invalid(f"{path}.onExitCodes.containerName", name, why)


def _policy_errors(spec: Object) -> Errors:
    judged = "podFailurePolicy" in spec
    if "podReplacementPolicy" in spec:
        choices = ("Failed",) if judged else ("Failed", "TerminatingOrFailed")
        yield from under("podReplacementPolicy", one_of(*choices)(spec["podReplacementPolicy"]))
    path, policy = "template.spec.restartPolicy", spec["template"]["spec"]["restartPolicy"]
    if policy == "Always":
        yield FieldError.required(path, 'valid values: "OnFailure", "Never"')
    elif policy not in ("OnFailure", "Never"):
        yield FieldError.not_supported(path, policy, ("OnFailure", "Never"))
    elif judged and policy != "Never":
        yield FieldError.invalid(path, policy, 'must be "Never" when podFailurePolicy is specified')


def _is_domain_and_path(text: str) -> bool:
    domain, _, path = text.partition("/")
    return not names.dns_subdomain(domain) and bool(
        re.fullmatch(r"[-\w/.~%!$&'()*+,;=:]+", path, re.A)
    )


_COUNTS = (
    *("parallelism", "completions", "activeDeadlineSeconds", "backoffLimit"),
    *("ttlSecondsAfterFinished", "backoffLimitPerIndex", "maxFailedIndexes"),
)


def spec_rule(template: Rule) -> Rule:
    """All but the selector."""
    return fields(
        _completion_errors,
        _failure_fit_errors,
        _policy_errors,
        template=template,
        completionMode=one_of("NonIndexed", "Indexed"),
        podFailurePolicy=_failure_policy,
        managedBy=not_blank(
            must(_is_domain_and_path, "must be a domain and a path, such as acme.io/foo"),
            max_bytes(63),
        ),
        **dict.fromkeys(_COUNTS, non_negative),
    )


def spec_warnings(path: str, spec: Object) -> Iterator[str]:
    large = spec.get("completions", 0) > _MANY_INDEXES
    if is_indexed(spec) and large and spec.get("parallelism", 0) > _MOST_WITH_MANY_INDEXES:
        yield f"{path}: this many indexes, run this many at a time, may be too many to track"
    yield from pod_warnings(spec["template"], f"{path}.template.")
