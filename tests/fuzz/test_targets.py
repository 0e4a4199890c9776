"""Every target passes on its seeds, and on each input that once broke it."""

import pytest

from tests.fuzz import NAMES, known_inputs, load


@pytest.mark.parametrize("name", NAMES)
def test_seeds_and_past_findings_pass(name):
    inputs = known_inputs(name)
    assert inputs
    for label, data in inputs.items():
        try:
            load(name).check(data)
        except BaseException as error:
            error.add_note(f"The input is {label}: {data[:500]!r}")
            raise
