"""Scenarios: runs of requests that each server gets in the same order, and whose replies agree."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import orjson

from tests.conformance.report import differences, short
from tests.harness import Create
from tests.harness.messages import comparable_status
from tests.harness.steps import Play

_COLUMNS = ("cases", "refused", "differ", "one-sided", "our 500", "its 500", "listed")
# Refusals that mark one of the deliberate improvements in docs/limits.md.
IMPROVED = re.compile(
    r"cannot unmarshal number (?:\d{10,}|[\d.]+e\+[1-9]\d) into a field of type int"
    r"|request to convert CR to an invalid group/version: autoscaling/v1"
    r"|unsupported conversion to ref.Val"
)


class Scenario(NamedTuple):
    name: str
    run: Callable
    """Takes a server, and gives an outcome with a `code` for each of its cases, by name."""


def played(name, steps):
    """Each step that is compared is a case. Cluster-wide objects that it made are removed."""
    steps = list(steps)

    def run(server):
        play, outcomes, done = Play(server), {}, []
        try:
            for step in steps:
                replace(step, exact=True).run(play)
                done.append(step)
                if len(play.transcript) > len(outcomes):
                    outcome = play.transcript[-1]
                    body = comparable_status(outcome["body"], whole=step.exact)
                    outcome = outcome | {"body": body}
                    if outcome["code"] >= 400 and IMPROVED.search(play.replies[-1].text):
                        outcome["is_listed"] = True
                    outcomes[f"{len(outcomes)} {_label(step)}"] = outcome
        finally:
            _remove_shared(play, done)
        return outcomes

    return Scenario(name, run)


def _label(step):
    sent = getattr(step, "patch", None) or getattr(step, "body", None) or getattr(step, "obj", "")
    words = [type(step).__name__, getattr(step, "method", ""), getattr(step, "url", "")]
    words += [step.subresource, getattr(step, "type", ""), getattr(step, "manager", "")]
    words += [step.params or "", step.headers or "", step.note or sent]
    return " ".join(
        word if isinstance(word, str) else orjson.dumps(word, default=repr).decode()
        for word in words
        if word
    )


def _remove_shared(play, steps):
    for step in reversed(steps):
        is_kept = isinstance(step, Create) and step.setup and not step.subresource
        if is_kept and "/namespaces/" not in (path := step.path(play, step.obj)):
            play.server.request("DELETE", path)


def _outcomes(scenario, server):
    """A scenario that cannot be set up is a case on which the servers differ."""
    try:
        return scenario.run(server)
    except AssertionError as error:
        return {f"set up on {server.name}": {"code": 599, "body": str(error)}}


class Tally:
    def __init__(self):
        self.counts = defaultdict(Counter)
        self.findings = defaultdict(list)

    def run(self, family, scenarios, ours, theirs, at_once=2):
        def both(scenario):
            with ThreadPoolExecutor(1) as beside:
                expected = beside.submit(_outcomes, scenario, theirs)
                return scenario, _outcomes(scenario, ours), expected.result()

        with ThreadPoolExecutor(at_once) as pool:
            for scenario, actual, expected in pool.map(both, scenarios):
                for case in expected | actual:
                    missing = {"code": 0}
                    pair = actual.get(case, missing), expected.get(case, missing)
                    self.add(family, f"{scenario.name}: {case}", *pair)

    def add(self, family, case, ours, theirs):
        counts = self.counts[family]
        counts["cases"] += 1
        counts["refused"] += theirs["code"] >= 300
        counts["our 500"] += ours["code"] == 500 != theirs["code"]
        is_listed = ours.pop("is_listed", False) | theirs.pop("is_listed", False)
        if theirs["code"] == 500 and 400 <= ours["code"] < 500:
            counts["its 500"] += 1
        elif ours != theirs and is_listed:
            counts["listed"] += 1
        elif ours != theirs:
            counts["differ"] += 1
            is_one_sided = (ours["code"] < 300) != (theirs["code"] < 300)
            counts["one-sided"] += is_one_sided and theirs["code"] != 500
            self.findings[family].append((case, _finding(ours, theirs)))

    @property
    def total(self):
        return sum(self.counts.values(), Counter())

    def disagreements(self, examples=2):
        for family in self.findings:
            yield f"\n{family}"
            yield from self.disagreements_in(family, examples)

    def disagreements_in(self, family, examples):
        """Those that differ only in names and numbers are shown together."""
        alike = defaultdict(list)
        for case, finding in self.findings.get(family, ()):
            alike[re.sub(r"\d+|\\?[\"'].*?[\"']", "", finding)[:150]].append((case, finding))
        for group in sorted(alike.values(), key=len, reverse=True):
            for case, finding in sorted(group, key=lambda each: len(each[0]))[:examples]:
                yield f"  ({len(group)}) {short(case, 420)}\n      {finding}"

    def summary(self):
        yield f"{'family':<20}" + "".join(f"{name:>10}" for name in (*_COLUMNS, "agree"))
        for name, counts in (*self.counts.items(), ("all", self.total)):
            numbers = "".join(f"{counts[column]:>10}" for column in _COLUMNS)
            yield f"{name:<20}{numbers}{1 - counts['differ'] / counts['cases']:>10.2%}"
        yield "refused: those that the reference refuses"
        yield "one-sided: those that differ by one server's accepting what the other refuses"
        yield "its 500: we answer 4xx to its 500, as meant; these do not count as differing"
        yield "listed: other deliberate improvements, which do not count either"


def _finding(ours, theirs):
    if ours["code"] == theirs["code"]:
        return "; ".join(list(differences(ours, theirs, limit=260))[:2])
    said = (each.get("body", "") if each["code"] >= 300 else "" for each in (ours, theirs))
    told = (
        short(
            body.get("message") or body.get("details") or body if isinstance(body, dict) else body,
            300,
        )
        for body in said
    )
    return "{} {}, not {} {}".format(ours["code"], next(told), theirs["code"], next(told))
