"""A quick slice of `make conformance`, and checks that the generator can find what it should."""

from contextlib import closing

import pytest

from kubestage.schema import builtin_resources
from tests.conformance.answers import reference_outcomes
from tests.conformance.cases import Case, generate
from tests.conformance.corpus import Examples, load_seeds
from tests.conformance.report import Report, disagreement
from tests.conformance.shapes import every_field
from tests.conformance.trial import Connections, Trial

SEEDS = load_seeds()
SERVED = [seed for seed in SEEDS if seed.resource in builtin_resources()]
EVERY = 40


@pytest.fixture(scope="module")
def generated():
    return list(generate(SERVED, Examples(SEEDS)))


@pytest.fixture(scope="module")
def reports(generated, kubestage, reference):
    """Of each seed's table, and of a sample of its changes."""
    tables, changes = Report(), Report()
    with closing(Connections(kubestage)) as ours, closing(Connections(reference)) as theirs:
        for seed, every_case in generated:
            cases = [c for n, c in enumerate(every_case) if n % EVERY == 0 or c == Case("table")]
            expected = reference_outcomes(seed, cases, lambda: theirs)
            actual = Trial(ours, seed).run(cases)
            for case in cases:
                report = tables if case.operation == "table" else changes
                report.add(seed, case, actual[case.key], expected[case.key])
    return tables, changes


@pytest.mark.long
def test_every_stored_kind_has_the_reference_s_table(reports):
    tables, _ = reports
    stored = {
        f"{each.kind} {each.gvk.api_version}"
        for each in builtin_resources()
        if each.storage_prefix and each.kind != "CustomResourceDefinition"
    }
    assert stored <= tables.counts.keys()
    assert not tables.findings, "\n".join(tables.disagreements())


def test_a_sample_of_changes_agrees(reports):
    _, changes = reports
    total, listed = changes.total, "\n".join(changes.disagreements())
    assert total["cases"] > 500
    assert total["one-sided"] == total["our 500"] == 0, listed
    assert total["differ"] <= total["cases"] / 100, listed


def test_the_cases_reach_every_field(generated):
    reached = {(seed.kind, case.field) for seed, cases in generated for case in cases}
    kinds = {seed.kind: seed.struct for seed in SERVED}
    fields = {(kind, field) for kind, struct in kinds.items() for field in every_field(struct)}
    assert fields - reached == set()


def test_a_random_seed_settles_the_cases():
    seeds, examples = [seed for seed in SEEDS if seed.resource.kind == "Lease"], Examples(SEEDS)
    first, again, other = (list(generate(seeds, examples, number)) for number in (1, 1, 2))
    assert first == again
    assert first != other


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"code": 201, "body": {}}, {"code": 422, "causes": []}),
        ({"code": 422, "causes": ["a: FieldValueInvalid"]}, {"code": 422, "causes": ["a: Other"]}),
        ({"code": 201, "body": {"a": [{"b": 1}]}}, {"code": 201, "body": {"a": [{}]}}),
    ],
)
def test_a_difference_is_noticed(ours, theirs):
    assert disagreement(ours, theirs)
    assert disagreement(theirs, theirs) is None
