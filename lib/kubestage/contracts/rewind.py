"""Undoing a test's writes. Only a registry whose store is in memory serves this."""

from kubestage.pb.mirror_pb2 import Revision
from kubestage.rpc import Unary

IN_MEMORY = ":memory:"
"""The `--sqlite-file` of such a store."""

TESTS = "tests"
"""The caller. It is no stage, so no certificate names it."""

REWIND = Unary("registry", "Rewinding/Rewind", Revision, Revision, (TESTS,), retry=False)
"""Gives every key the value that it had at a revision (none, for 0). Answers the new revision."""
