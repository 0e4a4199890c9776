"""Decides whether one type may stand for another, and learns unknown types by doing so."""

from collections.abc import Callable, Sequence

from kubestage.cel.tree import ANY, BROKEN, DYNAMIC, Type

PLACEHOLDERS = ("T", "K", "V")
"""In a function's signature."""
_UNKNOWN = "_var"
_NEVER_NULL = {"bool", "bytes", "double", "int", "uint", "string", "list", "map", "type"}


def is_dynamic(kind: Type) -> bool:
    return kind in (DYNAMIC, ANY)


def is_unknown(kind: Type) -> bool:
    return kind.name.startswith(_UNKNOWN)


def more_general(first: Type, second: Type) -> Type:
    return first if _covers(first, second) else second


def _covers(wide: Type, narrow: Type) -> bool:
    if is_dynamic(wide) or is_unknown(wide):
        return True
    if wide.name != narrow.name:
        return False
    return wide.name == "type" or all(map(_covers, wide.parameters, narrow.parameters))


class Inference:
    """`step` is called for each piece of work, since a short expression can have a huge type."""

    def __init__(self, step: Callable[[], None]) -> None:
        self._step = step
        self._learnt: dict[Type, Type] = {}
        self._trail: list[tuple[Type, Type | None]] = []
        self._count = 0

    def unknown(self) -> Type:
        self._count += 1
        return Type(f"{_UNKNOWN}{self._count - 1}")

    def instance(self, signature: Sequence[Type]) -> list[Type]:
        """With a new unknown for each placeholder."""
        unknowns: dict[str, Type] = {}

        def filled(kind: Type) -> Type:
            if kind.name in PLACEHOLDERS:
                return unknowns.get(kind.name) or unknowns.setdefault(kind.name, self.unknown())
            return Type(kind.name, tuple(map(filled, kind.parameters))) if kind.parameters else kind

        return list(map(filled, signature))

    def resolved(self, kind: Type, *, finally_: bool = False) -> Type:
        """With all that has been learnt. At the end, what is still unknown is `dyn`."""
        self._step()
        if kind.parameters:
            inner = [self.resolved(each, finally_=finally_) for each in kind.parameters]
            return Type(kind.name, tuple(inner))
        if kind in self._learnt:
            return self.resolved(self._learnt[kind], finally_=finally_)
        return DYNAMIC if finally_ and is_unknown(kind) else kind

    def fit(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        """Nothing is learnt unless all of them fit."""
        self._trail.clear()
        if len(given) == len(wanted) and all(map(self._fits, given, wanted)):
            return True
        for unknown, before in reversed(self._trail):
            if before is None:
                del self._learnt[unknown]
            else:
                self._learnt[unknown] = before
        return False

    def _fits(self, given: Type, wanted: Type) -> bool:
        self._step()
        if is_unknown(wanted):
            was_known = wanted in self._learnt
            if self._settle(wanted, given):
                return True
            if was_known:
                return False
        if is_unknown(given):
            return self._settle(given, wanted)
        if given in (DYNAMIC, ANY, BROKEN) or wanted in (DYNAMIC, ANY, BROKEN):
            return True
        if "null_type" in (given.name, wanted.name):
            return _NEVER_NULL.isdisjoint((given.name, wanted.name))
        if given.name != wanted.name:
            return False
        return given.name == "type" or all(map(self._fits, given.parameters, wanted.parameters))

    def _settle(self, unknown: Type, kind: Type) -> bool:
        known = self._learnt.get(unknown)
        if kind in (unknown, known):
            return True
        if known is not None:
            if not self._fits(kind, known):
                return False
            kind = more_general(kind, known)
        if self._mentions(kind, unknown):
            return known is not None
        self._trail.append((unknown, self._learnt.get(unknown)))
        self._learnt[unknown] = kind
        return True

    def _mentions(self, kind: Type, unknown: Type) -> bool:
        self._step()
        inner = (self._learnt[kind],) if kind in self._learnt else kind.parameters
        return kind == unknown or any(self._mentions(each, unknown) for each in inner)
