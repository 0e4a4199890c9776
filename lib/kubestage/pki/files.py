"""Files that a running process may read at any moment."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def replace_file(
    path: Path, content: bytes, *, private: bool = False, durable: bool = False
) -> None:
    """Swap in new content in one step. A file that already holds it is left untouched.

    `durable` is for what cannot be made again: a loss of power must not leave it empty.
    """
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, private=private, durable=durable) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, *, private: bool = False, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. After a failure nothing is left."""
    name = ""
    try:
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        with os.fdopen(descriptor, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(name).chmod(0o600 if private else 0o644)
        # Root renews keys that belong to a container's user, who may be reading them.
        with suppress(OSError):
            os.chown(name, path.stat().st_uid, path.stat().st_gid)
        Path(name).replace(path)
    except BaseException as error:
        if name:
            Path(name).unlink(missing_ok=True)
        if isinstance(error, OSError):
            error.filename = str(path)
        raise
