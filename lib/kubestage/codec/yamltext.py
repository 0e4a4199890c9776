"""Reads YAML as Go's reader does, into values that JSON can hold."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from kubestage import offloop
from kubestage.api.quoting import bare, quoted
from kubestage.codec.formats import MAX_DEPTH, Malformed, Parsed, encoding_of, hint_at, too_deep
from kubestage.codec.jsontext import check_depth, note_duplicate, parse_json
from kubestage.codec.yamlscalars import plain_scalar, tagged_scalar

MAX_ALIASED_BYTES = 3 << 20
"""What all of an input's aliases may expand to, measured as JSON."""

# libyaml compares each directive with every other, and copies its prefix into each tag.
MAX_TAG_DIRECTIVES = 100
MAX_TAG_LENGTH = 1000

_TAG_DIRECTIVE = re.compile("%TAG(?<![^\n\r\x85\u2028\u2029\ufeff]%TAG)")
_DROPPED = "the body has more than one YAML document: only the first was read"


def load_yaml(text: str | bytes, duplicates: list[str] | None = None) -> list[Any]:
    """Every document that is not empty. Raises Malformed, which is a ValueError."""
    found: list[str] = []
    documents = list(_documents(text, found))
    if duplicates is not None:
        duplicates += dict.fromkeys(found)
    return documents


def parse_yaml(body: bytes) -> Parsed:
    if body.startswith(b"{"):
        # Most clients apply JSON, and call it YAML.
        with suppress(Malformed):
            return parse_json(body)
    duplicates: list[str] = []
    documents = _documents(body, duplicates)
    parsed = Parsed(next(documents, None), list(dict.fromkeys(duplicates)))
    with suppress(Malformed):
        if next(documents, None) is None:
            return parsed
    parsed.warnings.append(_DROPPED)
    return parsed


def _documents(data: str | bytes, duplicates: list[str]) -> Iterator[Any]:
    import yaml

    try:
        text = data if isinstance(data, str) else data.decode(encoding_of(data))
        # Files that were joined end to end have a mark at the start of each.
        text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        if len(_TAG_DIRECTIVE.findall(text)) > MAX_TAG_DIRECTIVES:
            raise Malformed(f"yaml: there may be {MAX_TAG_DIRECTIVES} %TAG directives")
        reader = _Reader(yaml.parse(text, yaml.CSafeLoader), duplicates)
        yield from reader.documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, found = (mark.line + 1, text[mark.index : mark.index + 1]) if mark else (1, "")
        raise Malformed(f"yaml: line {line}: {error.problem}{hint_at(found)}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise Malformed(f"yaml: {' '.join(str(error).split())}") from None


class _Reader:
    """Builds values from the parser's events, which are told apart by their class's name."""

    def __init__(self, events: Iterator[Any], duplicates: list[str]) -> None:
        self._events = events
        self._duplicates = duplicates
        self._anchors: dict[str, Any] = {}
        self._aliased = 0
        self._path: list[str | int] = []

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                self._anchors.clear()
                document = self._value(next(self._events))
                if self._anchors:
                    check_depth(document)
                if document is not None:
                    yield document

    def _value(self, event: Any) -> Any:
        offloop.charge(10)
        name = type(event).__name__
        if name == "AliasEvent":
            return self._alias(event)
        if event.tag and len(event.tag) > MAX_TAG_LENGTH:
            raise _refused(event, f"a tag may have {MAX_TAG_LENGTH} characters")
        if name == "ScalarEvent":
            value = self._scalar(event)
        elif len(self._path) >= MAX_DEPTH:
            raise too_deep()
        else:
            value = self._mapping() if name == "MappingStartEvent" else self._sequence()
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> Any:
        try:
            if event.tag:
                return tagged_scalar(event.tag, event.value)
            return event.value if event.style else plain_scalar(event.value)
        except ValueError as error:
            raise _refused(event, str(error)) from None

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _refused(
                event, f"the anchor {quoted(bare(event.anchor))} is unknown, or contains itself"
            )
        try:
            written = orjson.dumps(self._anchors[event.anchor])
        except orjson.JSONEncodeError:
            raise too_deep() from None
        offloop.charge(len(written) // 2)
        self._aliased += len(written)
        if self._aliased > MAX_ALIASED_BYTES:
            limit = f"aliases may expand to {MAX_ALIASED_BYTES >> 20} MiB"
            raise _refused(event, f"document contains excessive aliasing: {limit}")
        return orjson.loads(written)

    def _sequence(self) -> list[Any]:
        items: list[Any] = []
        for event in self._events:
            if type(event).__name__ == "SequenceEndEvent":
                break
            self._path.append(len(items))
            items.append(self._value(event))
            self._path.pop()
        return items

    def _mapping(self) -> dict[str, Any]:
        members: dict[str, Any] = {}
        times_written: dict[str, int] = {}
        for event in self._events:
            if type(event).__name__ == "MappingEndEvent":
                break
            key = self._key(event)
            self._path.append(key)
            value = self._value(next(self._events))
            if key == "<<" and not getattr(event, "style", True):
                for merged in reversed(value) if isinstance(value, list) else (value,):
                    if not isinstance(merged, dict):
                        raise _refused(event, "<< merges a map, or a list of maps")
                    for name, member in merged.items():
                        self._note_if_repeated(name, times_written)
                        members[name] = member
            else:
                self._note_if_repeated(key, times_written)
                members[key] = value
            self._path.pop()
        return members

    def _note_if_repeated(self, key: str, times_written: dict[str, int]) -> None:
        times = times_written[key] = times_written.get(key, 0) + 1
        if times == 2:
            note_duplicate([*self._path[:-1], key], self._duplicates)

    def _key(self, event: Any) -> str:
        is_collection = type(event).__name__ in ("MappingStartEvent", "SequenceStartEvent")
        key = None if is_collection else self._value(event)
        if isinstance(key, str):
            return key
        if isinstance(key, int | float):
            return orjson.dumps(key).decode()
        raise _refused(event, "a key must be a string, a number or a boolean")


def _refused(event: Any, problem: str) -> Malformed:
    return Malformed(f"yaml: line {event.start_mark.line + 1}: {problem}")
