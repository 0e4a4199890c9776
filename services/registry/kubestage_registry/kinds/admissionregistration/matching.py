"""The parts that say which requests a webhook or a policy is for."""

from collections.abc import Callable, Sequence

from kubestage import cel
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object
from kubestage.cel.admission import AdmissionCompiler
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    always,
    each,
    fields,
    label_selector,
    max_items,
    must,
    one_of,
    path_segment,
    qualified_name,
    required,
    unique,
)
from kubestage_registry.rules.defaults import defaults, for_each

_OPERATIONS = ("*", "CONNECT", "CREATE", "DELETE", "UPDATE")
_MUTABLE_OPERATIONS = ("*", "CONNECT", "CREATE", "UPDATE")

failure_policy = one_of("Fail", "Ignore")
match_policy = one_of("Equivalent", "Exact")
reinvocation_policy = one_of("IfNeeded", "Never")

default_rules = for_each(defaults(scope="*"))
default_selection = defaults(matchPolicy="Equivalent", namespaceSelector={}, objectSelector={})
default_match_resources = defaults(
    default_selection, resourceRules=default_rules, excludeResourceRules=default_rules
)

_star_alone = must(
    lambda items: len(items) == 1 or "*" not in items, "if '*' is present, it must be alone"
)


def _overlaps(resources: Sequence[str]) -> Errors:
    covering: set[str] = set()
    for index, entry in enumerate(resources):
        name, slash, subresource = entry.partition("/")
        for wide in (f"{name}/*", f"*/{subresource}") if slash else ():
            if wide in covering:
                yield FieldError.invalid(f"[{index}]", entry, f"'{wide}' already covers it")
        covering.add(entry)
    if len(resources) > 1 and "*/*" in covering:
        yield FieldError.invalid("", resources, "if '*/*' is present, it must be alone")
    # Only the last plain resource counts, or what kube-apiserver has stored would be refused.
    plain = [entry for entry in resources if entry and "/" not in entry]
    if "*" in covering and plain[-1] != "*":
        yield FieldError.invalid("", resources, "if '*' is present, others must be subresources")


rule = fields(
    operations=required(_star_alone, each(one_of(*_OPERATIONS))),
    apiGroups=required(_star_alone),
    apiVersions=required(_star_alone, each(required())),
    resources=required(each(required()), _overlaps),
    resourceNames=all_of(each(path_segment), unique()),
    scope=one_of("*", "Cluster", "Namespaced"),
)
match_resources = fields(
    matchPolicy=match_policy,
    namespaceSelector=label_selector,
    objectSelector=label_selector,
    resourceRules=each(rule),
    excludeResourceRules=each(rule),
)
_mutable = fields(operations=each(one_of(*_MUTABLE_OPERATIONS), indexed=False))
only_mutable = fields(resourceRules=each(_mutable, indexed=False))


def compiles(build: Callable[[str], object]) -> Rule:
    def check(text: str) -> Errors:
        if not text.strip():
            yield FieldError.required("", "expression is not specified")
            return
        try:
            build(text)
        except cel.CompileError as error:
            if str(error).startswith("program instantiation failed"):
                yield FieldError(Problem.INTERNAL, "", str(error))
            else:
                yield FieldError.invalid("", text, str(error))

    return required(check)


def match_conditions(has_params: bool = False) -> Rule:
    def check(conditions: list[Object]) -> list[FieldError]:
        expression = compiles(AdmissionCompiler(has_params, new=True).condition)
        condition = fields(
            name=required(qualified_name),
            expression=always("", lambda text: expression(text.strip())),
        )
        return list(all_of(max_items(64), each(condition), unique_names)(conditions))

    return check


def unique_names(items: list[Object]) -> list[FieldError]:
    return [error for error in unique("name")(items) if error.value]
