"""Stand-ins for the official images, made from Debian's and conda-forge's packages.

Each has its model's entrypoint, user, programs and paths. One whose model has no shell has none.
"""

import asyncio
import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from kubestage.local.programs import cache_dir
from tools.programs.sources import SOURCES, WITH_LIBRARIES, create_environment, unpack_packages

RELEASE = os.environ.get("TEST_DEBIAN_RELEASE", "trixie")
_CACHE = cache_dir() / "images"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_UNUSED = ("doc", "man", "locale", "info")
_BUILDERS = ("cython", "hatchling", "setuptools")
_SCRIPT = "/usr/local/bin/docker-entrypoint.sh"


@dataclass(frozen=True)
class StandIn:
    packages: tuple[str, ...] = ()
    """Debian's, with what they depend on."""
    copied: dict[str, Path] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)
    linked: dict[str, str] = field(default_factory=dict)
    instructions: tuple[str, ...] = ()
    """What a Dockerfile would say of it."""

    def assemble(self, root):
        _link_tree(_debian(("base-files", "libc6", *self.packages)), root)
        users = {"/etc/passwd": "root:x:0:0::/root:\nhaproxy:x:99:99::/var/lib/haproxy:\n"}
        for path, source in self.copied.items():
            _link_tree(source, _inside(root, path))
        for path, text in (users | self.written).items():
            _inside(root, path).write_text(text)
            _inside(root, path).chmod(0o755)
        for path, target in self.linked.items():
            _inside(root, path).symlink_to(target)


def python(version, lock):
    """It has the locked wheels and a compiler, so a build needs no network."""
    return StandIn(
        ("bash", "dash", "coreutils", "tar", "libstdc++6", "gcc", "libc6-dev"),
        copied={"/usr/local": _interpreter(version), "/wheels": _wheels(version, lock)},
        written={"/etc/pip.conf": "[global]\nno-index = true\nfind-links = /wheels\n"},
        instructions=('CMD ["python3"]',),
    )


def third_parties():
    """By the variable that names each in docker-compose.yml."""
    etcd = _debian(("etcd-server", "etcd-client"), alone=True) / "usr/bin"
    nats = _debian(("nats-server",), alone=True) / "usr/sbin/nats-server"
    applets = {"/usr/bin/sh": "busybox", "/usr/bin/wget": "busybox"}
    return {
        "ETCD_IMAGE": StandIn(
            copied={f"/usr/local/bin/{n}": etcd / n for n in ("etcd", "etcdctl", "etcdutl")},
            instructions=("WORKDIR /var/lib/etcd", 'CMD ["/usr/local/bin/etcd"]'),
        ),
        "NATS_IMAGE": StandIn(
            ("busybox",),
            copied={"/usr/local/bin/nats-server": nats},
            written={_SCRIPT: '#!/bin/sh\nexec "$@"\n'},
            linked=applets,
            instructions=('ENTRYPOINT ["docker-entrypoint.sh"]',),
        ),
        "HAPROXY_IMAGE": StandIn(
            ("haproxy", "dash"),
            written={_SCRIPT: '#!/bin/sh\nprogram=$1; shift; exec "$program" -W -db "$@"\n'},
            instructions=(
                'ENTRYPOINT ["docker-entrypoint.sh"]',
                "USER haproxy",
                "STOPSIGNAL SIGUSR1",
                "WORKDIR /var/lib/haproxy",
            ),
        ),
        "JAEGER_IMAGE": StandIn(
            copied={"/cmd/jaeger/jaeger-linux": fetched("jaeger-all-in-one")},
            instructions=('ENTRYPOINT ["/cmd/jaeger/jaeger-linux"]', "USER 10001", "VOLUME /tmp"),
        ),
        "CONTROLLER_MANAGER_IMAGE": kubernetes("kube-controller-manager"),
        "SCHEDULER_IMAGE": kubernetes("kube-scheduler"),
    }


def kubernetes(name):
    server = fetched(name).parent
    copied = {f"/usr/local/bin/{name}": server / name, "/go-runner": server / "kube-log-runner"}
    return StandIn(copied=copied, instructions=('ENTRYPOINT ["/go-runner"]',))


def fetched(name):
    """conda-forge's build, since the one on PATH may need this system's libraries."""
    return SOURCES[name][0].install(name)


def load(engine, stand_in, name, scratch):
    """Gives a stand-in to the engine, as the image `name`."""
    stand_in.assemble(scratch)
    archive = ["tar", "--create", "--owner=0", "--group=0", f"--directory={scratch}", "."]
    with subprocess.Popen(archive, stdout=subprocess.PIPE) as tar:
        changes = (f"--change=LABEL {engine.label}=true", f"--change=ENV PATH={_PATH}")
        engine.docker("import", *changes, "-", f"{name}:files", stdin=tar.stdout)
    assert tar.returncode == 0
    dockerfile = "\n".join([f"FROM {name}:files", *stand_in.instructions])
    engine.docker("build", f"--tag={name}", "-", stdin=None, input=dockerfile)
    shutil.rmtree(scratch)


def _inside(root, path):
    place = root / path.lstrip("/")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _link_tree(source, target):
    command = ["cp", "--archive", "--link", "--no-target-directory", source.resolve(), target]
    subprocess.run(command, check=True)


def scratch_folder(name):
    """On the cache's file system, where its files can be linked."""
    shutil.rmtree(_CACHE / "scratch" / name, ignore_errors=True)
    (_CACHE / "scratch").mkdir(parents=True, exist_ok=True)
    return _CACHE / "scratch" / name


def _cached(kind, key, fill):
    folder = _CACHE / f"{kind}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]}"
    if not folder.exists():
        partial = scratch_folder(folder.name)
        fill(partial)
        partial.rename(folder)
    return folder


def _debian(packages, *, alone=False):
    def fill(root):
        verb = ["download"] if alone else ["-oDir::State::status=/dev/null", *WITH_LIBRARIES]
        unpack_packages(_CACHE / f"apt-{RELEASE}", RELEASE, [*verb, *packages], root)
        for name in _UNUSED:
            shutil.rmtree(root / "usr/share" / name, ignore_errors=True)

    return _cached("debian", [RELEASE, packages, alone], fill)


def _interpreter(version):
    def fill(prefix):
        specs = (f"python {version}.*", "pip")
        asyncio.run(create_environment(prefix, *specs, runs_from=Path("/usr/local")))
        for name in ("share", "conda-meta"):
            shutil.rmtree(prefix / name)
        for bytecode in list(prefix.rglob("__pycache__")):
            shutil.rmtree(bytecode)

    return _cached("python", [version, "with headers"], fill)


def _wheels(version, lock):
    def fill(folder):
        download = [sys.executable, "-m", "pip", "download", "--quiet", f"--dest={folder}"]
        download += [f"--python-version={version}", "--only-binary=:all:"]
        subprocess.run([*download, "--no-deps", f"--requirement={lock}"], check=True)
        subprocess.run([*download, *_BUILDERS], check=True)

    return _cached("wheels", [version, lock.read_text(), _BUILDERS], fill)
