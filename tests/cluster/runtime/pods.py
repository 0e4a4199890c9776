"""A pod's network, and its containers' processes."""

import asyncio
import json
import os
import secrets
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil

from tests.cluster.runtime.cri import constants

IMAGES = {
    "busybox": [],
    "coredns": ["coredns"],
    "etcd": [],
    "jaeger": ["jaeger-all-in-one"],
    "kube-controller-manager": [],
    "kube-proxy": [],
    "kube-scheduler": [],
    "kubestage": ["kubestage"],
    "nats": [],
}
"""Each one's entrypoint, by the last part of its name."""


def short_name(image):
    return image.rpartition("/")[2].partition(":")[0]


async def _run(*command, given=b"", **options):
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, **options)
    printed, _ = await process.communicate(given)
    assert process.returncode == 0, (command, printed)
    return printed


class _Part:
    def __init__(self, config, state):
        self.id, self.config, self.state = secrets.token_hex(16), config, state
        self._created_at = time.time_ns()

    def attributes(self):
        labelled = {"labels": self.config.labels, "annotations": self.config.annotations}
        return {"id": self.id, "metadata": self.config.metadata, **labelled}

    def summary(self):
        return self.attributes() | {"state": self.state, "created_at": self._created_at}


class Sandbox(_Part):
    def __init__(self, config):
        super().__init__(config, constants.SANDBOX_READY)
        self.options = config.linux.security_context.namespace_options
        self.network = "" if self.options.network == constants.NODE else f"/run/netns/{self.id}"
        self.resolver = Path("/run/resolvers") / self.id
        self.address = ""

    async def start(self):
        dns = self.config.dns_config
        lines = [f"nameserver {server}" for server in dns.servers]
        lines += [" ".join(["search", *dns.searches]), " ".join(["options", *dns.options]), ""]
        self.resolver.parent.mkdir(exist_ok=True)
        self.resolver.write_text("\n".join(lines))
        if self.network:
            await _run("ip", "netns", "add", self.id)
            await _run("nsenter", f"--net={self.network}", "ip", "link", "set", "lo", "up")
            result = json.loads(await self._call_plugin("ADD"))
            self.address = result["ips"][0]["address"].partition("/")[0]

    async def stop(self):
        was_ready, self.state = self.state == constants.SANDBOX_READY, constants.SANDBOX_NOTREADY
        if was_ready and self.network:
            await self._call_plugin("DEL")
            await _run("ip", "netns", "delete", self.id)

    async def _call_plugin(self, verb):
        chain = json.loads(Path("/run/cni/network.conflist").read_text())
        first = chain["plugins"][0] | {"cniVersion": chain["cniVersion"], "name": chain["name"]}
        names = {"COMMAND": verb, "CONTAINERID": self.id, "NETNS": self.network}
        names |= {"IFNAME": "eth0", "PATH": "/opt/cni/bin"}
        environment = os.environ | {f"CNI_{name}": value for name, value in names.items()}
        plugin = f"/opt/cni/bin/{first['type']}"
        return await _run(plugin, given=json.dumps(first).encode(), env=environment)


class Attachment:
    """A running container, as far as it resembles a process that has just been started."""

    def __init__(self, container):
        self.stdin, self.wait = container.process.stdin, container.process.wait
        self.stdout, self.stderr = asyncio.StreamReader(), asyncio.StreamReader()
        container.attachments.append(self)


class Container(_Part):
    def __init__(self, sandbox, config):
        super().__init__(config, constants.CONTAINER_CREATED)
        self.sandbox, self.process, self.attachments = sandbox, None, []
        self.log = Path(sandbox.config.log_directory, config.log_path)
        self.outcome, self._used = {}, (time.time_ns(), 0)

    def summary(self):
        return super().summary() | {
            "image": self.config.image,
            "image_ref": self.config.image.image,
        }

    async def spawn(self, command, stdin=PIPE):
        config, security = self.config, self.config.linux.security_context
        mounts = [(each.container_path, each.host_path, each.readonly) for each in config.mounts]
        settings = {
            "network": self.sandbox.network,
            "hostname": self.sandbox.config.hostname,
            "mounts": [*mounts, ("/etc/resolv.conf", str(self.sandbox.resolver), True)],
            "directory": config.working_dir or "/",
            "user": security.run_as_user.value,
            "group": security.run_as_group.value,
            "groups": list(security.supplemental_groups),
            "environment": {"PATH": os.environ["PATH"]} | {e.key: e.value for e in config.envs},
        }
        launcher = (
            sys.executable,
            "-I",
            Path(__file__).with_name("launch.py"),
            json.dumps(settings),
        )
        return await asyncio.create_subprocess_exec(
            *launcher, *command, stdin=stdin, stdout=PIPE, stderr=PIPE, start_new_session=True
        )

    async def start(self):
        config = self.config
        command = [*(config.command or IMAGES[short_name(config.image.image)]), *config.args]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        self.process = await self.spawn(command, PIPE if config.stdin else DEVNULL)
        self.state, self.outcome = constants.CONTAINER_RUNNING, {"started_at": time.time_ns()}
        self._following = asyncio.create_task(self._follow())

    async def _follow(self):
        await asyncio.gather(self._record("stdout"), self._record("stderr"))
        code = await self.process.wait()
        self.outcome |= {
            "finished_at": time.time_ns(),
            "exit_code": code if code >= 0 else 128 - code,
        }
        self.outcome["reason"] = "Error" if code else "Completed"
        self.state = constants.CONTAINER_EXITED

    async def _record(self, name):
        while data := await getattr(self.process, name).read(1 << 16):
            stamp = f"{datetime.now(UTC).isoformat()} {name} ".encode()
            *lines, rest = data.split(b"\n")
            with self.log.open("ab") as log:
                log.writelines(stamp + b"F " + line + b"\n" for line in lines)
                log.write(stamp + b"P " + rest + b"\n" if rest else b"")
            for each in self.attachments:
                getattr(each, name).feed_data(data)
        for each in self.attachments:
            getattr(each, name).feed_eof()

    async def stop(self, seconds):
        for number, patience in ((signal.SIGTERM, seconds), (signal.SIGKILL, 10)):
            if self.state == constants.CONTAINER_RUNNING:
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, number)
                await asyncio.wait([self._following], timeout=patience)

    def usage(self):
        with suppress(psutil.Error):
            process, now = psutil.Process(self.process.pid), {"timestamp": time.time_ns()}
            nanoseconds = int(sum(process.cpu_times()[:2]) * 1e9)
            (then, before), self._used = self._used, (now["timestamp"], nanoseconds)
            rate = int((nanoseconds - before) / (now["timestamp"] - then) * 1e9)
            cpu = {"usage_core_nano_seconds": nanoseconds, "usage_nano_cores": rate}
            return {
                "cpu": now | {name: {"value": value} for name, value in cpu.items()},
                "memory": now | {"working_set_bytes": {"value": process.memory_info().rss}},
            }
        return {}
