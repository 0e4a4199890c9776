import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.long
def test_no_acknowledged_write_is_lost_to_kill_9():
    command = [sys.executable, "-m", "tests.embedded.killing", "3"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0 and "3 kills" in run.stdout, run.stderr[-4000:]
