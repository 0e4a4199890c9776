"""BOOKMARK events, which the registry and the gateway both send."""

import orjson

from kubestage import codec
from kubestage.codec.framing import watch_event
from kubestage.pb.watch_pb2 import WatchPlan


def bookmark(plan: WatchPlan, revision: int, ends_initial_events: bool = False) -> bytes:
    obj = orjson.loads(plan.blank_object)
    obj["metadata"]["resourceVersion"] = str(revision)
    if ends_initial_events:
        obj["metadata"]["annotations"] = {"k8s.io/initial-events-end": "true"}
    return watch_event("BOOKMARK", codec.encode(obj, plan.form.media_type), plan.form.media_type)
