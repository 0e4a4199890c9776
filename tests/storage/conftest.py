import pytest

from tests.storage.etcds import start_etcd


@pytest.fixture(scope="package")
def plain_etcd(tmp_path_factory):
    with start_etcd(tmp_path_factory.mktemp("etcd")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def tls_etcd(tmp_path_factory):
    with start_etcd(tmp_path_factory.mktemp("etcd"), tls=True) as cluster:
        yield cluster
