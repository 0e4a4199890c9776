"""Which webhooks, or which policies, run again in the second pass."""

from collections.abc import Iterator
from contextlib import contextmanager

from kubestage.api.objects import Object, clone
from kubestage_admission.request import AdmissionRequest


class Reinvocation:
    """One runs again if it asked to, and the object has changed since it ran."""

    def __init__(self, request: AdmissionRequest) -> None:
        self._request = request
        self._satisfied: set[str] = set()
        self._due: set[str] = set()
        self._left_as: Object | None = None

    def is_due(self, name: str) -> bool:
        return not self._request.second_pass or name in self._due

    def ran(self, name: str, changed: bool, if_needed: bool) -> None:
        if changed:
            self._request.wants_second_pass = True
            self._object_changed()
        if if_needed:
            self._satisfied.add(name)

    def _object_changed(self) -> None:
        self._due |= self._satisfied
        self._satisfied.clear()

    @classmethod
    @contextmanager
    def of(cls, plugin: object, request: AdmissionRequest) -> Iterator["Reinvocation"]:
        state: Reinvocation = request.memory.setdefault(plugin, cls(request))
        if state._satisfied and request.object != state._left_as:
            state._object_changed()
        yield state
        if state._satisfied:
            state._left_as = clone(request.object)
