"""Choosing, from the Accept header, how objects are written."""

from functools import lru_cache
from typing import NamedTuple

from kubestage.api.booleans import parse_bool
from kubestage.api.errors import bad_request, not_acceptable
from kubestage.api.quoting import quoted
from kubestage.codec import JSON, PROTOBUF, YAML
from kubestage.codec.accept import Accepted, parse_accept
from kubestage.pb.registry_pb2 import Request
from kubestage_registry.requests.options import Query

TABLE = "Table"
METADATA = "PartialObjectMetadata"
METADATA_LIST = "PartialObjectMetadataList"

_MEDIA_TYPES = (JSON, YAML, PROTOBUF, "*/*")
_PEOPLES_CLIENTS = ("curl", "Wget", "Mozilla")


class Form(NamedTuple):
    media_type: str = JSON
    shape: str = ""
    shape_version: str = ""
    """The apiVersion of a Table or of PartialObjectMetadata."""
    include_object: str = ""


def _offered(accepted: Accepted, custom: bool, watching: bool) -> Form | None:
    params = accepted.params
    media_type = JSON if accepted.media_type in ("*/*", "application/*") else accepted.media_type
    if media_type not in (JSON, YAML, PROTOBUF) or (watching and media_type == YAML):
        return None
    if params.get("stream", "") not in ("", "watch"):
        return None
    if not {"as", "g", "v"} & params.keys():
        return None if custom and media_type == PROTOBUF else Form(media_type)
    shape, version = params.get("as", ""), params.get("v")
    if params.get("g") != "meta.k8s.io" or version not in ("v1", "v1beta1"):
        return None
    if shape in (METADATA, METADATA_LIST) or (shape == TABLE and media_type != PROTOBUF):
        return Form(media_type, shape, f"meta.k8s.io/{version}")
    return None


@lru_cache(512)
def _negotiated(accept: str, custom: bool, watching: bool) -> Form:
    clauses = parse_accept(accept)
    # The reference's router refuses these, and its errors have details.
    is_routed = custom or any(each.media_type in _MEDIA_TYPES for each in clauses)
    for accepted in clauses if is_routed else ():
        if form := _offered(accepted, custom, watching):
            return form
    offered = [JSON] + ([] if watching else [YAML]) + ([] if custom else [PROTOBUF])
    error = not_acceptable(f"only the following media types are accepted: {', '.join(offered)}")
    error.details = None if is_routed else {}
    raise error


def negotiate(request: Request, query: Query, custom: bool) -> Form:
    form = _negotiated(request.accept[:2048], custom, request.verb == "watch")
    if form.shape == TABLE:
        form = form._replace(include_object=query.text("includeObject") or "Metadata")
    # These may end in a Status, which needs no form.
    if request.verb not in ("get", "list", "delete"):
        check_form(form, request.verb)
    return form


def check_form(form: Form, verb: str) -> None:
    if form.shape == TABLE:
        if form.include_object not in ("None", "Metadata", "Object"):
            given = quoted(form.include_object[:100])
            raise bad_request(f"includeObject must be None, Metadata or Object, not {given}")
    elif form.shape and (form.shape == METADATA_LIST) != (verb in ("list", "deletecollection")):
        raise not_acceptable(f"you requested {form.shape}, which a {verb} does not give")


def wants_pretty(request: Request, query: Query) -> bool:
    if said := query.text("pretty"):
        return bool(parse_bool(said))
    return request.user_agent.startswith(_PEOPLES_CLIENTS)
