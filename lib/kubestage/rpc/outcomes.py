"""A call's failure and notes on the wire: an `Outcome`, or JSON for the first contract."""

from collections.abc import Iterable

import orjson
from google.protobuf.json_format import MessageToDict, ParseDict

from kubestage import notes
from kubestage.api.errors import ApiError, NoSuchPath
from kubestage.pb.batch_pb2 import Result
from kubestage.pb.outcome_pb2 import Outcome
from kubestage.pb.timing_pb2 import Step
from kubestage.rpc import wire
from kubestage.rpc.legs import Leg, write_timing

Metadata = Iterable[tuple[str, str | bytes]]


def write(result: Result, error: ApiError | None, made: notes.Notes | None, typed: bool) -> None:
    if not typed:
        result.status = orjson.dumps(error.status()) if error else b""
        result.notes = made.dump() if made else b""
        return
    if error is not None:
        status = result.outcome.status
        status.code, status.reason, status.message = error.code, error.reason, error.message
        status.no_such_path = isinstance(error, NoSuchPath)
        if error.details is not None:
            status.details.SetInParent()
            ParseDict(error.details, status.details, ignore_unknown_fields=True)
    if made is not None and (made.warnings or made.annotations or made.findings):
        written = result.outcome.notes
        written.warnings.extend(made.warnings)
        for key, value in made.annotations.items():
            written.annotations.add(key=key, value=value)
        for facts in map(dict, made.findings):
            stage, topic = facts.pop("stage"), facts.pop("topic")
            written.findings.add(stage=stage, topic=topic, facts=orjson.dumps(facts))


def read(result: Result) -> ApiError | None:
    """Adds the notes to the current request's, and returns the failure."""
    if result.HasField("outcome"):
        return _read_outcome(result.outcome)
    if result.notes:
        notes.absorb(result.notes)
    return ApiError.from_status(orjson.loads(result.status)) if result.status else None


def _read_outcome(outcome: Outcome) -> ApiError | None:
    if outcome.HasField("notes"):
        made = outcome.notes
        findings = [
            {**orjson.loads(each.facts or b"{}"), "stage": each.stage, "topic": each.topic}
            for each in made.findings
        ]
        notes.add(made.warnings, {each.key: each.value for each in made.annotations}, findings)
    if not outcome.HasField("status"):
        return None
    status = outcome.status
    details = MessageToDict(status.details) if status.HasField("details") else None
    # A failure must never pass for a success.
    code = status.code if status.code >= 400 else 500
    kind = NoSuchPath if status.no_such_path else ApiError
    return kind(code, status.reason, status.message, details)


def as_metadata(
    error: ApiError | None, made: notes.Notes | None, typed: bool
) -> tuple[tuple[str, bytes], ...]:
    write(result := Result(), error, made, typed)
    if made is not None and typed:
        write_timing(result.timing, made, is_wanted=True)
    outcome, timing = result.outcome.SerializeToString(), result.timing.SerializeToString()
    values = (outcome, timing, result.status, result.notes)
    keys = (wire.OUTCOME_KEY, wire.TIMING_KEY, wire.STATUS_KEY, wire.NOTES_KEY)
    return tuple((key, value) for key, value in zip(keys, values, strict=True) if value)


def read_metadata(metadata: Metadata | None, leg: Leg | None = None) -> ApiError | None:
    found = {key: value for key, value in metadata or () if isinstance(value, bytes)}
    if leg is not None and wire.TIMING_KEY in found:
        leg.hear(Step.FromString(found[wire.TIMING_KEY]))
    if wire.OUTCOME_KEY in found:
        return _read_outcome(Outcome.FromString(found[wire.OUTCOME_KEY]))
    return read(Result(status=found.get(wire.STATUS_KEY), notes=found.get(wire.NOTES_KEY)))
