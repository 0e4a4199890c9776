"""Unmodified controllers run a cluster on kubestage, as they do on the reference."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import start_kubestage, start_reference
from tests.workloads.cluster import logged_errors, running_cluster
from tests.workloads.stories import STORIES


def _live_through(start, directory):
    """Each story's failure, or None, and the errors that the controllers logged meanwhile."""
    with (
        start(directory, "--enable-admission-plugins=ServiceAccount") as server,
        running_cluster(server),
        ThreadPoolExecutor(len(STORIES)) as pool,
    ):
        outcomes = {story: pool.submit(story, server) for story in STORIES}
        return {story: each.exception() for story, each in outcomes.items()}, logged_errors(server)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return _live_through(start_kubestage, tmp_path_factory.mktemp("kubestage-cluster"))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("story", STORIES)
def test_story(story, ours):
    if failure := ours[0][story]:
        raise failure


@pytest.mark.timeout(600)
def test_controllers_log_no_error_that_they_do_not_log_against_the_reference(ours, tmp_path):
    errors = ours[1]
    usual = _live_through(start_reference, tmp_path)[1] if errors else {}
    assert {place: text for place, text in errors.items() if place not in usual} == {}
