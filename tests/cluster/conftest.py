"""The images are built once. Each module gets a new cluster."""

import pytest

from tests.cluster.host import host_cluster
from tests.cluster.node import await_addons, emptied, project_with_node
from tests.compose.manual import run_block


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    with project_with_node(tmp_path_factory.mktemp("cluster")) as project:
        yield project


@pytest.fixture(scope="module")
def cluster(project):
    with emptied(project):
        run_block(project, "--profile node up --detach --wait")
        project.copy_keys_out()
        await_addons(project.server)
        yield project


@pytest.fixture(scope="module")
def host(project):
    with emptied(project), host_cluster(project):
        yield project
