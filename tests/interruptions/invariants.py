"""What must be true of the store once an interrupted write is over. A check yields violations."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

from kubestage.codec import from_protobuf
from tests.interruptions.allocations import held_by, recorded_in

_BITMAP = "ranges/servicenodeports"
_QUOTAS = "resourcequotas/"
# Other invariants judge these.
_APART = (_BITMAP, _QUOTAS)
_CHOSEN_BY_THE_SERVER = re.compile(
    r"[0-9a-f-]{36}|\d{4}-\d\d-\d\dT[\d:]+Z|10\.96\.[\d.]+|fd00:[0-9a-f:]+|\b3\d{4}\b|(made|access)-\w{5}"
)


@cache
def _decoded(data):
    return json.loads(data) if data.startswith(b"{") else from_protobuf(data)


class State(dict):
    """The stored bytes, by key."""

    def objects(self, prefix):
        return [_decoded(data) for key, data in self.items() if key.startswith(prefix)]

    def changes_from(self, earlier):
        """In a form that is the same for each run of one write."""
        keys = {key for key, _ in self.items() ^ earlier.items() if not key.startswith(_APART)}
        return Counter(_masked(key, self.get(key)) for key in keys)


@cache
def _masked(key, data):
    obj = data and _decoded(data)
    if obj:
        obj = obj | {"metadata": obj["metadata"] | {"managedFields": None}}
    return _CHOSEN_BY_THE_SERVER.sub("*", f"{key} {json.dumps(obj, sort_keys=True)}")


@dataclass
class Aftermath:
    write: object
    interruption: str
    code: int
    """0 if there was no answer."""
    before: State
    whole: State
    """What the write leaves when nothing interrupts it."""
    now: State

    @property
    def is_whole(self):
        return self.now.changes_from(self.before) == self.whole.changes_from(self.before)


def _held(state):
    return held_by(state.objects("services/specs/"))


def _recorded(state):
    return recorded_in(state.objects("ipaddresses/"), state.objects(_BITMAP))


def _charges(state):
    used = (each["status"]["used"] for each in state.objects(_QUOTAS))
    return sum((Counter({name: int(n) for name, n in each.items()}) for each in used), Counter())


def happened_whole_or_not_at_all(after):
    made, whole = after.now.changes_from(after.before), after.whole.changes_from(after.before)
    if after.write.is_many:
        wrong = made - whole
    elif after.write.marks_first and after.interruption != "cancellation":
        wrong = [each for each in made - whole if '"deletionGracePeriodSeconds": 0' not in each]
    else:
        wrong = made and made != whole
    if wrong:
        yield f"it made {sorted(made - whole)} and not {sorted(whole - made)}"


def the_answer_is_true(after):
    if 200 <= after.code < 300 and not after.is_whole:
        yield "it succeeded, and was not stored"
    made = after.now.changes_from(after.before)
    if 400 <= after.code < 500 and made and not after.write.is_many:
        yield f"it was refused, and made {list(made)}"


def nothing_stays_allocated(after):
    yield from _recorded(after.now) - _held(after.now)


def nothing_owned_is_released(after):
    yield from _held(after.now) - _recorded(after.now)


def quota_covers_what_is_stored(after):
    """As in kube-apiserver, a charge stays until the quota's controller counts again."""
    least, most = _charges(after.whole if after.is_whole else after.before), _charges(after.whole)
    if not least <= _charges(after.now) <= most:
        yield f"{_charges(after.now)} is not between {least} and {most}"


INVARIANTS = (
    happened_whole_or_not_at_all,
    the_answer_is_true,
    nothing_stays_allocated,
    nothing_owned_is_released,
    quota_covers_what_is_stored,
)


def violations(after, checks=INVARIANTS):
    return {check.__name__: found for check in checks if (found := list(check(after)))}
