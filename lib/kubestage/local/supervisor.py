"""Keeps services running: restarts what dies, and stops them in order."""

import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kubestage.local import LocalError
from kubestage.local.processes import NOT_LISTENING, ProcessGroup, Service, log_tail, stop
from kubestage.local.state import ClusterDir, Replica

STOP_GRACE = 90.0
_LONGEST_BACKOFF = 10.0
_STEADY_AFTER = 10.0


@dataclass
class _Child:
    service: Service
    process: subprocess.Popen[bytes]
    started: float
    restarts: int = 0
    backoff: float = 0.0
    restart_at: float | None = None
    kill_at: float | None = None


class Supervisor:
    def __init__(self, directory: ClusterDir, group: ProcessGroup, say: Callable[[str], None]):
        self._directory = directory
        self._group = group
        self._say = say
        self._children: list[_Child] = []

    def start(self, service: Service) -> None:
        self._children.append(_Child(service, self._spawn(service), time.monotonic()))

    def retire(self, service: Service) -> None:
        """Let a replica drain, without waiting for it."""
        child = next(child for child in self._children if child.service is service)
        child.kill_at = time.monotonic() + STOP_GRACE
        child.process.terminate()

    def services(self, stage: str) -> list[Service]:
        return [
            child.service
            for child in self._children
            if child.service.stage == stage and child.kill_at is None
        ]

    def replicas(self) -> list[Replica]:
        return [
            Replica(
                stage=child.service.stage,
                replica=child.service.replica,
                pid=child.process.pid if child.process.returncode is None else None,
                address=child.service.address,
                ready_url=child.service.ready_url,
                restarts=child.restarts,
            )
            for child in self._children
        ]

    def check_alive(self) -> None:
        """During start-up an exit means a wrong setting, which no restart would mend."""
        for child in self._children:
            if child.process.poll() is not None:
                raise self.failure(child.service, _describe_exit(child.process.returncode))

    def problems(self) -> list[str]:
        """What each service that is not ready has to say, from those that others wait for."""
        found = []
        services = (child.service for child in self._children)
        for service in sorted(services, key=lambda each: each.stage not in ("etcd", "registry")):
            if (problem := service.problem()) == NOT_LISTENING:
                last = log_tail(self._directory.log(service.name), 1).strip()[:400]
                problem += f"; its log ends: {last}" if last else ""
            if problem:
                found.append(f"{service.name}: {problem}")
        return found

    def failure(self, service: Service, what: str) -> LocalError:
        log = self._directory.log(service.name)
        return LocalError(f"{service.stage} {what}. The end of {log}:\n{log_tail(log)}")

    def tend(self) -> None:
        now = time.monotonic()
        for child in list(self._children):
            if child.process.poll() is None:
                if child.kill_at is not None and now > child.kill_at:
                    child.process.kill()
            elif child.kill_at is not None:
                self._children.remove(child)
            else:
                self._revive(child, now)

    def stop(self, order: Iterable[Sequence[str]]) -> None:
        for stages in order:
            children = (child for child in self._children if child.service.stage in stages)
            stop((child.process for child in children), STOP_GRACE)

    def _revive(self, child: _Child, now: float) -> None:
        if child.restart_at is None:
            if now - child.started > _STEADY_AFTER:
                child.backoff = 0
            child.restart_at = now + child.backoff
            child.backoff = min(max(2 * child.backoff, 0.5), _LONGEST_BACKOFF)
            name, what = child.service.name, _describe_exit(child.process.returncode)
            self._say(f"{name} {what}; restarting it (see {self._directory.log(name)})")
        if now >= child.restart_at:
            child.process = self._spawn(child.service)
            child.started, child.restart_at = now, None
            child.restarts += 1

    def _spawn(self, service: Service) -> subprocess.Popen[bytes]:
        log = self._directory.log(service.name)
        try:
            return self._group.start(service.command, log, service.environment)
        except OSError as error:
            raise LocalError(f"cannot run {service.command[0]}: {error.strerror}") from error


def _describe_exit(code: int) -> str:
    return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"
