"""Admission policies allow, change and deny as the reference's do."""

import pytest

from tests.admission.policy_cases import MUTATING, MUTATIONS, VALIDATING, VALIDATIONS, case

CASES = {
    f"{kind[1]}-{name}": case(kind, *parts)
    for kind, cases in ((VALIDATING, VALIDATIONS), (MUTATING, MUTATIONS))
    for name, parts in cases.items()
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_policy(steps, usual):
    assert usual.kubestage.play(steps) == usual.reference.play(steps)
