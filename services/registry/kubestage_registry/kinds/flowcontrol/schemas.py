"""FlowSchemas."""

import re
from dataclasses import replace

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry import rules as r
from kubestage_registry.kinds.flowcontrol.builtin import SCHEMAS
from kubestage_registry.kinds.flowcontrol.shared import STATUS_UPDATE, fixed
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind, spec_of
from kubestage_registry.rules.tables import AGE, NAME, NONE, column, value_at
from kubestage_registry.strategy import Table

_VERBS = (
    "create",
    "delete",
    "deletecollection",
    "get",
    "list",
    "patch",
    "proxy",
    "update",
    "watch",
)
_URL = re.compile(r"/|(?!.*//)/[^ *]*(?:(?<=/)\*)?")


def _wildcard_or(*rules: r.Rule) -> r.Rule:
    alone = r.must(lambda values: len(values) == 1, "if '*' is present, it must be the only entry")
    return r.when(lambda values: "*" in values, alone, r.all_of(*rules))


def _known_verbs(verbs: list[str]) -> r.Errors:
    if not set(verbs) <= set(_VERBS):
        yield FieldError.not_supported("", verbs, _VERBS)


def _scope_errors(rule: Object) -> r.Errors:
    if not (rule.get("namespaces") or rule.get("clusterScope")):
        yield FieldError.required("namespaces", "a rule that is not cluster scoped needs one")


_VERB_LIST = r.required(_wildcard_or(_known_verbs))
_RESOURCE_RULE = r.fields(
    _scope_errors,
    verbs=_VERB_LIST,
    apiGroups=r.required(_wildcard_or()),
    resources=r.required(_wildcard_or()),
    namespaces=_wildcard_or(r.each(r.dns_label)),
)
_PATH = r.must(
    _URL.fullmatch, "must start with /, have no space or //, and have * only as its last step"
)
_PATH_RULE = r.fields(verbs=_VERB_LIST, nonResourceURLs=r.required(_wildcard_or(r.each(_PATH))))
_MEMBERS = {
    "serviceAccount": r.fields(
        name=r.required(r.when(lambda name: name != "*", r.dns_subdomain)),
        namespace=r.required(r.dns_label),
    ),
    "user": r.fields(name=r.required()),
    "group": r.fields(name=r.required()),
}


def _subject_with(member: str) -> r.Rule:
    others = dict.fromkeys(_MEMBERS, r.forbidden("must be unset for this kind of subject"))
    return r.fields(**others | {member: r.required(_MEMBERS[member], empty=(None,))})


_SUBJECT = r.by(
    "kind",
    {member[0].upper() + member[1:]: _subject_with(member) for member in _MEMBERS},
    r.fields(kind=r.always("", r.one_of("Group", "ServiceAccount", "User"))),
)


def _matches_something(rule: Object) -> r.Errors:
    if not (rule.get("resourceRules") or rule.get("nonResourceRules")):
        yield FieldError.required(
            "", "at least one of resourceRules and nonResourceRules is needed"
        )


def _first_is_exempt(flow_schema: Object) -> r.Errors:
    first = dig(flow_schema, "spec", "matchingPrecedence") == 1
    if first and flow_schema["metadata"].get("name") != "exempt":
        why = "only the schema named 'exempt' may have matchingPrecedence 1"
        yield FieldError.invalid("spec.matchingPrecedence", 1, why)


_SPEC = r.fields(
    matchingPrecedence=r.between(1, 10000),
    distinguisherMethod=r.fields(type=r.always("", r.one_of("ByNamespace", "ByUser"))),
    priorityLevelConfiguration=r.always({}, r.fields(name=r.required(r.dns_subdomain))),
    rules=r.each(
        r.fields(
            _matches_something,
            subjects=r.required(r.each(_SUBJECT)),
            resourceRules=r.each(_RESOURCE_RULE),
            nonResourceRules=r.each(_PATH_RULE),
        )
    ),
)


def _fill_precedence(spec: Object) -> None:
    spec["matchingPrecedence"] = spec.get("matchingPrecedence") or 1000


def _dangling(flow_schema: Object) -> str:
    conditions = dig(flow_schema, "status", "conditions") or ()
    return next((each.get("status", "") for each in conditions if each["type"] == "Dangling"), "?")


_TABLE = Table.of(
    NAME,
    column("PriorityLevel", "Where its requests go.", "spec.priorityLevelConfiguration.name"),
    column("MatchingPrecedence", "The lowest that matches wins.", "spec.matchingPrecedence"),
    column(
        "DistinguisherMethod", "What makes a flow.", value_at("spec.distinguisherMethod.type", NONE)
    ),
    AGE,
    column("MissingPL", "Whether its priority level is missing.", _dangling),
)
FLOW_SCHEMA = kind(
    r.fields(_first_is_exempt, fixed(SCHEMAS), spec=r.always({}, _SPEC)),
    subresources={"status": STATUS_UPDATE},
    generation=spec_of,
    defaults=defaults(defaults(spec={}), spec=_fill_precedence),
    table=replace(
        _TABLE, order=lambda obj: (obj["spec"]["matchingPrecedence"], obj["metadata"]["name"])
    ),
)
