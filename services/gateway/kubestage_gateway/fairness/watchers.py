"""How many of this gateway's watches a write would wake, which is part of what it costs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from kubestage_gateway.requestinfo import RequestInfo


class Watchers:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, str, str]] = Counter()

    @contextmanager
    def counting(self, watch: RequestInfo) -> Iterator[None]:
        key = watch.group, watch.resource, watch.namespace, watch.name
        # A kubelet's watch hears only of its own pods, so few of those wake at once.
        weight = int("spec.nodeName=" not in watch.field_selector)
        self._counts[key] += weight
        try:
            yield
        finally:
            self._counts[key] -= weight
            if not self._counts[key]:
                del self._counts[key]

    def woken_by(self, write: RequestInfo) -> int:
        scopes = {("", ""), (write.namespace, ""), ("", write.name), (write.namespace, write.name)}
        return sum(self._counts.get((write.group, write.resource, *each), 0) for each in scopes)
