"""A module that patches the server's own code imports this fixture, in place of the plugin's."""

import pytest

from kubestage.testing import ApiServer


@pytest.fixture(scope="module")
def kube_server():
    with ApiServer(in_process=True) as server:
        yield server
