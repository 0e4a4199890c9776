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


def _awaited(step: Step) -> list[float]:
    """How long it waited for each of its steps. Of those that overlap, the last to end counts."""
    waits, until = [0.0] * len(step.steps), step.seconds
    for index, inner in sorted(enumerate(step.steps), key=lambda e: -e[1].after - e[1].seconds):
        began = max(inner.after, 0.0)
        waits[index] = max(0.0, min(inner.after + inner.seconds, until) - began)
        until = min(until, began)
    return waits


def _within(step: Step, stage: str) -> Iterator[tuple[Step, str]]:
    """Its steps, each with the stage that it ran in."""
    for inner in step.steps:
        yield inner, step.waits_for if inner.kind == Step.SERVED else stage


def charges(root: Step, stage: str) -> dict[str, Charge]:
    """By stage, `etcd`, `webhook NAME`, `client` and so on: largest first, in sum the whole."""
    found: defaultdict[str, Charge] = defaultdict(Charge)

    def charge(step: Step, stage: str, share: float, is_queued: bool) -> None:
        account, waits = found[step.waits_for or stage], _awaited(step)
        seconds = share * max(0.0, step.seconds - sum(waits))
        account.seconds += seconds
        # A stage that gave no timing may have been at work.
        is_timed = any(inner.kind == Step.SERVED for inner in step.steps)
        account.queued += seconds if is_queued or is_timed else 0.0
        for (inner, its_stage), wait in zip(_within(step, stage), waits, strict=True):
            if wait:
                is_a_queue = step.kind == Step.STAGE_CALL and inner.kind == Step.WORK
                charge(inner, its_stage, share * wait / inner.seconds, is_a_queue)

    charge(root, stage, 1.0, False)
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
