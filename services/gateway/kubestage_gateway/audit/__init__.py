"""Audit: a policy picks requests, each gets a trail of events, and backends keep them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import Counter

from kubestage import configfile
from kubestage.api.errors import internal
from kubestage.pb.authz_pb2 import Access
from kubestage.runtime import Context
from kubestage_gateway.audit.backends import Backend
from kubestage_gateway.audit.events import first_event
from kubestage_gateway.audit.policy import Policy
from kubestage_gateway.audit.sinks import LogFile, Webhook
from kubestage_gateway.audit.trail import Trail
from kubestage_gateway.flags import audit as flags

__all__ = ["Auditor", "Trail", "start_auditor"]

log = logging.getLogger(__name__)

_LEVELS = Counter("apiserver_audit_level", "Requests, by the level of their audit.", ("level",))
_REJECTED = Counter("apiserver_audit_requests_rejected", "Requests refused for want of an audit.")


@dataclass(frozen=True)
class Auditor:
    context: Context
    policy: Policy
    backends: Sequence[Backend]

    async def open(
        self,
        access: Access,
        *,
        audit_id: str,
        uri: str,
        headers: Mapping[str, str],
        peer_ip: str,
        received: float,
        long_running: bool,
    ) -> Trail | None:
        """`access` has the user who authenticated, or none if that failed."""
        rule = self.policy.rule_for(access)
        _LEVELS.labels(rule.level).inc()
        if rule.level == "None":
            return None
        event = first_event(rule.level, access, audit_id, uri, headers, peer_ip)
        trail = Trail(self.context, self.backends, rule, access, event, received, long_running)
        if trail.authenticated and not await trail.emit("RequestReceived"):
            _REJECTED.inc()
            raise internal("failed to store audit event")
        return trail


def start_auditor(context: Context) -> Auditor | None:
    settings = context.settings
    backends = []
    if settings[flags.LOG_PATH]:
        backends.append(Backend("log", LogFile(settings), flags.TO_LOG, context))
    if settings[flags.WEBHOOK]:
        backends.append(Backend("webhook", Webhook(context), flags.TO_WEBHOOK, context))
    policy = configfile.read(settings[flags.POLICY], Policy) if settings[flags.POLICY] else None
    if policy is not None and backends:
        return Auditor(context, policy, backends)
    if policy is not None or backends:
        log.warning("nothing is audited: that needs --audit-policy-file and a log or a webhook")
    return None
