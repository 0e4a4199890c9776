"""The certificates that this stage shows, and the headers by which it speaks for a user."""

import re
from urllib.parse import quote

from kubestage.api.errors import ApiError
from kubestage.pb.user_pb2 import User
from kubestage.webhooks.clientkeys import ClientKeys

__all__ = ["IDENTITY_PREFIXES", "ClientKeys", "Headers", "identity_headers"]

Headers = list[tuple[bytes, bytes]]

IDENTITY_PREFIXES = (b"x-remote-", b"impersonate-", b"authorization")
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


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
