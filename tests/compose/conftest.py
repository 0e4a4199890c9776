"""One project serves every test, so each leaves it running with one replica of each stage."""

import pytest

from tests.compose.project import project_on_clean_engine


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    with project_on_clean_engine(tmp_path_factory.mktemp("compose")) as project:
        yield project


@pytest.fixture(scope="session")
def running(project):
    project.up()
    return project
