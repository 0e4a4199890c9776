"""`make proto` can raise what the generated code demands, which pyproject.toml must follow."""

import re

import pytest

from tests.embedded.installing import ROOT
from tests.embedded.versions import lowest_pins

DEMANDS = {
    "protobuf": r"Protobuf Python Version: ([\d.]+)",
    "grpcio": r"GRPC_GENERATED_VERSION = '([\d.]+)'",
}


def release(text):
    return tuple(map(int, text.split(".")))


@pytest.mark.parametrize("package", DEMANDS)
def test_the_lower_bound_can_import_the_generated_code(package):
    lowest = dict(pin.split("==") for pin in lowest_pins())[package]
    code = "".join(path.read_text() for path in ROOT.glob("lib/kubestage/pb/*.py"))
    assert release(lowest) >= max(map(release, re.findall(DEMANDS[package], code)))
