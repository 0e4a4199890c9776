"""Starts a local cluster, keeps it running, and stops it."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from kubestage import STAGES
from kubestage.local import EMBEDDED, LocalError, peers, programs
from kubestage.local.access import Access
from kubestage.local.embedding import is_embedded, sqlite_file
from kubestage.local.ownetcd import OwnEtcd
from kubestage.local.ports import LOOPBACK, check_free, claim_for_sharing, free_port
from kubestage.local.processes import ProcessGroup, Service
from kubestage.local.settings import Settings
from kubestage.local.stages import StageCommands
from kubestage.local.state import Replica
from kubestage.local.supervisor import Supervisor
from kubestage.pki import ClusterPki, PkiError
from kubestage.pki.directory import CONTROLLERS
from kubestage.pki.files import replace_file

_TICK = 0.05
_START_TIMEOUT = 240.0
_RENEWAL_CHECK = 3600.0
_ALARM_CHECK = 2.0
_FIRST_REPORT = 5.0
_LATER_REPORTS = 10.0
# Callers go first, so that nothing drains against a stage that has already gone.
_NODES = "simulated-nodes"
_STOP_ORDER = ((*CONTROLLERS, _NODES), ("gateway", EMBEDDED), STAGES, ("etcd", "nats", "jaeger"))
# With any of these set, the user has chosen where spans go.
_OWN_TRACING = ("OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_", "OTEL_SDK_DISABLED")


class Cluster:
    def __init__(self, settings: Settings, group: ProcessGroup, say: Callable[[str], None]):
        self._settings = settings
        self._directory = settings.directory
        self._say = say
        self._supervisor = Supervisor(self._directory, group, say)
        self._pki = ClusterPki(self._directory.root / "pki")
        self._access = Access(self._pki, settings.flags, settings.port or free_port())
        self._own_etcd = settings.flags.get("etcd-servers") is None
        self._etcd: OwnEtcd | None = None
        self._next_alarm_check = 0.0
        self._next_renewal = time.monotonic() + _RENEWAL_CHECK
        self._embedded = False
        self._ready = False

    @property
    def url(self) -> str:
        return self._access.url

    @property
    def jaeger_url(self) -> str | None:
        return next(
            (f"http://{each.address}" for each in self._supervisor.services("jaeger")), None
        )

    def start(self) -> None:
        self._check_port()
        self._embedded = is_embedded(self._settings, self._say)
        controllers = self._choose_controllers()
        self._pki.ensure(self._access.serving_hosts())
        stores, wiring = self._stores()
        if controllers == "builtin":
            wiring["builtin-controllers"] = "true"
        tracing, exporter = self._tracing()
        self._commands = StageCommands(self._settings, self._pki, self._access, wiring, exporter)

        self._launch([*stores, *tracing])
        self._await_services(stores)
        if self._etcd is not None:
            self._etcd.mark_as_used()
        stages = self._start_stages()
        self._await_services([*tracing, *stages])
        gateway = stages[0]
        self._await(gateway, "pass /readyz", partial(self._access.problem, "/readyz"))
        if controllers == "kube":
            self._start_controllers()
        elif controllers == "builtin":
            self._await_default_account(gateway)
        if self._settings.nodes:
            self._start_nodes(places_pods=controllers == "builtin")
        self._access.write_kubeconfig(self._directory.kubeconfig, "admin")
        self._ready = True
        self._publish()

    def supervise(self) -> None:
        """Runs until interrupted."""
        complaints: dict[Callable[[], None], str] = {}
        while True:
            time.sleep(4 * _TICK)
            # A file caught half-written is read again on the next round.
            with suppress(LocalError, OSError):
                self._access.trust_administrator()
            for chore in (self._supervisor.tend, self._scale, self._renew, self._heed_alarms):
                # Trouble such as a full disk must not end a cluster that can still serve.
                try:
                    chore()
                except (LocalError, OSError, PkiError) as error:
                    if complaints.get(chore) != str(error):
                        self._say(str(error))
                    complaints[chore] = str(error)

    def _renew(self) -> None:
        if time.monotonic() > self._next_renewal:
            self._next_renewal += _RENEWAL_CHECK
            self._pki.ensure()
            self._access.write_kubeconfig(self._directory.kubeconfig, "admin")

    def _heed_alarms(self) -> None:
        if self._etcd is not None and time.monotonic() > self._next_alarm_check:
            try:
                self._etcd.heed_alarms()
            finally:
                self._next_alarm_check = time.monotonic() + _ALARM_CHECK

    def stop(self) -> None:
        self._ready = False
        with suppress(OSError):
            self._publish()
        self._supervisor.stop(_STOP_ORDER)

    def _check_port(self) -> None:
        try:
            check_free(self._access.bind_address, self._access.port)
            claim_for_sharing(self._access.bind_address, self._access.port)
        except OSError as error:
            where = f"{self._access.bind_address}:{self._access.port}"
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            raise LocalError(f"cannot listen on {where} ({reason}); try another --port") from error

    def _choose_controllers(self) -> str:
        if self._settings.controllers == "kube":
            for program in CONTROLLERS:
                programs.require(program)
        if self._settings.controllers or not self._own_etcd:
            return self._settings.controllers or "none"
        missing = [program for program in CONTROLLERS if not programs.find(program)]
        if missing:
            self._say(f"Running with built-in controllers: {programs.how_to_install(missing[0])}")
        return "builtin" if missing else "kube"

    def _stores(self) -> tuple[list[Service], dict[str, str]]:
        services, wiring = [], {}
        if self._embedded:
            return [], {"sqlite-file": str(sqlite_file(self._settings))} if self._own_etcd else {}
        if self._own_etcd:
            self._etcd = OwnEtcd(self._directory, self._say)
            self._etcd.check_data()
            services.append(self._etcd.service)
            wiring["etcd-servers"] = f"http://{services[-1].address}"
        if self._settings.flags.get("nats-servers") is None:
            services.append(peers.nats())
            wiring["nats-servers"] = f"nats://{services[-1].address}"
        return services, wiring

    def _tracing(self) -> tuple[list[Service], dict[str, str]]:
        if any(name.startswith(_OWN_TRACING) for name in os.environ):
            return [], {}
        if not programs.find("jaeger-all-in-one"):
            self._say(f"Running without traces: {programs.how_to_install('jaeger-all-in-one')}")
            return [], {"OTEL_TRACES_EXPORTER": "none"}
        jaeger, exporter = peers.jaeger()
        return [jaeger], exporter

    def _start_stages(self) -> list[Service]:
        """The first gateway comes first."""
        self._say("Starting the stages")
        if self._embedded:
            self._supervisor.start(self._commands.embedded())
            self._publish()
        else:
            self._directory.request_scale({s: self._settings.scale.get(s, 1) for s in STAGES})
            for stage in STAGES:
                replace_file(self._directory.peers(stage), b"")
            self._scale()
        return [each for name in (EMBEDDED, *STAGES) for each in self._supervisor.services(name)]

    def _start_controllers(self) -> None:
        # Nobody else can run controllers on an etcd of our own, so there is no lease to wait for.
        shared = ["--leader-elect=false"] if self._own_etcd else []
        services = []
        for program in CONTROLLERS:
            kubeconfig = self._pki.root / program / "kubeconfig"
            self._access.write_kubeconfig(kubeconfig, program)
            flags = shared + (self._manager_flags() if program == CONTROLLERS[0] else [])
            services.append(peers.controller(program, kubeconfig, self._pki, *flags))
        self._launch(services)
        self._await_services(services)
        self._await_default_account(services[0])

    def _start_nodes(self, places_pods: bool) -> None:
        address = f"{LOOPBACK}:{(port := free_port())}"
        command = [sys.executable, "-m", "kubestage.simulation", f"--server={self.url}"]
        command += [f"--pki={self._pki.root}", f"--nodes={self._settings.nodes}", f"--port={port}"]
        command += ["--place-pods"] if places_pods else []
        service = Service(_NODES, 0, command, address, f"https://{address}/healthz")
        self._launch([service])
        self._await_services([service])

    def _await_default_account(self, maker: Service) -> None:
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self._await(maker, "make a service account", partial(self._access.problem, account))

    def _manager_flags(self) -> list[str]:
        """The controller manager's names for files that the user chose."""
        names = {
            "service-account-signing-key-file": "service-account-private-key-file",
            "tls-cert-file": "root-ca-file",
        }
        given = self._settings.flags
        return [
            f"--{theirs}={given.get(ours)}" for ours, theirs in names.items() if given.get(ours)
        ]

    def _scale(self) -> None:
        for stage in () if self._embedded else STAGES:
            wanted = self._directory.requested_scale(stage)
            running = self._supervisor.services(stage)
            if wanted == len(running):
                continue
            added = [self._commands.service(stage, n) for n in range(len(running), wanted)]
            addresses = "".join(f"{each.address}\n" for each in (*running[:wanted], *added))
            replace_file(self._directory.peers(stage), addresses.encode())
            for service in added:
                self._supervisor.start(service)
            for service in running[wanted:]:
                self._supervisor.retire(service)
        self._publish()

    def _launch(self, services: Sequence[Service]) -> None:
        if services:
            self._say(f"Starting {', '.join(service.stage for service in services)}")
        for service in services:
            self._supervisor.start(service)
        self._publish()

    def _await_services(self, services: Sequence[Service]) -> None:
        # Most stages wait for the registry, so its log is the likeliest to say what is wrong.
        for service in sorted(services, key=lambda each: each.stage != "registry"):
            self._await(service, "become ready", service.problem)

    def _await(self, service: Service, goal: str, find_problem: Callable[[], str | None]) -> None:
        started = time.monotonic()
        next_report = started + _FIRST_REPORT
        while problem := find_problem():
            self._supervisor.check_alive()
            self._heed_alarms()
            if (now := time.monotonic()) > next_report:
                next_report = now + _LATER_REPORTS
                causes = "".join(f"\n  {each}" for each in self._supervisor.problems() or [problem])
                if now - started > _START_TIMEOUT:
                    raise self._supervisor.failure(service, f"did not {goal} in time:{causes}")
                self._say(f"Waiting for {service.stage} to {goal}:{causes}")
            time.sleep(_TICK)

    def _publish(self) -> None:
        replicas: list[Replica] = [
            {**each, "stage": stage}
            for each in self._supervisor.replicas()
            for stage in (STAGES if each["stage"] == EMBEDDED else (each["stage"],))
        ]
        self._directory.publish(replicas, ready=self._ready)
