"""A cluster's directory, through which the commands talk to its supervisor."""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from kubestage.local import LocalError
from kubestage.pki.files import replace_file


class Replica(TypedDict):
    stage: str
    replica: int
    pid: int | None
    address: str
    ready_url: str
    restarts: int


class State(TypedDict):
    pid: int
    ready: bool
    replicas: list[Replica]


@dataclass(frozen=True)
class ClusterDir:
    root: Path

    @property
    def kubeconfig(self) -> Path:
        return self.root / "kubeconfig"

    @property
    def run(self) -> Path:
        return self.root / "run"

    def log(self, name: str) -> Path:
        return self.root / "logs" / f"{name}.log"

    def peers(self, stage: str) -> Path:
        return self.run / f"{stage}.peers"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Become this directory's only supervisor."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.run.mkdir(exist_ok=True)
            lock = (self.run / "lock").open("a")
        except OSError as error:
            raise LocalError(f"cannot keep a cluster in {self.root}: {error.strerror}") from error
        with lock:
            # `is_running` holds the lock for an instant, so one refusal proves nothing.
            for _ in range(10):
                if _try_lock(lock.fileno(), fcntl.LOCK_EX):
                    break
                time.sleep(0.02)
            else:
                raise LocalError(
                    f"a cluster is already running in {self.root}; stop it with "
                    f"`kubestage down --dir {self.root}`, or choose another --dir"
                )
            self.publish([], ready=False)
            self.kubeconfig.unlink(missing_ok=True)
            try:
                yield
            finally:
                (self.run / "state.json").unlink(missing_ok=True)

    def is_running(self) -> bool:
        try:
            with (self.run / "lock").open() as lock:
                return not _try_lock(lock.fileno(), fcntl.LOCK_SH)
        except (FileNotFoundError, NotADirectoryError):
            return False

    def publish(self, replicas: list[Replica], *, ready: bool) -> None:
        state = State(pid=os.getpid(), ready=ready, replicas=replicas)
        replace_file(self.run / "state.json", json.dumps(state).encode())

    def state(self) -> State:
        if self.is_running():
            try:
                state: State = json.loads((self.run / "state.json").read_bytes())
            except FileNotFoundError:
                pass
            else:
                return state
        raise LocalError(f"no cluster is running in {self.root}")

    def request_scale(self, counts: Mapping[str, int]) -> None:
        for stage, count in counts.items():
            replace_file(self.run / f"{stage}.scale", str(count).encode())

    def requested_scale(self, stage: str) -> int:
        return int((self.run / f"{stage}.scale").read_bytes())


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
