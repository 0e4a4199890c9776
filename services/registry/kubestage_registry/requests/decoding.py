"""From a request's body to an object."""

from collections.abc import Sequence

from kubestage import codec, notes, offloop
from kubestage.api.errors import ApiError, bad_request, too_large, unsupported_media_type
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.quoting import bare
from kubestage.codec.envelope import MAGIC
from kubestage.pb.registry_pb2 import Request
from kubestage.schema.structs import struct_of
from kubestage_registry.requests.options import (
    UNSAFE_DELETE,
    Query,
    check_delete_options,
    delete_options_in,
)
from kubestage_registry.requests.swelling import Accept, accepted

MAX_BODY_BYTES = 3 << 20

_DELETE_OPTIONS = GroupVersionKind("meta.k8s.io", "v1", "DeleteOptions")


def media_type_of(request: Request) -> str:
    return request.content_type.partition(";")[0].strip().lower() or codec.JSON


def unsupported(accepted: Sequence[str]) -> ApiError:
    return unsupported_media_type(
        "the body of the request was in an unknown format - accepted media types include: "
        + ", ".join(accepted)
    )


def weight_of(request: Request) -> int:
    """Of reading its body. YAML that only begins like JSON is charged for by its reader."""
    body = request.body
    return offloop.weigh_json(body) if body.startswith((b"{", b"[")) else len(body)


def parse(body: bytes, media_type: str, gvk: GroupVersionKind | None = None) -> codec.Parsed:
    if len(body) > MAX_BODY_BYTES:
        raise too_large(f"limit is {MAX_BODY_BYTES}")
    parsed = codec.parse(body, media_type, gvk)
    for warning in parsed.warnings:
        notes.warn(warning)
    return parsed


def strictness_problem(validation: str, findings: Sequence[str]) -> str:
    """Follows `fieldValidation` for unknown and duplicate fields: warns, or says why to refuse."""
    if validation == "Warn":
        for finding in findings:
            notes.warn(finding)
    if validation == "Strict" and findings:
        return f"strict decoding error: {', '.join(findings)}"
    return ""


def _other_version(api_version: str, gvk: GroupVersionKind, custom: bool) -> ApiError:
    is_retired = "alpha" in api_version or "beta" in api_version
    if custom or is_retired or struct_of(GroupVersionKind.of(api_version, gvk.kind)):
        return bad_request(
            f"the API version in the data ({api_version}) does not match the expected API version "
            f"({gvk.api_version})"
        )
    unknown = f'no kind "{gvk.kind}" is registered for version "{api_version}"'
    return bad_request(f"{unknown}; this path takes {gvk.api_version}")


def with_type(value: object, gvk: GroupVersionKind, required: bool) -> Object:
    """Checks that a body is of the kind that its URL is for, or makes it so."""
    if not isinstance(value, dict):
        raise bad_request(f"the body must be a {gvk.kind} object")
    if required and not value.get("kind"):
        raise bad_request(f"Object 'Kind' is missing: the body must say that it is a {gvk.kind}")
    # Go finds a built-in kind's type whatever the case of the two keys.
    named = {key.lower(): value[key] for key in value}
    kind = (value if required else named).get("kind") or gvk.kind
    api_version = value.get("apiVersion", "") if required else named.get("apiversion")
    if api_version != gvk.api_version and (api_version or required):
        raise _other_version(bare(api_version), gvk, required)
    # A custom resource of another kind fails validation, with a 422.
    if not isinstance(kind, str) or (kind != gvk.kind and not required):
        raise bad_request(
            f'{bare(kind)} in version "{gvk.version}" cannot be handled as a {gvk.kind}'
        )
    if not isinstance(metadata := {} if value.get("metadata") is None else value["metadata"], dict):
        raise bad_request("metadata must be an object")
    # Both forms clear a built-in kind's owners, but conforming would drop the empty list.
    if metadata.get("managedFields") == [] and not required:
        metadata = metadata | {"managedFields": [{}]}
    return value | {"kind": kind, "apiVersion": gvk.api_version, "metadata": metadata}


def decode(
    request: Request,
    gvk: GroupVersionKind,
    accept: Accept,
    validation: str,
    custom: bool = False,
    aliases: Sequence[str] = (),
) -> Object:
    """A conformed, defaulted object. `aliases` are apiVersions that stand for `gvk`'s."""
    media_type = media_type_of(request)
    if custom and media_type not in (codec.JSON, codec.YAML):
        raise unsupported((codec.JSON, codec.YAML))
    parsed = parse(request.body, media_type, gvk)
    value, findings = parsed.value, list(parsed.duplicates)
    if aliases and isinstance(value, dict) and value.get("apiVersion") in aliases:
        value["apiVersion"] = gvk.api_version
    typed = with_type(value, gvk, custom)
    json = request.body if media_type == codec.JSON else b""
    obj = accepted(accept, typed, None if validation == "Ignore" else findings, custom, json)
    if problem := strictness_problem(validation, findings):
        subject = f'{gvk.kind} in version "{gvk.version}" cannot be handled as a {gvk.kind}'
        raise bad_request(f"{subject}: {problem}")
    obj.setdefault("metadata", {})
    return obj


def _is_version(text: object) -> bool:
    return isinstance(text, str) and text.count("/") <= 1


def _names_delete_options(value: object) -> bool:
    """Go finds a body's type whatever the case of its two keys, and takes any version of it."""
    if not isinstance(value, dict):
        return False
    for key, text in value.items():
        if key.lower() == "kind" and text not in (None, "", "DeleteOptions"):
            return False
        if key.lower() == "apiversion" and not (text is None or _is_version(text)):
            return False
    return True


def delete_options(request: Request, query: Query) -> Object:
    if not request.body:
        options = delete_options_in(query)
    else:
        value = parse(request.body, media_type_of(request), _DELETE_OPTIONS).value
        if request.body == MAGIC or not (value is None or _names_delete_options(value)):
            raise bad_request("the body of a delete must be DeleteOptions")
        options = codec.conform(value or {}, _DELETE_OPTIONS)
        options.pop("apiVersion", None)
        options.pop("kind", None)
    # Its feature is off.
    options.pop(UNSAFE_DELETE, None)
    check_delete_options(options)
    return options
