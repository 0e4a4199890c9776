"""The reference's probes go to two fixed ports, so the tests serve on both."""

import ssl
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kubestage.flags import FlagError, Settings
from kubestage.local.ports import LOOPBACK
from kubestage.pki import Authority, Identity
from kubestage_registry.flags.components import COMPONENT_ADDRESSES
from tests.harness import Request

PATH = "/api/v1/componentstatuses"
AS_TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}


@contextmanager
def component(port, code, tls):
    class Health(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code if self.path == "/healthz" else 404)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, port), Health) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


@pytest.fixture
def components(tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    pair = Authority.create("components").issue(Identity("component", hosts=(LOOPBACK,)))
    tls.load_cert_chain(*pair.write(tmp_path / "component"))
    with ExitStack() as stack:
        stack.enter_context(component(10259, 200, tls))
        stack.enter_context(component(10257, 500, tls))
        yield


def test_healthy_and_unhealthy_components(components, kubestage, reference):
    steps = [
        Request("GET", PATH, only=lambda found: sorted(found["items"], key=str)),
        Request("GET", f"{PATH}/etcd-0"),
        Request("GET", f"{PATH}/scheduler", headers=AS_TABLE),
        Request("GET", f"{PATH}/controller-manager", headers=AS_TABLE),
    ]
    assert kubestage.play(steps) == reference.play(steps)
    assert kubestage.request("GET", f"{PATH}/absent").code == 404


@pytest.mark.parametrize("value", ["a=192.0.2.1:443", "a=example.com:443", "a=127.0.0.1", "a"])
def test_only_loopback_addresses_can_be_configured(value):
    with pytest.raises(FlagError, match="--component-addresses"):
        Settings({"component-addresses": [value]})[COMPONENT_ADDRESSES]
