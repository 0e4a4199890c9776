"""Reads a person's kubeconfig files as kubectl does: merged, and with credential plugins."""

import base64
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

from kubestage import configfile
from kubestage.api.objects import Object, dig
from kubestage.configfile import ConfigError
from kubestage.webhooks.endpoint import Endpoint
from kubestage.webhooks.kubeconfig import Kubeconfig

_NAMING_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_FROM_A_PLUGIN = {
    "clientCertificateData": "client-certificate-data",
    "clientKeyData": "client-key-data",
}


class Chosen(NamedTuple):
    endpoint: Endpoint
    namespace: str
    file: Path
    """The one that names the cluster."""


def choose(named: str | None, context_name: str | None) -> Chosen:
    """Of entries with one name, that of the first file counts. Raises ConfigError."""
    files = {path: _load(path) for path in _paths(named)}
    first = next(iter(files))
    entries: dict[str, dict[str, tuple[Path, Object]]] = {"context": {}, "cluster": {}, "user": {}}
    for path, content in files.items():
        for part, known in entries.items():
            for entry in content.get(f"{part}s") or ():
                if not isinstance(entry, dict) or not isinstance(entry.get(part) or {}, dict):
                    raise ConfigError(path, f"an entry is not a {part}", f"{part}s")
                known.setdefault(str(entry.get("name", "")), (path, entry.get(part) or {}))

    def find(part: str, name: object) -> tuple[Path, Object]:
        if str(name) not in entries[part]:
            raise ConfigError(first, f"there is no {part} {name!r}")
        path, found = entries[part][str(name)]
        beside = {
            key: str(path.parent / str(found[key])) for key in _NAMING_FILES if found.get(key)
        }
        return path, found | beside

    currents = (content.get("current-context") for content in files.values())
    context_name = context_name or next(filter(None, currents), "")
    if not context_name and len(entries["cluster"]) == 1 and len(entries["user"]) <= 1:
        context = {part: next(iter(entries[part]), None) for part in ("cluster", "user")}
    else:
        context = find("context", context_name)[1]
    file, cluster = find("cluster", context.get("cluster"))
    user_file, user = find("user", context["user"]) if context.get("user") else (file, {})
    if plugin := user.pop("exec", None):
        user |= _from_plugin(plugin, user_file, cluster)
    one = {"clusters": [{"cluster": cluster}], "users": [{"name": "user", "user": user}]}
    return Chosen(Kubeconfig(file, one).endpoint(), context.get("namespace") or "default", file)


def _paths(named: str | None) -> Sequence[Path]:
    listed = [named] if named else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [Path(each).expanduser().absolute() for each in listed if each]
    # kubectl passes over those of a list that do not exist.
    return [each for each in paths if each.exists()] or paths or [Path.home() / ".kube/config"]


def _load(path: Path) -> Object:
    content = configfile.load(path) if configfile.read_text(path).strip() else None
    if not isinstance(content or {}, dict):
        raise ConfigError(path, "it is not a kubeconfig")
    return content or {}


class _Variable(configfile.Section):
    name: str
    value: str


class _Plugin(configfile.Section):
    api_version: str
    command: str
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


def _from_plugin(given: object, file: Path, cluster: Object) -> Object:
    plugin = configfile.convert(given, _Plugin, file, "exec")
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    spec = {"interactive": is_interactive} | (
        {"cluster": cluster} if plugin.provide_cluster_info else {}
    )
    asked = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {each.name: each.value for each in plugin.env}
    environment["KUBERNETES_EXEC_INFO"] = orjson.dumps(asked).decode()
    command = file.parent / plugin.command if os.sep in plugin.command else plugin.command
    stdin = sys.stdin if is_interactive else subprocess.DEVNULL
    try:
        said = subprocess.check_output([command, *plugin.args], stdin=stdin, env=environment)
        status = dig(orjson.loads(said), "status")
    except OSError as error:
        why = f"cannot run {plugin.command}: {error.strerror}. {plugin.install_hint}"
        raise ConfigError(file, why.strip(), "exec") from None
    except subprocess.CalledProcessError as error:
        raise ConfigError(
            file, f"{plugin.command} exited with {error.returncode}", "exec"
        ) from None
    except orjson.JSONDecodeError:
        status = None
    credentials = {
        ours: base64.b64encode(str(text).encode()).decode()
        for theirs, ours in _FROM_A_PLUGIN.items()
        if (text := dig(status, theirs))
    }
    credentials |= {"token": token} if (token := dig(status, "token")) else {}
    if not credentials:
        raise ConfigError(file, f"{plugin.command} printed no token and no certificate", "exec")
    return credentials
