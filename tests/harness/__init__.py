"""Differential tests: play the same steps on kubestage and on the reference, and compare.

    def test_duplicate_name(kubestage, reference):
        steps = [Create(config_map("a")), Create(config_map("a"))]
        assert kubestage.play(steps) == reference.play(steps)

`steps.py` has the steps, `masking.py` says what is compared, and `launch.py` starts servers.
"""

from tests.harness.launch import Pair, start_kubestage, start_pair, start_reference
from tests.harness.objects import config_map, manifest
from tests.harness.reply import Reply
from tests.harness.server import Server
from tests.harness.steps import (
    NS,
    Apply,
    Create,
    Delete,
    DeleteCollection,
    Earlier,
    Edit,
    Get,
    List,
    Patch,
    Request,
    Step,
    Update,
    Watch,
)
from tests.harness.waiting import eventually
from tools.programs import fetch as program

__all__ = [
    "NS",
    "Apply",
    "Create",
    "Delete",
    "DeleteCollection",
    "Earlier",
    "Edit",
    "Get",
    "List",
    "Pair",
    "Patch",
    "Reply",
    "Request",
    "Server",
    "Step",
    "Update",
    "Watch",
    "config_map",
    "eventually",
    "manifest",
    "program",
    "start_kubestage",
    "start_pair",
    "start_reference",
]
