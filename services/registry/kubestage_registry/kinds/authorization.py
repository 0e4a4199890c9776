"""Access and rules reviews. The authz stage has the answers."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import orjson

from kubestage.api.errors import ApiError, bad_request, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage.api.selectors import Requirement, Selector, format_fields, parse_fields, parse_labels
from kubestage.api.users import new_user
from kubestage.contracts.authz import AUTHORIZE, LIST_RULES
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context
from kubestage_registry.api import Api
from kubestage_registry.rules import (
    Errors,
    Rule,
    always,
    by,
    each,
    fields,
    label_value,
    qualified_name,
    required,
)
from kubestage_registry.rules.meta import SET_OPERATORS
from kubestage_registry.strategy import Action, Write

GROUP = "authorization.k8s.io"


def _one_form(selector: Object) -> Errors:
    text, requirements = selector.get("rawSelector"), selector.get("requirements")
    if text and requirements:
        yield FieldError.invalid("rawSelector", text, "may not be given with requirements")
    elif not (text or requirements):
        yield FieldError.required("requirements", "give either requirements or rawSelector")


def _selector(**requirement: Rule) -> Rule:
    return fields(
        _one_form, requirements=each(fields(by("operator", SET_OPERATORS), **requirement))
    )


def _one_target(spec: Object) -> Errors:
    if "resourceAttributes" in spec and "nonResourceAttributes" in spec:
        why = "cannot be given with resourceAttributes"
        yield FieldError.invalid("nonResourceAttributes", spec["nonResourceAttributes"], why)
    elif "resourceAttributes" not in spec and "nonResourceAttributes" not in spec:
        why = "exactly one of nonResourceAttributes or resourceAttributes must be specified"
        yield FieldError.invalid("resourceAttributes", None, why)


_SPEC = fields(
    _one_target,
    resourceAttributes=fields(
        fieldSelector=_selector(key=required()),
        labelSelector=_selector(key=always("", qualified_name), values=each(label_value)),
    ),
)


def _no_metadata(review: Object, *allowed: str) -> Errors:
    metadata = review.get("metadata") or {}
    if any(value for key, value in metadata.items() if key not in ("managedFields", *allowed)):
        yield FieldError.invalid("metadata", metadata, "must be empty")


def _has_subject(review: Object) -> Errors:
    if not (review["spec"].get("user") or review["spec"].get("groups")):
        yield FieldError.invalid("spec.user", "", "at least one of user or group must be specified")


def _is_local(review: Object) -> Errors:
    yield from _no_metadata(review, "namespace")
    spec = review["spec"]
    if (target := spec.get("resourceAttributes")) is not None:
        namespace = target.get("namespace", "")
        if namespace != dig(review, "metadata", "namespace"):
            why = "must match metadata.namespace"
            yield FieldError.invalid("spec.resourceAttributes.namespace", namespace, why)
    if (path := spec.get("nonResourceAttributes")) is not None:
        yield FieldError.invalid("spec.nonResourceAttributes", path, "cannot be in a namespace")


def _selector_text(target: Object, field: str, problems: list[str]) -> str:
    """What cannot be understood is left out, which asks about more objects and never fewer."""
    if not (given := target.get(field)):
        return ""
    of_fields = field == "fieldSelector"
    if text := given.get("rawSelector"):
        try:
            (parse_fields if of_fields else parse_labels)(text)
        except ApiError:
            problems.append(f"spec.resourceAttributes.{field} ignored due to parse error")
            return ""
        return str(text)
    listed = [
        Requirement(each["key"], each["operator"], tuple(each.get("values") or ()))
        for each in given["requirements"]
    ]
    known = [each for each in listed if each.operator in SET_OPERATORS]
    known = [each for each in known if len(each.values) == 1 or not of_fields]
    if len(known) < len(listed):
        extent = "partially ignored" if known else "ignored"
        problems.append(f"spec.resourceAttributes.{field} {extent} due to parse error")
    if of_fields:
        # A key cannot be escaped, so one such as `a=b,c` would be read back as other requirements.
        known = [each for each in known if not re.search(r"[=,\\]|!\Z", each.key)]
    return format_fields(Selector(tuple(known))) if of_fields else ",".join(map(str, known))


def _access(spec: Object, user: User, problems: list[str]) -> Access:
    if (target := spec.get("resourceAttributes")) is None:
        target = spec["nonResourceAttributes"]
        return Access(user=user, verb=target.get("verb"), path=target.get("path"))
    names = ("verb", "group", "resource", "subresource", "namespace", "name")
    return Access(
        user=user,
        is_resource=True,
        version=target.get("version") or "*",
        field_selector=_selector_text(target, "fieldSelector", problems),
        label_selector=_selector_text(target, "labelSelector", problems),
        **{name: target.get(name) for name in names},
    )


def _named_user(spec: Object, write: Write) -> User:
    extra = {key: values or () for key, values in (spec.get("extra") or {}).items()}
    return new_user(spec.get("user", ""), spec.get("uid", ""), spec.get("groups") or (), extra)


@dataclass(frozen=True)
class _AccessReview:
    context: Context
    validate: Rule
    whose: Callable[[Object, Write], User]

    async def __call__(self, review: Object, write: Write) -> Object:
        if errors := list(self.validate(review)):
            raise invalid(GROUP, "", "", errors)
        problems: list[str] = []
        access = _access(review["spec"], self.whose(review["spec"], write), problems)
        verdict = await self.context.call(AUTHORIZE, access)
        review["status"] = {
            "allowed": verdict.decision == Verdict.ALLOW,
            "denied": verdict.decision == Verdict.DENY,
            "reason": verdict.reason,
            "evaluationError": "; ".join(filter(None, (verdict.error, *problems))),
        }
        return review


def install(api: Api) -> None:
    async def list_rules(review: Object, write: Write) -> Object:
        if not (namespace := dig(review, "spec", "namespace")):
            raise bad_request("no namespace on request")
        rules = await api.context.call(LIST_RULES, Access(user=write.user, namespace=namespace))
        return review | {"metadata": {}, "spec": {}, "status": orjson.loads(rules.status)}

    def review(whose: Callable[[Object, Write], User], *rules: Rule) -> Action:
        return Action(_AccessReview(api.context, fields(*rules, spec=_SPEC), whose))

    for plural, action in {
        "subjectaccessreviews": review(_named_user, _has_subject, _no_metadata),
        "localsubjectaccessreviews": review(_named_user, _has_subject, _is_local),
        "selfsubjectaccessreviews": review(lambda _, write: write.user, _no_metadata),
        "selfsubjectrulesreviews": Action(list_rules),
    }.items():
        api.action(GROUP, plural, "", action)
