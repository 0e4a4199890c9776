"""Reads a user's YAML or JSON configuration file into a typed structure."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, dataclass_transform

import msgspec

from kubestage import codec
from kubestage.api.errors import ApiError
from kubestage.codec.formats import encoding_of
from kubestage.flags import FlagError

T = TypeVar("T")

_LARGEST_FILE = 16 << 20
_PLACE = re.compile(r" - at `\$\.?(.*)`$")


class ConfigError(FlagError):
    def __init__(self, path: str | Path, cause: str, place: str = "") -> None:
        super().__init__(f"{path}: {place}: {cause}" if place else f"{path}: {cause}")


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Section(msgspec.Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    """A base for a file's parts. `__post_init__` may raise ValueError, which gets its place."""


def read(path: str | Path, shape: type[T]) -> T:
    return convert(load(path), shape, path)


def read_bytes(path: str | Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise ConfigError(path, error.strerror or str(error)) from None
    if len(content) > _LARGEST_FILE:
        raise ConfigError(path, f"the file is larger than {_LARGEST_FILE >> 20} MiB")
    return content


def read_text(path: str | Path) -> str:
    """With no BOM, and with `\\n` for every line ending."""
    content = read_bytes(path)
    try:
        text = content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        raise ConfigError(path, f"byte {error.start} is not {error.encoding.upper()}") from None
    return re.sub(r"\r+\n|\r", "\n", text)


def load(path: str | Path) -> Any:
    """The file's one document."""
    try:
        documents, duplicates = _parse(read_text(path))
    except ApiError as error:
        raise ConfigError(path, error.message) from None
    if duplicates:
        raise ConfigError(path, f"{duplicates[0]}: one of its values would be lost")
    if len(documents) != 1:
        raise ConfigError(path, f"expected one document, found {len(documents)}")
    return documents[0]


def convert(value: Any, shape: type[T], path: str | Path, place: str = "") -> T:
    """Checks a value that was found at `place` in the file at `path`."""
    try:
        return msgspec.convert(_without_nulls(value), shape)
    except msgspec.ValidationError as error:
        inner = _PLACE.search(str(error))
        where = ".".join(filter(None, (place, inner and inner[1])))
        raise ConfigError(path, _PLACE.sub("", str(error)), where) from None


def beside(path: str | Path, named: str) -> Path:
    """A file that the one at `path` names, perhaps relative to itself."""
    return Path(path).parent / named


def _parse(text: str) -> tuple[list[Any], list[str]]:
    """The documents, and the keys that are given twice. YAML lacks some of JSON's escapes."""
    if text.lstrip().startswith("{"):
        with suppress(ApiError):
            parsed = codec.parse(text.encode(), codec.JSON)
            return [parsed.value], parsed.duplicates
    duplicates: list[str] = []
    return codec.load_yaml(text, duplicates), duplicates


def _without_nulls(value: Any) -> Any:
    """A key with nothing after it is a key that was not given."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
