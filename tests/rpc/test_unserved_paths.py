"""The gateway tells an unserved path from any other 404 by its type, whoever the registry is."""

import json

import pytest

from kubestage.api.errors import ApiError, NoSuchPath, no_such_path, not_found
from kubestage.api.objects import GroupResource
from kubestage.rpc import outcomes

RELEASED = (
    b'{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",'
    b'"message":"the server could not find the requested resource",'
    b'"reason":"NotFound","details":{},"code":404}'
)


def crossed(error, typed):
    return outcomes.read_metadata(outcomes.as_metadata(error, None, typed))


@pytest.mark.parametrize("typed", [True, False])
def test_only_an_unserved_path_arrives_as_one(typed):
    assert type(crossed(no_such_path(), typed)) is NoSuchPath
    assert type(crossed(not_found(GroupResource("a.example", "things"), "a"), typed)) is ApiError
    assert type(crossed(ApiError(404, "NotFound", "a webhook's words", {}), typed)) is ApiError


def test_the_words_do_not_decide():
    assert type(crossed(NoSuchPath(404, "NotFound", "other words"), True)) is NoSuchPath
    assert type(crossed(ApiError(404, "NotFound", no_such_path().message, {}), True)) is ApiError


def test_a_released_stage_is_understood_and_is_sent_what_it_knows():
    assert type(outcomes.read_metadata([("kubestage-status-bin", RELEASED)])) is NoSuchPath
    sent = dict(outcomes.as_metadata(no_such_path(), None, typed=False))
    assert json.loads(sent["kubestage-status-bin"]) == json.loads(RELEASED)
