"""What a Job's controller may report."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.kinds.batch.indexes import overlap, parse_indexes
from kubestage_registry.kinds.batch.spec import is_indexed
from kubestage_registry.kinds.pods.parts import condition, holds
from kubestage_registry.rules import (
    Errors,
    all_of,
    at,
    fields,
    non_negative,
    ratcheted,
    updating,
)
from kubestage_registry.strategy import Update, keep_spec

_MET = "SuccessCriteriaMet"
_EXCLUSIVE = (
    ("Complete", "Failed"),
    ("Complete", "FailureTarget"),
    (_MET, "Failed"),
    (_MET, "FailureTarget"),
)
_PRECEDED_BY = {"Failed": "FailureTarget", "Complete": _MET}


def _uncounted(pods: Object) -> Errors:
    seen = set()
    for key in ("succeeded", "failed"):
        for index, uid in enumerate(pods.get(key, ())):
            if not uid:
                yield FieldError.invalid(f"{key}[{index}]", uid, "must not be empty")
            elif uid in seen:
                yield FieldError.duplicate(f"{key}[{index}]", uid)
            seen.add(uid)


_counts = fields(
    uncountedTerminatedPods=_uncounted,
    **dict.fromkeys(("active", "succeeded", "failed", "ready", "terminating"), non_negative),
)


def _condition_errors(job: Object) -> Errors:
    for one, other in _EXCLUSIVE:
        if holds(job, one) and holds(job, other):
            yield FieldError.invalid("conditions", None, f"cannot have both {one} and {other}")
    for outcome, earlier in _PRECEDED_BY.items():
        if holds(job, outcome) and not holds(job, earlier):
            yield FieldError.invalid("conditions", None, f"cannot have {outcome} without {earlier}")


def _progress_errors(job: Object) -> Errors:
    spec, status = job["spec"], job["status"]
    start, end = status.get("startTime"), status.get("completionTime")
    if end and not holds(job, "Complete"):
        yield FieldError.invalid("completionTime", end, "needs the Complete condition")
    if holds(job, "Complete") and not end:
        yield FieldError.required("completionTime", "a complete job must have one")
    if start and end and end < start:
        yield FieldError.invalid("completionTime", end, "must be equal to or after `startTime`")
    if status.get("ready", 0) > status.get("active", 0) and "ready" in status:
        yield FieldError.invalid("ready", status["ready"], "cannot be more than the active pods")
    if holds(job, "Complete") or holds(job, "Failed"):
        if not start and not (spec["suspend"] and spec.get("completions") == 0):
            yield FieldError.required("startTime", "a finished job must have one")
        for key in ("active", "terminating"):
            if status.get(key, 0) > 0:
                yield FieldError.invalid(key, status[key], "must be 0 for a finished job")
        if pods := status.get("uncountedTerminatedPods"):
            yield FieldError.invalid(
                "uncountedTerminatedPods", pods, "must be empty for a finished job"
            )


def _index_errors(job: Object) -> Errors:
    spec, status = job["spec"], job["status"]
    allowed = {
        "completedIndexes": is_indexed(spec),
        "failedIndexes": "backoffLimitPerIndex" in spec,
    }
    runs: dict[str, list[range]] = {key: [] for key in allowed}
    for key in allowed.keys() & status.keys():
        if not allowed[key]:
            yield FieldError.invalid(key, status[key], "is not kept for this sort of job")
        try:
            runs[key] = (
                parse_indexes(status[key], spec["completions"]) if "completions" in spec else []
            )
        except ValueError as error:
            yield FieldError.invalid(key, status[key], str(error))
    if overlap(*runs.values()):
        yield FieldError.invalid(
            "failedIndexes", status["failedIndexes"], "overlaps completedIndexes"
        )


def _taken_back(new: Object, old: Object, *kinds: str) -> Errors:
    for kind in kinds:
        if holds(old, kind) and not holds(new, kind):
            yield FieldError.invalid("status.conditions", None, f"cannot take back {kind}")


def _success_reversals(new: Object, old: Object) -> Errors:
    yield from _taken_back(new, old, _MET)
    if holds(new, _MET) and not holds(old, _MET) and holds(old, "Complete"):
        yield FieldError.invalid("status.conditions", None, f"cannot add {_MET} to a complete job")


def _reversals(new: Object, old: Object) -> Errors:
    spec, status, was = new["spec"], new["status"], old["status"]
    yield from _taken_back(new, old, "Failed", "Complete", "FailureTarget")
    yield from _success_reversals(new, old)
    # A job that is scaled down forgets the indexes that it no longer has.
    elastic = is_indexed(spec) and spec.get("completions") == spec.get("parallelism")
    for key in ("failed",) if elastic else ("failed", "succeeded"):
        if status.get(key, 0) < was.get(key, 0):
            yield FieldError.invalid(f"status.{key}", status.get(key, 0), "cannot decrease")
    if was.get("completionTime") and status.get("completionTime") not in (
        None,
        was["completionTime"],
    ):
        yield FieldError.immutable("status.completionTime", status.get("completionTime"))
    resumes = holds(old, "Suspended") and condition(new, "Suspended").get("status") == "False"
    moved = was.get("startTime") and status.get("startTime") != was["startTime"]
    if moved and not (spec["suspend"] or resumes):
        why = "startTime cannot be removed for unsuspended job"
        yield FieldError.required("status.startTime", why)


_consistent = all_of(
    fields(status=_counts), at("status", _condition_errors, _progress_errors, _index_errors)
)
STATUS = Update(keep_spec, updating(None, ratcheted(_consistent), _reversals))
TRUSTED_STATUS = Update(keep_spec, updating(fields(status=_counts), _success_reversals))
"""Without JobManagedBy, only the built-in controller reports, and little is checked."""
