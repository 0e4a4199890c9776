"""A Service whose create ends in a slow webhook, on two registries and on the reference."""

import json
from contextlib import closing
from http.client import HTTPSConnection

import pytest

from tests.admission.hooks import HookServer
from tests.harness import eventually
from tests.interruptions.webhooks import SLOW, webhook
from tests.interruptions.writes import service

CHOSEN = {"type": "NodePort", "clusterIP": "10.96.0.12", "node_port": 31012}
WANTED, HELD_UP = service(**CHOSEN), service(metadata={"labels": SLOW}, **CHOSEN)


def time_out(server, path, hooks):
    return server.request("POST", path, HELD_UP, params={"timeout": "500ms"}).code >= 500


def hang_up(server, path, hooks):
    address, calls = server.url.removeprefix("https://"), len(hooks.calls)
    with closing(HTTPSConnection(address, context=server.tls())) as connection:
        headers = {"Authorization": "Bearer admin-token", "Content-Type": "application/json"}
        connection.request("POST", path, json.dumps(HELD_UP), headers)
        return eventually(lambda: len(hooks.calls) > calls, interval=0.005)


@pytest.mark.parametrize("name", ["kubestage", "reference"])
def test_the_retry_gets_the_address_and_the_port(configured, tmp_path, name):
    server = getattr(configured, name)
    path = f"/api/v1/namespaces/{server.namespace()}/services"

    def is_held_up():
        server.request("POST", path, HELD_UP, params={"dryRun": "All", "timeout": "300ms"})
        return hooks.calls

    def is_created():
        return server.request("POST", path, WANTED).ok()

    with HookServer(tmp_path) as hooks:
        hook = server.create(
            webhook(hooks, "hang", "services", objectSelector={"matchLabels": SLOW})
        )
        try:
            eventually(is_held_up)
            for give_up in (time_out, hang_up):
                assert give_up(server, path, hooks)
                # The reference refuses a retry that overtakes its release.
                assert is_created() if name == "kubestage" else eventually(is_created)
                server.request("DELETE", f"{path}/web").ok()
        finally:
            server.request("DELETE", server.path(hook))
