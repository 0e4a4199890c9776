"""A `Host` in a process of its own, which nothing that a test patches or freezes can reach.

Plugins, faults and the log stay with the test, which is called for them. The process ends when
its link to the test does, however the test ends.
"""

import asyncio
import inspect
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from logging.handlers import QueueHandler, QueueListener
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from kubestage import admission
from kubestage.api.objects import Object
from kubestage.pb.registry_pb2 import Request
from kubestage.pki import Identity
from kubestage.simulation.pods import Rule
from kubestage.testing.faults import Fault, strike
from kubestage.testing.link import Link

log = logging.getLogger(__name__)

_SERVE = f"from {__name__} import serve; serve()"

Verdict = tuple[Object, list[str], str, str]
"""A plugin's object and warnings, and the class and text of what it raised."""


class HostApart:
    """The test's end."""

    def __init__(
        self, folder: Path, flags: Sequence[str], controllers: str, faults: list[Fault]
    ) -> None:
        self._faults = faults
        self._plugins: dict[int, admission.Plugin] = {}
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                # Ctrl-C is for pytest, which then closes the server.
                start_new_session=True,
            )
        self._link = Link(Connection(ours.detach()), self)
        threading.Thread(target=self._link.listen, name="kubestage", daemon=True).start()
        try:
            self.url, self.argv = self._link.call("start", folder, flags, controllers)
        except BaseException:
            self._end()
            raise

    def issue(self, identity: Identity, stem: Path) -> None:
        self._link.call("on_host", "issue", (identity, stem))

    def rewind(self, revision: int = 0) -> int:
        return int(self._link.call("on_host", "rewind", (revision,)))

    def simulate(self, count: int, rules: Sequence[Rule]) -> None:
        self._link.call("on_host", "simulate", (count, rules))

    def use_plugins(self, plugins: Sequence[admission.Plugin]) -> None:
        # A closure cannot be sent. None is ever forgotten, since a request may be on its way to it.
        self._plugins |= (known := {id(plugin): plugin for plugin in plugins})
        described = {key: dict(vars(plugin)) for key, plugin in known.items()}
        for each in described.values():
            del each["function"]
        self._link.call("use_plugins", described)

    def expect_faults(self, expects: bool) -> None:
        self._link.call("expect_faults", expects)

    def close(self) -> None:
        try:
            if self._process.poll() is None:
                self._link.call("on_host", "close", ())
        finally:
            self._end()

    def _end(self) -> None:
        self._process.kill()
        self._process.wait()

    def log_record(self, record: logging.LogRecord) -> None:
        if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
            logger.handle(record)

    def strike(self, request: bytes) -> Fault | None:
        return strike(self._faults, Request.FromString(request))

    def run_plugin(self, key: int, request: admission.Request) -> Verdict:
        plugin, raised = self._plugins[key], ("", "")
        try:
            if inspect.isawaitable(result := plugin(request)):
                asyncio.run(asyncio.wait_for(result, plugin.timeout + 1))
        except admission.Deny as denial:
            raised = "Deny", str(denial)
        except BaseException as error:
            log.exception("the plugin %s failed", plugin.name)
            raised = type(error).__name__, str(error)
        return request.object, list(map(str, request.warnings)), *raised


class _Served:
    """The server's end."""

    def __init__(self, connection: Connection) -> None:
        self.link = Link(connection, self)
        self._expects_faults = False

    def start(self, folder: Path, flags: Sequence[str], controllers: str) -> tuple[str, list[str]]:
        # The test's own process is spared the stages' imports.
        from kubestage.testing.host import Host

        self._host = Host(folder, flags, controllers, self._strike)
        return self._host.url, self._host.argv

    def on_host(self, method: str, arguments: Sequence[object]) -> object:
        return getattr(self._host, method)(*arguments)

    def expect_faults(self, expects: bool) -> None:
        self._expects_faults = expects

    def use_plugins(self, plugins: dict[int, dict[str, Any]]) -> None:
        self._host.use_plugins(
            [admission.Plugin(partial(self._ask, key), **each) for key, each in plugins.items()]
        )

    def _strike(self, request: Request) -> Fault | None:
        fault: Fault | None = None
        if self._expects_faults:
            fault = self.link.call("strike", request.SerializeToString())
        return fault

    def _ask(self, key: int, request: admission.Request) -> None:
        obj, warnings, raised, why = self.link.call("run_plugin", key, request)
        request.object.clear()
        request.object.update(obj)
        request.warnings.extend(warnings)
        if raised:
            raise (admission.Deny if raised == "Deny" else type(raised, (Exception,), {}))(why)


class _Forwarding(logging.Handler):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link

    def emit(self, record: logging.LogRecord) -> None:
        # One record that cannot be sent must not end the log.
        with suppress(Exception):
            self._link.call("log_record", record)


def serve() -> None:
    link, records = _Served(Connection(int(sys.argv[1]))).link, SimpleQueue[logging.LogRecord]()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[QueueHandler(records)])
    QueueListener(records, _Forwarding(link)).start()
    link.listen()
    # The stages' threads would keep it waiting, and nobody is left to wait for.
    os._exit(0)
