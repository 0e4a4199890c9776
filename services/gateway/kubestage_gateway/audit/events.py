"""The parts of an audit event."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

import orjson

from kubestage.api.objects import Object, dig
from kubestage.api.users import user_info
from kubestage.pb.authz_pb2 import Access

API_VERSION = "audit.k8s.io/v1"
_LONGEST_AGENT = 1024


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _addresses(text: str) -> list[str]:
    found = []
    for part in filter(None, text.split(",")):
        with suppress(ValueError):
            found.append(str(ipaddress.ip_address(part.strip())))
    return found


def _source_ips(headers: Mapping[str, str], peer_ip: str) -> list[str]:
    """Only the last is known to be true: a client can send what headers it likes."""
    chain = _addresses(headers.get("x-forwarded-for", ""))
    chain += [each for each in _addresses(headers.get("x-real-ip", "")) if each not in chain]
    return chain if chain[-1:] == [peer_ip] else [*chain, peer_ip]


def first_event(
    level: str, access: Access, audit_id: str, uri: str, headers: Mapping[str, str], peer_ip: str
) -> Object:
    event: Object = {
        "kind": "Event",
        "apiVersion": API_VERSION,
        "level": level,
        "auditID": audit_id,
        "stage": "",
        "requestURI": uri,
        "verb": access.verb,
        "user": user_info(access.user),
        "sourceIPs": _source_ips(headers, peer_ip),
    }
    if agent := headers.get("user-agent"):
        too_long = len(agent) > _LONGEST_AGENT
        event["userAgent"] = f"{agent[:_LONGEST_AGENT]}...TRUNCATED" if too_long else agent
    if access.is_resource:
        reference = {
            "resource": access.resource,
            "namespace": access.namespace,
            "name": access.name,
            "apiGroup": access.group,
            "apiVersion": access.version,
            "subresource": access.subresource,
        }
        event["objectRef"] = {key: value for key, value in reference.items() if value}
    return event


def legacy_line(event: Object) -> bytes:
    """Every value that a client chose is quoted, so none can pass for another field or line."""
    user, acting = event["user"], event.get("impersonatedUser")
    fields = {
        "id": event["auditID"],
        "stage": event["stage"],
        "ip": event["sourceIPs"][0],
        "method": event["verb"],
        "user": user.get("username", "<none>"),
        "groups": ",".join(f'"{each}"' for each in user.get("groups", ())) or "<none>",
        "as": acting.get("username", "") if acting else "<self>",
        "asgroups": ",".join(f'"{each}"' for each in dig(acting, "groups") or ()) or "<lookup>",
        "user-agent": event.get("userAgent", ""),
        "namespace": dig(event, "objectRef", "namespace") or "<none>",
        "uri": event["requestURI"],
        "response": str(dig(event, "responseStatus", "code") or "<deferred>"),
    }
    pairs = (key.encode() + b"=" + orjson.dumps(value) for key, value in fields.items())
    return b" ".join((event["requestReceivedTimestamp"].encode(), b"AUDIT:", *pairs))
