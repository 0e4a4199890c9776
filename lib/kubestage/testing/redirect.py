"""Sends every usual client to a test's server, and keeps it from the developer's own clusters."""

import gc
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import urlsplit

from kubestage import configfile
from kubestage.api.objects import dig
from kubestage.testing.client import Client

if TYPE_CHECKING:
    from pytest import MonkeyPatch

Address = tuple[str, int]

# Each of these outranks KUBECONFIG in some client.
_OVERRIDING = ("KUBERNETES_SERVICE_", "KUBERNETES_MASTER", "PYKUBE_KUBERNETES_", "K8S_AUTH_")
_OF_HELM = ("HELM_KUBE", "HELM_NAMESPACE")
_OFFICIAL = ("kubernetes", "kubernetes.aio", "kubernetes_asyncio")
_POD_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


def redirect_clients(client: Client, patch: "MonkeyPatch") -> None:
    """Until `patch` is undone, a client that is given no address acts as `client`."""
    foreign = set(_own_clusters()) - {_address(client.url)}
    for name in list(os.environ):
        if name.startswith((*_OVERRIDING, *_OF_HELM)):
            patch.delenv(name)
    patch.setenv("KUBECONFIG", str(client.kubeconfig))
    # kubectl's preferences can give any command a --server or a --context.
    patch.setenv("KUBERC", "off")
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    for name in ("no_proxy", "NO_PROXY") if direct != "*" else ():
        patch.setenv(name, ",".join(filter(None, (direct, _address(client.url)[0]))))
    for package in _OFFICIAL:
        if f"{package}.config.kube_config" in sys.modules:
            _redirect_official(package, client, foreign, patch)
    if kr8s := sys.modules.get("kr8s._api"):
        # It hands out whichever client it made first.
        patch.setattr(kr8s.Api, "_instances", {})
    if lightkube := sys.modules.get("lightkube.core.generic_client"):
        patch.setattr(lightkube, "DEFAULT_KUBECONFIG", str(client.kubeconfig), raising=False)
    if os.access(_POD_TOKEN, os.R_OK):
        _hide_pod_account(patch)
    _refuse_connections(foreign, patch)


def _address(url: str) -> Address:
    parts = urlsplit(url if "//" in url else f"//{url}")
    return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)


def _own_clusters() -> Iterator[Address]:
    """Where a client could go if nothing redirected it."""
    yield "kubernetes.default.svc", 443
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}", "") for part in ("HOST", "PORT"))
    if host and port.isdigit():
        yield host, int(port)
    lists = (os.environ.get("KUBECONFIG", ""), "~/.kube/config")
    for name in {name for each in lists for name in each.split(os.pathsep) if name}:
        # No client gets anywhere with a file that cannot be read.
        with suppress(configfile.ConfigError, AttributeError, TypeError, ValueError):
            for entry in configfile.load(Path(name).expanduser()).get("clusters") or ():
                yield _address(dig(entry, "cluster", "server") or "")


def _redirect_official(
    package: str, client: Client, foreign: set[Address], patch: "MonkeyPatch"
) -> None:
    for module in (f"{package}.config", f"{package}.config.kube_config"):
        patch.setattr(sys.modules[module], "KUBE_CONFIG_DEFAULT_LOCATION", str(client.kubeconfig))
    library = import_module(f"{package}.client")
    ours = library.Configuration(host=client.url)
    ours.ssl_ca_cert, ours.cert_file, ours.key_file = map(str, client.tls_files)
    # A module may have loaded a configuration, and made clients of it, as it was imported.
    patch.setattr(library.Configuration, "_default", ours)
    patch.setattr(library.ApiClient, "_default", None, raising=False)
    for made in gc.get_referrers(library.ApiClient):
        if type(made) is library.ApiClient and _address(made.configuration.host) in foreign:
            patch.setattr(made, "configuration", ours)
            # kubernetes_asyncio needs a running loop for this.
            with suppress(RuntimeError):
                patch.setattr(made, "rest_client", type(made.rest_client)(ours))


def _hide_pod_account(patch: "MonkeyPatch") -> None:
    """These prefer a mounted token to KUBECONFIG, whatever the environment says."""

    def hide(config: type, absence: type[Exception]) -> None:
        def from_service_account(*_: object, **__: object) -> NoReturn:
            raise absence("the pod's service account is hidden from this test")

        patch.setattr(config, "from_service_account", from_service_account)

    if find_spec("lightkube") and hasattr(lightkube := import_module("lightkube"), "KubeConfig"):
        hide(lightkube.KubeConfig, lightkube.ConfigError)
    if find_spec("pykube"):
        hide(import_module("pykube").KubeConfig, FileNotFoundError)
    if find_spec("kopf"):
        logins = import_module("kopf._core.intents.piggybacking")
        patch.setattr(logins, "PRIORITY_OF_SERVICE_ACCOUNT", -1, raising=False)


def _refuse_connections(foreign: set[Address], patch: "MonkeyPatch") -> None:
    """For a client that was configured before the test, and that nothing above knows."""
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def check(host: object, port: object) -> None:
        name = host.decode() if isinstance(host, bytes) else str(host)
        if str(port).isdigit() and (name.lower(), int(str(port))) in foreign:
            raise RuntimeError(
                f"{name}:{port} is one of your own clusters, not the test's server: "
                "make the client inside the test, after the kubeconfig fixture"
            )

    def checked_look_up(host: Any, port: Any, *rest: Any, **more: Any) -> Any:
        check(host, port)
        return look_up(host, port, *rest, **more)

    def checked_connect(self: socket.socket, address: Any) -> None:
        if isinstance(address, tuple):
            check(*address[:2])
        connect(self, address)

    patch.setattr(socket, "getaddrinfo", checked_look_up)
    patch.setattr(socket.socket, "connect", checked_connect)
