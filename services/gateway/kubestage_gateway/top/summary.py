"""Sums the replicas' vitals by stage, and says what to scale. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

from kubestage import STAGES
from kubestage.api.objects import Object
from kubestage.pb.load_pb2 import Vitals, Wait
from kubestage.runtime.embedded import NAME as EMBEDDED

BUSY_CPU = 0.7
_NOTABLE_WAITING = 0.5
_NOTABLE_WAIT_SECONDS = 0.01
# A reply from etcd or a webhook takes a few turns of its caller's loop, which are not its fault.
_TURNS_FOR_A_REPLY = 4


@dataclass
class Row:
    """A stage, etcd or a webhook."""

    name: str
    calls_per_second: float
    errors_per_second: float
    waiting: float
    """How many calls wait for it at a time."""
    wait_seconds: float
    """For each call."""
    replicas: int | None = None
    cpu: float | None = None
    busiest_cpu: float | None = None
    loop_lag_seconds: float | None = None


def _stage(name: str, everyone: Sequence[Vitals]) -> Row:
    own = [each for each in everyone if each.stage == name]
    waits = [each.waits[name] for each in everyone if name in each.waits]
    seen = [each.peers[name] for each in everyone if name in each.peers]
    # A stage of another make sends no vitals, and is known only by its callers'.
    counted: Sequence[Vitals | Wait] = own or waits
    calls, waiting = sum(each.calls_per_second for each in counted), sum(w.waiting for w in waits)
    # A call that never arrived is known only to its caller.
    errors = max(sum(each.errors_per_second for each in known) for known in (own, waits))
    row = Row(name, calls, errors, waiting, waiting / calls if calls else 0.0)
    row.replicas = max(seen) if seen else sum(each.ready for each in own) if own else None
    if own:
        row.cpu, row.busiest_cpu = fmean(each.cpu for each in own), max(each.cpu for each in own)
        row.loop_lag_seconds = max(each.loop_lag_seconds for each in own)
    return row


def _outside(everyone: Sequence[Vitals], turns_excused: int = 0) -> list[Row]:
    rows: defaultdict[str, Row] = defaultdict(lambda: Row("", 0.0, 0.0, 0.0, 0.0))
    for caller in everyone:
        for name, wait in caller.waits.items():
            if name not in (*STAGES, EMBEDDED) and wait.calls_per_second:
                excused = turns_excused * caller.loop_lag_seconds * wait.calls_per_second
                row = rows[name]
                row.calls_per_second += wait.calls_per_second
                row.errors_per_second += wait.errors_per_second
                row.waiting += max(0.0, wait.waiting - excused)
    for name, row in rows.items():
        row.name, row.wait_seconds = name, row.waiting / row.calls_per_second
    return sorted(rows.values(), key=lambda row: row.name)


def _about_a_stage(row: Row) -> str:
    wait, busiest = f"calls wait {row.wait_seconds * 1e3:.0f} ms for it", row.busiest_cpu
    if busiest is None or row.cpu is None:
        return f"Scale {row.name}: {wait}."
    facts = f"it uses {busiest:.0%} of a core, and {wait}"
    if row.name == EMBEDDED:
        return f"The one process is the limit: {facts}. Run the stages apart to scale them."
    if busiest >= BUSY_CPU and row.cpu <= 0.6 * busiest:
        return f"One replica of {row.name} has most of the load: {facts}. Spread the clients."
    starved = "" if busiest >= BUSY_CPU else " Check too that each replica has a core to itself."
    return f"Scale {row.name}: {facts}.{starved}"


def verdict(stages: Sequence[Row], outside: Sequence[Row]) -> tuple[str, str]:
    """What limits the cluster, if anything does, and a line that says so."""
    for row in stages:
        if row.replicas == 0:
            return row.name, f"Start {row.name}: it has no ready replica."
    busy = [row for row in stages if (row.busiest_cpu or 0) >= BUSY_CPU]
    slow = [row for row in outside if row.wait_seconds >= _NOTABLE_WAIT_SECONDS]
    awaited = [row for row in (*stages, *slow) if row.waiting >= _NOTABLE_WAITING]
    if (limit := max(busy or awaited, key=lambda row: row.waiting, default=None)) is None:
        return "", "Nothing needs scaling."
    if limit in stages:
        return limit.name, _about_a_stage(limit)
    wait = f"calls wait {limit.wait_seconds * 1e3:.0f} ms for it"
    return limit.name, f"The limit is {limit.name}: {wait}. More replicas will not help."


def _as_json(facts: Object) -> Object:
    def camel(name: str) -> str:
        first, *rest = name.split("_")
        return first + "".join(map(str.title, rest))

    return {camel(k): round(v, 6) if isinstance(v, float) else v for k, v in facts.items()}


def summary(reports: Iterable[Vitals]) -> Object:
    """A replica may have reported to several registries."""
    oldest_first = sorted(reports, key=lambda each: -each.age_seconds)
    latest = {(each.stage, each.replica): each for each in oldest_first}
    everyone = [latest[key] for key in sorted(latest)]
    is_embedded = any(each.stage == EMBEDDED for each in everyone)
    stages = [_stage(name, everyone) for name in ([EMBEDDED] if is_embedded else STAGES)]
    outside = _outside(everyone)
    limit, advice = verdict(stages, _outside(everyone, _TURNS_FOR_A_REPLY))
    shown = ("stage", "replica", "ready", "calls_per_second", "cpu", "loop_lag_seconds")
    return {
        "limit": limit,
        "advice": advice,
        "stages": [_as_json(asdict(row)) for row in stages],
        "outside": [
            _as_json({k: v for k, v in asdict(r).items() if v is not None}) for r in outside
        ],
        "replicas": [_as_json({key: getattr(each, key) for key in shown}) for each in everyone],
    }
