"""Whether a FlowSchema matches a request."""

from collections.abc import Sequence

from kubestage.api.objects import Object, dig
from kubestage.pb.user_pb2 import User
from kubestage_gateway.requestinfo import RequestInfo


def _allows(listed: Sequence[str] | None, value: str) -> bool:
    return listed is not None and ("*" in listed or value in listed)


def _is_subject(subject: Object, user: User) -> bool:
    if subject["kind"] == "User":
        return subject["user"]["name"] in ("*", user.name)
    if subject["kind"] == "Group":
        return subject["group"]["name"] in ("*", *user.groups)
    account = subject["serviceAccount"]
    prefix, _, name = user.name.rpartition(":")
    in_namespace = prefix == f"system:serviceaccount:{account['namespace']}"
    return in_namespace and account["name"] in ("*", name)


def _covers_resource(rule: Object, info: RequestInfo) -> bool:
    resource = f"{info.resource}/{info.subresource}".removesuffix("/")
    in_scope = (
        _allows(rule.get("namespaces"), info.namespace)
        if info.namespace
        else rule.get("clusterScope", False)
    )
    return (
        bool(in_scope)
        and _allows(rule["apiGroups"], info.group)
        and _allows(rule["resources"], resource)
    )


def _covers_path(rule: Object, info: RequestInfo) -> bool:
    return any(
        url in ("*", info.path)
        or info.path.startswith(url.removesuffix("*").removesuffix("/") + "/")
        for url in rule["nonResourceURLs"]
    )


def matches(spec: Object, user: User, info: RequestInfo) -> bool:
    key, covers = (
        ("resourceRules", _covers_resource)
        if info.is_resource
        else ("nonResourceRules", _covers_path)
    )
    return any(
        any(_is_subject(subject, user) for subject in rule["subjects"])
        and any(
            _allows(each["verbs"], info.verb) and covers(each, info) for each in rule.get(key) or ()
        )
        for rule in spec.get("rules") or ()
    )


def distinguisher(spec: Object, user: User, info: RequestInfo) -> str:
    method = dig(spec, "distinguisherMethod", "type")
    return user.name if method == "ByUser" else info.namespace if method == "ByNamespace" else ""
