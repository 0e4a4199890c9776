import re
from contextlib import ExitStack

from kubestage_gateway.fairness.watchers import Watchers
from kubestage_gateway.requestinfo import request_info
from tests.harness import config_map

PODS = "/api/v1/namespaces/a/pods"


def test_a_write_wakes_only_the_watches_that_could_hear_of_it():
    watchers, write = Watchers(), request_info("PUT", f"{PODS}/p")
    hearing = ("/api/v1/pods?", f"{PODS}?", f"{PODS}?fieldSelector=metadata.name=p&")
    deaf = (
        "/api/v1/secrets?",
        "/api/v1/namespaces/b/pods?",
        f"{PODS}?fieldSelector=metadata.name=q&",
    )
    with ExitStack() as stack:
        for target in (*hearing, *deaf, "/api/v1/pods?fieldSelector=spec.nodeName=n&"):
            stack.enter_context(watchers.counting(request_info("GET", f"{target}watch=1")))
        assert watchers.woken_by(write) == len(hearing)
    assert watchers.woken_by(write) == 0


def test_watchers_add_seats_to_a_write(kubestage):
    path = f"/api/v1/namespaces/{kubestage.namespace()}/configmaps"
    headers = {"X-Kubestage-Explain": "true", "Impersonate-User": "carol"}

    def seats():
        findings = kubestage.request("POST", path, config_map("a"), headers=headers).text
        return int(re.search(r'"seats": ?(\d+)', findings)[1])

    assert seats() == 1
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(kubestage.watch(path))
        assert seats() == 2
