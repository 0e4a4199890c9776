"""The certificates that this stage shows, and the headers by which it speaks for a user."""

import re
from urllib.parse import quote

from kubestage import configfile
from kubestage.api.errors import ApiError
from kubestage.flags import FlagError
from kubestage.pb.user_pb2 import User
from kubestage.reloading import Loaded
from kubestage.webhooks import Credentials, Endpoint, WebhookError

Headers = list[tuple[bytes, bytes]]

IDENTITY_PREFIXES = (b"x-remote-", b"impersonate-", b"authorization")
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


class ClientKeys:
    """A certificate, its key and an authority to trust, each optional, kept as their files are."""

    def __init__(self, certificate: str, key: str, authority: str = "") -> None:
        if bool(certificate) != bool(key):
            raise FlagError(f"{certificate or key}: a client certificate and its key go together")
        self._paths = (authority, certificate, key)
        self._loaded = Loaded("the old client certificate", self._paths, self._read)

    def _read(self) -> tuple[bytes, Credentials]:
        authority, *pair = (configfile.read_text(p).encode() if p else b"" for p in self._paths)
        found = authority, Credentials(b"\n".join(pair).strip())
        if any(self._paths):
            try:
                Endpoint("", *found).tls()
            except WebhookError as error:
                raise FlagError(f"{', '.join(filter(None, self._paths))}: {error}") from None
        return found

    def current(self) -> tuple[bytes, Credentials]:
        return self._loaded.recent()


def identity_headers(user: User) -> Headers:
    headers = [(b"x-remote-user", user.name.encode())]
    if user.uid:
        headers.append((b"x-remote-uid", user.uid.encode()))
    headers += ((b"x-remote-group", group.encode()) for group in user.groups)
    for key, values in user.extra.items():
        name = b"x-remote-extra-" + quote(key, safe="!#$&'*+^`|").encode()
        headers += ((name, value.encode()) for value in values.values)
    for name, value in headers:
        # HTTP/1.1 trims a value, which would turn "system:masters " into another group.
        if value != value.strip() or _CONTROL.search(value):
            why = f"{name.decode()} cannot carry a control character, or a space at either end"
            raise ApiError(403, "Forbidden", f"this identity cannot be passed on: {why}")
    return headers
