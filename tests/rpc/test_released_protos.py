"""No change may break a program that was built from the released protos."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import program

PROTO = Path(__file__).parents[2] / "proto"


def breaks(folder):
    command = [program("buf"), "breaking", ".", "--against", PROTO / "released.binpb"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert bool(result.returncode) == bool(result.stdout), result.stderr
    return result.stdout


def test_the_protos_break_nothing():
    assert breaks(PROTO) == ""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("string verb = 2;", "string verb = 20;"),
        ("string verb = 2;", "string action = 2;"),
        ("rpc Authorize(Access) returns (Verdict);", ""),
    ],
)
def test_a_break_is_caught(tmp_path, old, new):
    authz = shutil.copytree(PROTO, tmp_path / "proto") / "kubestage/pb/authz.proto"
    authz.write_text(authz.read_text().replace(old, new))
    assert "authz.proto" in breaks(tmp_path / "proto")
