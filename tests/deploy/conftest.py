import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def image():
    """The folder of the programs that the image would hold."""
    return Path(sys.executable).parent
