"""The kubeconfig files that say how to reach a webhook."""

import base64
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from kubestage import configfile
from kubestage.api.objects import Object
from kubestage.configfile import ConfigError
from kubestage.webhooks.endpoint import Credentials, Endpoint, WebhookError


class _Part(msgspec.Struct, rename="kebab", forbid_unknown_fields=True):
    extensions: list[Object] = []


class _Cluster(_Part):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    disable_compression: bool = False


class _User(_Part):
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""


class _Context(_Part):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Part):
    name: str = ""
    cluster: _Cluster = msgspec.field(default_factory=_Cluster)
    user: _User = msgspec.field(default_factory=_User)
    context: _Context = msgspec.field(default_factory=_Context)


class _File(_Part):
    api_version: str = msgspec.field(default="", name="apiVersion")
    kind: str = ""
    preferences: Object = {}
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class Kubeconfig:
    """Everything here raises ConfigError."""

    def __init__(self, path: str | Path, content: Object | None = None) -> None:
        """`content` takes the place of what the file holds."""
        self._path = path
        self._file = configfile.convert(content or configfile.load(path), _File, path)
        self._users = {each.name: self._credentials(each.user) for each in self._file.users}

    def endpoint(self) -> Endpoint:
        """The current context's server. A file with one cluster and one user needs no context."""
        context = self._context()
        cluster = next((e.cluster for e in self._file.clusters if e.name == context.cluster), None)
        if cluster is None:
            raise ConfigError(self._path, f"there is no cluster {context.cluster!r}", "contexts")
        if context.user and context.user not in self._users:
            raise ConfigError(self._path, f"there is no user {context.user!r}", "contexts")
        if not cluster.server.startswith(("https://", "http://")):
            raise ConfigError(self._path, "server must be an http or https URL", "clusters")
        return self._checked(
            Endpoint(
                cluster.server,
                cluster.certificate_authority_data or self._read(cluster.certificate_authority),
                self._users.get(context.user, Credentials()),
                server_name=cluster.tls_server_name,
                verify=not cluster.insecure_skip_tls_verify,
            )
        )

    def credentials_for(self, url: str) -> Credentials:
        """Of the user named like the URL's host: `a.b:443`, `*.b:443`, `a.b`, `*.b`, then `*`."""
        parts = urlsplit(url)
        port = parts.port or 443
        labels = (parts.hostname or "").split(".")
        hosts = [".".join(labels), *(".".join(["*", *labels[i:]]) for i in range(1, len(labels)))]
        names = [*(f"{host}:{port}" for host in hosts), *(hosts if port == 443 else ()), "*"]
        names += (e.context.user for e in self._file.contexts if self._is_current(e))
        return next((self._users[name] for name in names if name in self._users), Credentials())

    def _is_current(self, entry: _Entry) -> bool:
        return entry.name == self._file.current_context

    def _context(self) -> _Context:
        file = self._file
        for entry in filter(self._is_current, file.contexts):
            return entry.context
        if file.current_context or len(file.clusters) != 1 or len(file.users) > 1:
            why = f"there is no context {file.current_context!r}"
            raise ConfigError(self._path, why, "current-context")
        return _Context(cluster=file.clusters[0].name, user=next(iter(self._users), ""))

    def _credentials(self, user: _User) -> Credentials:
        certificate = user.client_certificate_data or self._read(user.client_certificate)
        key = user.client_key_data or self._read(user.client_key)
        authorization = f"Bearer {user.token.strip()}" if user.token else ""
        if user.username and not authorization:
            pair = f"{user.username}:{user.password}".encode()
            authorization = f"Basic {base64.b64encode(pair).decode()}"
        self._read(user.token_file)
        credentials = Credentials(
            certificate + b"\n" + key if certificate or key else b"",
            authorization,
            configfile.beside(self._path, user.token_file) if user.token_file else None,
        )
        if credentials.certificate_and_key:
            self._checked(Endpoint("", credentials=credentials))
        return credentials

    def _read(self, name: str) -> bytes:
        return configfile.read_text(configfile.beside(self._path, name)).encode() if name else b""

    def _checked(self, endpoint: Endpoint) -> Endpoint:
        try:
            endpoint.tls()
        except WebhookError as error:
            raise ConfigError(self._path, str(error)) from None
        return endpoint
