"""Events about what a repair loop has found."""

import hashlib
import logging
from datetime import UTC, datetime

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage_registry.api import Api

log = logging.getLogger(__name__)


async def record_warning(api: Api, service: Object, reporter: str, reason: str, note: str) -> None:
    """Once for as long as Events are kept, however many replicas find the same."""
    metadata = service["metadata"]
    digest = hashlib.sha256(f"{metadata['uid']} {note}".encode()).hexdigest()[:16]
    about = {key: metadata[key] for key in ("name", "namespace", "uid")}
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{metadata['name']}.{digest}", "namespace": metadata["namespace"]},
        "involvedObject": {"apiVersion": "v1", "kind": "Service", **about},
        "type": "Warning",
        "reason": reason,
        "message": note,
        "action": "PortAllocation",
        "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "reportingComponent": reporter,
        "reportingInstance": reporter,
    }
    try:
        await api.objects("", "events", "v1").ensure(event)
    except ApiError as error:
        log.info("could not record %s for a Service: %s", reason, error.message)
