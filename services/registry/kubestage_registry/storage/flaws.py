"""Which of a collection's present values cannot be read, for the log and the metrics too."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from weakref import WeakSet

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kubestage.api.errors import ApiError
from kubestage_registry.storage.cipher import key_name

log = logging.getLogger(__name__)

# A missing key makes thousands unreadable at once.
_MOST_LOGGED = 100
_MOST_IN_METRICS = 20
_LONGEST_KEY_SHOWN = 600
# As long as a revoked right may last.
_OPENING_SECONDS = 1.0


class Unreadable(ApiError):
    """A stored value cannot be decrypted, or is not the object that its key names."""

    def __init__(self, cause: ApiError) -> None:
        super().__init__(cause.code, cause.reason, cause.message, cause.details)


class Flaws:
    def __init__(self, folder: str, on_mended: Callable[[], None]) -> None:
        self.found: set[str] = set()
        """Keys within the collection. A value is decoded, and so judged, when first wanted."""
        self.sealed: set[str] = set()
        """Those that are not decrypted, including any that a KMS plugin is being asked for."""
        self._key_names: dict[str, str] = {}
        self._folder = folder
        self._on_mended = on_mended
        self._untried: set[str] = set()
        self._opening_until = 0.0

    @property
    def opening(self) -> bool:
        """Whether values that have just arrived are likely to be decrypted in a moment."""
        return bool(self._untried) and time.monotonic() < self._opening_until

    def note_sealed(self, key: str, stored: bytes = b"") -> None:
        self._key_names[key] = key_name(stored)
        if not self._untried:
            self._opening_until = time.monotonic() + _OPENING_SECONDS
        self._untried.add(key)
        self.sealed.add(key)

    def note(self, key: str, why: str) -> None:
        self._untried.discard(key)
        if key not in self.found:
            self.found.add(key)
            _flawed.add(self)
            if len(self.found) <= _MOST_LOGGED:
                fields = {"key": self._shown(key), "why": why[: 2 * _LONGEST_KEY_SHOWN]}
                log.warning("a stored value cannot be read", extra=fields)

    def clear(self, key: str) -> None:
        self.sealed.discard(key)
        self._key_names.pop(key, None)
        self._untried.discard(key)
        if key in self.found:
            self.found.remove(key)
            self._on_mended()

    def leave_metrics(self) -> None:
        """For a registry that stops in a process that goes on."""
        _flawed.discard(self)

    def undecrypted(self) -> list[str]:
        """For each value that could not be decrypted, the encryption key that it names."""
        names = self._key_names.copy()
        return [name for key, name in names.items() if key in self.found]

    def some_keys(self) -> list[str]:
        return [self._shown(key) for key in list(islice(self.found, _MOST_IN_METRICS))]

    def _shown(self, key: str) -> str:
        return (self._folder + key)[:_LONGEST_KEY_SHOWN]


class _Metrics(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        flawed = list(_flawed)
        yield GaugeMetricFamily(
            "kubestage_unreadable_values",
            "Stored values that this registry has found it cannot read.",
            sum(len(each.found) for each in flawed),
        )
        named = GaugeMetricFamily(
            "kubestage_unreadable_value_info",
            f"The keys of up to {_MOST_IN_METRICS} of them.",
            labels=["key"],
        )
        for key in sorted({key for each in flawed for key in each.some_keys()})[:_MOST_IN_METRICS]:
            named.add_metric([key], 1)
        yield named
        lacking = GaugeMetricFamily(
            "kubestage_undecryptable_values",
            "Stored values that this registry cannot decrypt, by the provider and key they name.",
            labels=["encryption_key"],
        )
        counts = Counter(name for each in flawed for name in each.undecrypted())
        for name, count in counts.most_common(_MOST_IN_METRICS):
            lacking.add_metric([name], count)
        yield lacking


_flawed: WeakSet[Flaws] = WeakSet()
REGISTRY.register(_Metrics())
