"""Admission policies allow, change and deny as the reference's do."""

import pytest

from tests.harness import start_pair
from tests.policies.cases import MUTATING, MUTATIONS, VALIDATING, VALIDATIONS, case

CASES = {
    f"{kind[1]}-{name}": case(kind, *parts)
    for kind, cases in ((VALIDATING, VALIDATIONS), (MUTATING, MUTATIONS))
    for name, parts in cases.items()
}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with start_pair(
        tmp_path_factory.mktemp("policies"),
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        "--disable-admission-plugins=ServiceAccount",
        reference_flags=["--feature-gates=MutatingAdmissionPolicy=true"],
    ) as started:
        yield started


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_policy(steps, pair):
    assert pair.kubestage.play(steps) == pair.reference.play(steps)
