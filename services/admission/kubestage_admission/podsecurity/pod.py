"""A pod as the checks read it, and the phrases that they share.

Tools parse these messages, so they keep kube-apiserver's form.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from kubestage.api import pods
from kubestage.api.objects import Object, dig


class Violation(NamedTuple):
    reason: str
    detail: str


class Pod:
    def __init__(self, template: Object, minor: int) -> None:
        self.minor = minor
        """The Kubernetes 1.x whose standard applies."""
        self.spec: Object = template.get("spec") or {}
        self.annotations = pods.annotations_of(template)
        self.containers = pods.containers(self.spec)
        self.volumes: list[Object] = self.spec.get("volumes") or []

    def own(self, *path: str) -> Any:
        return dig(self.spec, "securityContext", *path)

    def where(self, is_bad: Callable[[Any], object], *path: str) -> list[tuple[str, Any]]:
        """Each container's name and setting, where the setting (None if absent) is bad."""
        found = ((c.get("name", ""), dig(c, "securityContext", *path)) for c in self.containers)
        return [(name, value) for name, value in found if is_bad(value)]

    def setters(self, is_bad: Callable[[Any], object], *path: str) -> tuple[str, list[Any]]:
        """Who gives a setting a bad value (`pod and container "a"`), and those values."""
        found = self.where(lambda value: value is not None and is_bad(value), *path)
        who, values = [containers(found)] if found else [], [value for _, value in found]
        if (own := self.own(*path)) is not None and is_bad(own):
            who, values = ["pod", *who], [own, *values]
        return " and ".join(who), values


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(f'"{text}"' for text in texts)


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def named(noun: str, names: Iterable[str]) -> str:
    names = list(names)
    return f"{plural(noun, len(names))} {quoted(names)}"


def containers(found: Iterable[tuple[str, Any]]) -> str:
    return named("container", (name for name, _ in found))


def use(count: int) -> str:
    return "uses" if count == 1 else "use"
