import secrets

import pytest

from tests.harness import manifest


@pytest.fixture(scope="package")
def both(kubestage, reference):
    return kubestage, reference


@pytest.fixture(scope="module")
def namespace(both):
    """One name on both servers, so that their replies can be compared as they are."""
    name = f"parsing-{secrets.token_hex(4)}"
    for server in both:
        server.create(manifest("v1", "Namespace", name))
        server.create(manifest("v1", "ServiceAccount", "default"), name)
    return name
