"""Runs a whole cluster on one machine: what `kubestage up` and its sibling commands do."""


class LocalError(Exception):
    """Something that the user can mend. The message says what, and no traceback is shown."""
