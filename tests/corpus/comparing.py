"""Runs a project on both servers."""

from functools import partial

from tests.conformance.scenarios import Scenario
from tests.corpus.lifecycle import Lifecycle
from tests.corpus.suites import suite_scenarios

_SUITES_AT_ONCE = 3


def compare(project, tally, ours, theirs):
    if project.suites:
        tally.run(
            project.name, list(suite_scenarios(project, theirs)), ours, theirs, _SUITES_AT_ONCE
        )
    elif project.objects:
        run = partial(_installed, [obj for _, obj in project.objects])
        tally.run(project.name, [Scenario(project.name, run)], ours, theirs)


def _installed(objects, server):
    return Lifecycle(objects, server).run()
