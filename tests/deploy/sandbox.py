"""Runs containers' own commands as processes, where there is no container engine.

Only what an engine would supply is changed. Each container gets a loopback address of its own,
which replaces its host name, 0.0.0.0 and 127.0.0.1. Its mount points move under a folder of its
own, so that it finds no file that it was not given. Images become local programs.
"""

import os
import random
import re
import shutil
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from kubestage.local.processes import ProcessGroup, log_tail
from kubestage.local.programs import PROGRAMS
from tests.harness import eventually, program

ROOT = Path(__file__).parents[2]


@dataclass
class Container:
    host: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    mounts: dict[str, Path] = field(default_factory=dict)  # folders, by mount point
    files: dict[str, str] = field(default_factory=dict)  # configuration, by path


class Sandbox:
    def __init__(self, directory, group, image, hosts):
        network = f"127.{random.randrange(1, 255)}.{random.randrange(256)}"
        self.addresses = {host: f"{network}.{n}" for n, host in enumerate(hosts, 1)}
        self.directory = directory
        self.processes = {}
        self._group = group
        self._image = image

    def root(self, container):
        return self.directory / "containers" / container.host

    def log(self, host):
        return self.directory / "logs" / f"{host}.log"

    def translate(self, container, text):
        text = re.sub(r"\b(0\.0\.0\.0|127\.0\.0\.1)\b", self.addresses[container.host], text)
        hosts = "|".join(map(re.escape, self.addresses))
        in_host_position = rf"(?<![\w.-])(?:{hosts})(?=:\d)|(?<=host=)(?:{hosts})$"
        text = re.sub(in_host_position, lambda match: self.addresses[match.group()], text)
        tops = "|".join({Path(path).parts[1] for path in (*container.mounts, *container.files)})
        if not tops:
            return text
        return re.sub(rf"(?<![\w./])(?=/(?:{tops})\b)", str(self.root(container)), text)

    def start(self, container):
        self._mount(container)
        command, environment = self._resolve(container, container.command)
        process = self._group.start(command, self.log(container.host), environment)
        self.processes[container.host] = process
        return process

    def execute(self, container, command):
        command, environment = self._resolve(container, command)
        return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)

    def wait(self, host, condition):
        def holds():
            for other, process in self.processes.items():
                if process.poll():
                    raise RuntimeError(f"{other} failed:\n{log_tail(self.log(other))}")
            return condition()

        eventually(holds, timeout=200, interval=0.2, what=f"{host} (see {self.log(host)})")

    def _resolve(self, container, command):
        name, *arguments = command
        if name in PROGRAMS:
            path = program(name)
        else:
            path = shutil.which(name, path=f"{self._image}{os.pathsep}{os.defpath}")
        environment = {k: self.translate(container, v) for k, v in container.environment.items()}
        return [path, *(self.translate(container, word) for word in arguments)], environment

    def _mount(self, container):
        for point, source in container.mounts.items():
            link = self.root(container) / point.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            source.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(source)
        for point, text in container.files.items():
            path = self.root(container) / point.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.translate(container, text))


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    """Takes OTLP in Jaeger's place: the Jaeger that can be fetched is older than OTLP."""

    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        for batch in request.resource_spans:
            (service,) = (a.value for a in batch.resource.attributes if a.key == "service.name")
            for scope in batch.scope_spans:
                self.spans += [(service.string_value, span) for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()

    def stages_by_trace(self):
        stages = defaultdict(set)
        for stage, span in list(self.spans):
            stages[span.trace_id.hex()].add(stage)
        return stages


@contextmanager
def collecting(address="127.0.0.1:0"):
    """A collector that listens, and its port."""
    with ThreadPoolExecutor(2) as threads:
        collector, server = Collector(), grpc.server(threads)
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
        port = server.add_insecure_port(address)
        server.start()
        try:
            yield collector, port
        finally:
            server.stop(None).wait()


@contextmanager
def sandbox(directory, image, hosts):
    with ProcessGroup() as group:
        box = Sandbox(directory, group, image, hosts)
        with collecting(f"{box.addresses['jaeger']}:4317") as (box.collector, _):
            yield box
