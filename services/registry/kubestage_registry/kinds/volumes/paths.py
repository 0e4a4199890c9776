"""Rules for the paths and modes of files in volumes."""

from kubestage.api.fielderrors import FieldError
from kubestage_registry.rules import Errors, all_of, must, required

no_backsteps = must(lambda path: ".." not in path.split("/"), "must not contain '..'")
descending = all_of(
    must(lambda path: not path.startswith("/"), "must be a relative path"), no_backsteps
)


def _not_reserved(path: str) -> Errors:
    # The kubelet keeps its own files in names that start this way.
    if path.startswith("..") and not path.startswith("../"):
        yield FieldError.invalid("", path, "must not start with '..'")


file_path = required(descending, _not_reserved)
file_mode = must(lambda mode: 0 <= mode <= 0o777, "must be a number between 0 and 0777 (octal)")
