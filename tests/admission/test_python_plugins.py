"""Plugins written in Python join the chain, and their faults stay their own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.admission.objects import ACCOUNT, container, pod
from tests.harness import config_map, manifest


@pytest.fixture
def post(usual):
    server, namespace = usual.kubestage, usual.kubestage.namespace()
    return lambda obj: server.request("POST", server.path(obj, namespace, named=False), obj)


def test_the_example(post):
    post(ACCOUNT.obj).ok()
    assert post(pod("a")).code == 201
    reply = post(pod("b", container(image="app:latest")))
    assert reply.code == 403
    assert '"no_latest_tag" denied the request: pin the image of app' in reply.body["message"]


def test_mutating(post):
    reply = post(config_map("python-stamp"))
    assert (reply.ok()["data"], reply.warnings) == ({"by": "admin"}, ["stamped"])


@pytest.mark.parametrize("name", ["python-raise", "python-exit"])
def test_one_that_raises_denies(post, name):
    reply = post(config_map(name))
    assert reply.code == 500
    assert 'admission plugin "Faulty" failed' in reply.body["message"]


def test_one_that_hangs_denies_and_stalls_no_other(post):
    with ThreadPoolExecutor() as pool:
        hung = [pool.submit(post, manifest("v1", "Secret", "python-hang")) for _ in range(4)]
        assert [post(manifest("v1", "Secret", name)).code for name in "ab"] == [201, 201]
    for each in hung:
        assert 'plugin "sleepy" failed: no answer in 3 s' in each.result().body["message"]
