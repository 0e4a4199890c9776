"""Compares outcomes, and adds up the agreement."""

from collections import Counter, defaultdict

import orjson

from tests.conformance.shapes import every_field

_ABSENT = "<absent>"
_COLUMNS = ("cases", "differ", "one-sided", "our 500", "its 500", "warnings")


def short(value, limit=110):
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    return text if len(text) <= limit else f"{text[:limit]}..."


def differences(ours, theirs, path="", limit=110):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from differences(
                ours.get(key, _ABSENT), theirs.get(key, _ABSENT), f"{path}.{key}", limit
            )
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, f"{path}[{index}]", limit)
    elif ours != theirs:
        if isinstance(ours, list) and isinstance(theirs, list):
            ours, theirs = (
                [a for a in one if a not in other]
                for one, other in ((ours, theirs), (theirs, ours))
            )
        elif isinstance(ours, str) and isinstance(theirs, str):
            first = next(
                (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), 0
            )
            alike = max(0, first - limit // 4)
            ours, theirs = ours[alike:], theirs[alike:]
        yield f"{path[1:]} is {short(ours, limit)!r}, not {short(theirs, limit)!r}"


def disagreement(ours, theirs):
    """What differs in the status code, the object or the causes, or None."""
    if "seed refused" in ours or "seed refused" in theirs:
        who, outcome = ("the reference", theirs) if "seed refused" in theirs else ("we", ours)
        return f"{who} refused the seed: {outcome['message']}"
    if ours["code"] != theirs["code"]:
        why = (theirs.get("message") or ours.get("message", "")).partition(" is invalid: ")
        return f"{ours['code']}, not {theirs['code']}: {short(why[2] or why[0], 260)}"
    if ours.get("causes") != theirs.get("causes"):
        extra, lacking = set(ours["causes"]), set(theirs["causes"])
        return f"extra {sorted(extra - lacking)[:3]}, lacking {sorted(lacking - extra)[:3]}"
    return "; ".join(list(differences(ours.get("body"), theirs.get("body")))[:2]) or None


class Report:
    def __init__(self, seeds_may_be_refused=False):
        """A seed that needs a gate is rightly refused while that is off."""
        self._seeds_may_be_refused = seeds_may_be_refused
        self.counts = defaultdict(Counter)
        self.findings = defaultdict(lambda: defaultdict(list))
        self._fields, self._reached = {}, defaultdict(set)

    def add(self, seed, case, ours, theirs):
        # The case was never sent. The seed's own create is another, which compares the refusals.
        if self._seeds_may_be_refused and "seed refused" in ours and "seed refused" in theirs:
            return
        if seed.kind not in self._fields:
            self._fields[seed.kind] = set(every_field(seed.struct))
        if case.operation != "select":
            self._reached[seed.kind].add(case.field)
        counts = self.counts[seed.kind]
        counts["cases"] += 1
        counts["refused"] += theirs["code"] >= 300
        counts["our 500"] += ours["code"] == 500
        if finding := disagreement(ours, theirs):
            if theirs["code"] == 500 and 400 <= ours["code"] < 500:
                counts["its 500"] += 1
                return
            counts["differ"] += 1
            counts["one-sided"] += theirs["code"] != 500 and (ours["code"] < 300) != (
                theirs["code"] < 300
            )
        elif len(ours.get("warnings", ())) != len(theirs.get("warnings", ())):
            counts["warnings"] += 1
            finding = f"warns {short(ours['warnings'], 200)}, not {short(theirs['warnings'], 300)}"
        if finding:
            change = f" = {short(case.edits[-1][1], 60)!r}" if case.edits else ""
            field = "(seed)" if "refused the seed" in finding else case.field or "(whole)"
            self.findings[seed.kind][field].append(
                f"{case.operation} {seed.name}{change}: {finding}"
            )

    @property
    def total(self):
        return sum(self.counts.values(), Counter())

    def disagreements(self, examples=2, fields=None):
        for kind, by_field in self.findings.items():
            yield f"\n{kind}"
            for field, findings in list(by_field.items())[:fields]:
                yield f"  {field} ({len(findings)})"
                yield from (f"    {finding}" for finding in findings[:examples])

    def summary(self):
        def row(name, counts, kinds):
            reached = sum(len(self._reached[kind] & self._fields[kind]) for kind in kinds)
            share = reached / sum(len(self._fields[kind]) for kind in kinds)
            numbers = "".join(f"{counts[column]:>10}" for column in _COLUMNS)
            return (
                f"{name:<66}{numbers}{1 - counts['differ'] / counts['cases']:>10.2%}{share:>10.1%}"
            )

        yield f"{'kind':<66}" + "".join(f"{name:>10}" for name in (*_COLUMNS, "agree", "fields"))
        yield from (row(kind, counts, [kind]) for kind, counts in sorted(self.counts.items()))
        yield row("all", self.total, self.counts)
        yield "warnings: cases that agree, but bring another number of warnings"
