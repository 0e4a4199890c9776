"""JSON patch, merge patch and strategic-merge patch.

Each returns a new object, which may share parts with its inputs, and changes neither input.
"""

from kubestage.patch.errors import FailedTest
from kubestage.patch.jsonpatch import json_patch
from kubestage.patch.merge import merge_patch
from kubestage.patch.strategic import strategic_merge_patch

__all__ = ["FailedTest", "json_patch", "merge_patch", "strategic_merge_patch"]
