"""Where each program comes from: conda-forge if it has a new enough one, else Debian."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kubestage.local.programs import cache_dir

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
WITH_LIBRARIES = ("install", "--download-only", "--no-install-recommends", "--yes")


class Unavailable(Exception):
    """This source cannot supply the program on this system."""


@dataclass(frozen=True)
class Conda:
    package: str
    version: str
    origin = "conda-forge"

    def install(self, program: str) -> Path:
        prefix = cache_dir() / "conda" / self.package
        path = prefix / "bin" / program
        if not path.exists():
            try:
                asyncio.run(create_environment(prefix, f"{self.package} {self.version}"))
            except Exception as error:  # rattler's errors share no narrower base class
                raise Unavailable(str(error).strip()) from error
        if not path.exists():
            raise Unavailable(f"{self.package} does not contain {program}")
        return path


async def create_environment(prefix: Path, *specs: str, runs_from: Path | None = None) -> None:
    """Installs conda-forge's packages in `prefix`, to be used there or moved to `runs_from`."""
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([Conda.origin], specs, virtual_packages=machine)
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr, flush=True)
    await rattler.install(
        records, prefix, execute_link_scripts=False, alternative_target_prefix=runs_from
    )


@dataclass(frozen=True)
class Debian:
    """Packages unpacked into the cache by apt, which checks their signatures.

    The mirror is the system's own, and the system's apt state is not touched.
    """

    package: str
    # A newer release than the system's suits only a program that needs no libraries from it.
    release: str | None = None
    origin = "Debian"

    def install(self, program: str) -> Path:
        if not (shutil.which("apt-get") and _KEYRING.exists()):
            raise Unavailable("needs apt-get and the package debian-archive-keyring")
        home = cache_dir() / "debian" / (self.release or "native")
        try:
            self._unpack(home)
        except subprocess.CalledProcessError as error:
            raise Unavailable(f"{error.cmd[0]} exited with status {error.returncode}") from error
        path = next((home / "root").glob(f"usr/*bin/{program}"))
        libraries = [str(found) for found in (home / "root").glob("usr/lib/*-linux-*")]
        if not libraries:
            return path
        wrapper = home / program
        search_path = shlex.quote(os.pathsep.join(libraries))
        wrapper.write_text(
            f'#!/bin/sh\nLD_LIBRARY_PATH={search_path} exec {shlex.quote(str(path))} "$@"\n'
        )
        wrapper.chmod(0o755)
        return wrapper

    def _unpack(self, home: Path) -> None:
        verb = ("download",) if self.release else WITH_LIBRARIES
        unpack_packages(home, self.release, [*verb, self.package], home / "root")


def unpack_packages(home: Path, release: str | None, arguments: Sequence[str], root: Path) -> None:
    """Unpacks into `root` what `apt-get ARGUMENTS` downloads. apt keeps its state in `home`."""
    for folder in ("lists/partial", "cache/archives/partial"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    native, mirror = _system_mirror()
    (home / "sources.list").write_text(
        f"deb [signed-by={_KEYRING}] {mirror} {release or native} main\n"
    )
    options = {
        "Dir::Etc::SourceList": home / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": home / "lists",
        "Debug::NoLocking": "true",
        "Dir::Cache": home / "cache",
        "APT::Sandbox::User": home.owner(),
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    # Every time: a mirror drops the versions that an old list names.
    subprocess.run([*apt, "update"], check=True, stdout=sys.stderr)
    archives = home / "cache/archives"
    subprocess.run([*apt, *arguments], check=True, stdout=sys.stderr, cwd=archives)
    for archive in archives.glob("*.deb"):
        subprocess.run(["dpkg", "-x", archive, root], check=True)
        archive.unlink()


def _system_mirror() -> tuple[str, str]:
    listing = subprocess.run(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"],
        check=True,
        capture_output=True,
        text=True,
    ).stdout
    for line in listing.splitlines():
        release, _, mirror = line.partition(" ")
        if release in ("bookworm", "trixie", "stable"):
            return release, mirror
    raise Unavailable("apt's sources name no mirror of Debian 12 or 13")


_ETCD = Conda("etcd", ">=3.5.13")
_SERVER = (Conda("kubernetes-server", "==1.34.3"),)
SOURCES: dict[str, tuple[Conda | Debian, ...]] = {
    "etcd": (_ETCD, Debian("etcd-server", "trixie")),
    "etcdctl": (_ETCD, Debian("etcd-client", "trixie")),
    "etcdutl": (_ETCD, Debian("etcd-client", "trixie")),
    "nats-server": (Conda("nats-server", ">=2.10"), Debian("nats-server", "trixie")),
    "jaeger-all-in-one": (Conda("jaeger-all-in-one", ">=1.31,<2"),),
    "kubectl": (Conda("kubernetes-client", "==1.34.3"),),
    "helm": (Conda("kubernetes-helm", "4.*"),),
    "kube-apiserver": _SERVER,
    "kube-controller-manager": _SERVER,
    "kube-scheduler": _SERVER,
    "kubeadm": _SERVER,
    "prometheus": (Conda("prometheus", ">=2.34"),),
    "kustomize": (Conda("kustomize", ">=5"),),
    "docker-compose": (Conda("docker-compose", ">=2.26"),),
    "h2load": (Conda("nghttp2", ">=1.40"), Debian("nghttp2-client")),
    "buf": (Conda("buf", ">=1.32"),),
    "haproxy": (Debian("haproxy"),),
}
