"""Reads a request's steps: who took its time, and who made it fail."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kubestage.pb.timing_pb2 import Step


@dataclass
class Charge:
    seconds: float = 0.0
    queued: float = 0.0
    """The part of them in which a stage had a call, and was busy with others."""


def _unexplained(step: Step) -> float:
    """Its steps may overlap, and may outlast it."""
    left, reached = step.seconds, 0.0
    for inner in sorted(step.steps, key=lambda each: each.after):
        end = min(inner.after + inner.seconds, step.seconds)
        left -= max(0.0, end - max(inner.after, reached))
        reached = max(reached, end)
    return max(0.0, left)


def _within(step: Step, stage: str) -> Iterator[tuple[Step, str]]:
    """Its steps, each with the stage that it ran in."""
    for inner in step.steps:
        yield inner, step.waits_for if inner.kind == Step.SERVED else stage


def charges(root: Step, stage: str) -> dict[str, Charge]:
    """By stage, `etcd`, `webhook NAME`, `client` and so on. The largest is first."""
    found: defaultdict[str, Charge] = defaultdict(Charge)

    def charge(step: Step, stage: str, is_queued: bool) -> None:
        account, seconds = found[step.waits_for or stage], _unexplained(step)
        account.seconds += seconds
        # A stage that gave no timing may have been at work.
        is_timed = any(inner.kind == Step.SERVED for inner in step.steps)
        account.queued += seconds if is_queued or is_timed else 0.0
        for inner, its_stage in _within(step, stage):
            charge(inner, its_stage, step.kind == Step.STAGE_CALL and inner.kind == Step.WORK)

    charge(root, stage, False)
    return dict(sorted(found.items(), key=lambda item: -item[1].seconds))


def culprit(step: Step, stage: str, code: int) -> str | None:
    """Who began the failure that the request ended with, or None if no step had one."""
    inside = list(_within(step, stage))[::-1]
    for inner, its_stage in inside:
        if inner.error or inner.code == code:
            return culprit(inner, its_stage, code) or inner.waits_for or its_stage
    if step.error or step.code == code:
        return None
    # A stage can pass a failure on as its reply.
    return next(filter(None, (culprit(*each, code) for each in inside)), None)
