"""Files that a running process may read at any moment."""

import os
import tempfile
from pathlib import Path


def replace_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """Swap in new content in one step. A file that already holds it is left untouched."""
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
    Path(name).chmod(0o600 if private else 0o644)
    Path(name).replace(path)
