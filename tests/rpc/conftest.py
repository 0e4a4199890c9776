import pytest

from kubestage.pki import ClusterPki


@pytest.fixture(scope="package")
def pki(tmp_path_factory):
    pki = ClusterPki(tmp_path_factory.mktemp("pki"))
    pki.ensure()
    return pki
