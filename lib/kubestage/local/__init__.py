"""Runs a whole cluster on one machine: what `kubestage up` and its sibling commands do."""

EMBEDDED = "embedded"
"""The process that runs every stage."""


class LocalError(Exception):
    """Something that the user can mend. The message says what, and no traceback is shown."""
