"""Child processes that never outlive their parent."""

import http.client
import os
import signal
import ssl
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from kubestage.tls import client_context

# Leads the children's process group. Its input closes when the parent ends, however it ends.
_KEEPER = 'trap "" HUP INT TERM; read -r _; kill -KILL 0'

NOT_LISTENING = "it is not listening yet"


@dataclass(frozen=True)
class Service:
    """How to run one replica of a stage or of an outside program."""

    stage: str
    replica: int
    command: Sequence[str]
    address: str
    ready_url: str
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.stage}-{self.replica}"

    def is_ready(self) -> bool:
        return answers_ok(self.ready_url)

    def problem(self) -> str | None:
        return problem_at(self.ready_url)


class ProcessGroup:
    """Children started here are killed when it closes, or when this process dies.

    They are out of the terminal's reach, so after Ctrl-C the parent can stop them in order.
    """

    def __init__(self) -> None:
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._children: list[subprocess.Popen[bytes]] = []

    def start(
        self, command: Sequence[str | Path], log: Path, environment: Mapping[str, str] = {}
    ) -> subprocess.Popen[bytes]:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **environment},
                process_group=self._keeper.pid,
            )
        self._children = [*(other for other in self._children if other.poll() is None), child]
        return child

    def close(self) -> None:
        for child in self._children:
            child.kill()
        for child in self._children:
            child.wait()
        if self._keeper.returncode is None:
            self._keeper.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def stop(children: Iterable[subprocess.Popen[bytes]], grace: float) -> None:
    """Ask all to end, and kill those that have not after `grace` seconds."""
    children = list(children)
    for child in children:
        child.terminate()
        child.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + grace
    for child in children:
        try:
            child.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def probe_context() -> ssl.SSLContext:
    """For health checks of our own children, whatever certificate they were told to serve."""
    return client_context(None, verify=False)


def request(
    url: str, context: ssl.SSLContext | None = None, body: bytes | None = None, seconds: float = 2
) -> tuple[int, bytes]:
    """A GET, or with a body a POST. Raises OSError."""
    parts = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(
            parts.netloc, timeout=seconds, context=context or probe_context()
        )
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=seconds)
    )
    try:
        connection.request("GET" if body is None else "POST", parts.path, body)
        reply = connection.getresponse()
        return reply.status, reply.read()
    except http.client.HTTPException as error:
        raise OSError(f"its answer is not HTTP: {error!r}") from None
    finally:
        connection.close()


def problem_at(url: str, context: ssl.SSLContext | None = None) -> str | None:
    """Why the answer is not 200, in one line."""
    try:
        code, body = request(url, context)
    except ConnectionRefusedError:
        return NOT_LISTENING
    except OSError as error:
        return f"it does not answer: {error.strerror or error}"
    if code == 200:
        return None
    lines = body.decode(errors="replace").splitlines()
    failed = [line.removeprefix("[-]") for line in lines if line.startswith("[-]")]
    return "; ".join(failed) or f"it answers {code}: {' '.join(' '.join(lines).split())[:300]}"


def answers_ok(url: str, context: ssl.SSLContext | None = None) -> bool:
    return problem_at(url, context) is None


def log_tail(log: Path, lines: int = 15) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 8192))
        text = file.read().decode(errors="replace")
    return "\n".join(f"  {line}" for line in text.splitlines()[-lines:])
