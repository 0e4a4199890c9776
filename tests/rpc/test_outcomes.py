"""What a stage reports arrives whole, in the messages and in the first contract's JSON."""

import pytest

from kubestage import catalog, notes, schema
from kubestage.api import errors
from kubestage.api.objects import GroupResource
from kubestage.pb.registry_pb2 import Catalog
from kubestage.rpc import outcomes

PODS = GroupResource("", "pods")
ERRORS = [
    None,
    errors.bad_request("no"),
    errors.no_such_path(),
    errors.not_found(PODS, "a"),
    errors.too_many_requests("later", 3),
    errors.namespace_terminating(lambda why: errors.forbidden(PODS, "a", why), "n"),
    errors.ApiError(422, "", "", {"name": "", "causes": [{"field": "", "message": "é"}, {}]}),
]


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize("error", ERRORS)
def test_a_failure_and_notes_arrive_unchanged(error, typed):
    made = notes.begin(explain=True)
    notes.warn("w")
    notes.annotate("z", "1")
    notes.annotate("a", "2")
    notes.finding("authz", "topic", large=2**63 - 1, nested={"a": [None, 1.5]})
    sent = outcomes.as_metadata(error, made, typed)
    assert ("kubestage-outcome-bin" in dict(sent)) == typed

    got = notes.begin()
    failure = outcomes.read_metadata(sent)
    assert (failure and failure.status()) == (error and error.status())
    assert (got.warnings, got.findings) == (made.warnings, made.findings)
    assert list(got.annotations.items()) == list(made.annotations.items())


def test_every_resource_crosses_the_catalog_unchanged():
    resources = tuple(schema.all_resources())
    reply = Catalog(served=map(catalog.as_message, resources))
    assert catalog._from_messages(reply, {}).resources == resources
