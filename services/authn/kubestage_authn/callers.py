"""What every authenticator answers: a caller, None if the credential is not its own, or Refused."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from kubestage.api.users import new_user
from kubestage.pb.user_pb2 import User

ANONYMOUS = "system:anonymous"
UNAUTHENTICATED = "system:unauthenticated"
CREDENTIAL_ID = "authentication.kubernetes.io/credential-id"
_AUTHENTICATED = "system:authenticated"


class Refused(Exception):
    """A credential is wrong. The text never quotes it."""


class Caller(NamedTuple):
    user: User
    authenticator: str
    audiences: Sequence[str] = ()
    """Whom a token is for. If empty, it is for this API server."""


TokenAuthenticator = Callable[[str, Sequence[str]], Awaitable[Caller | None]]
"""Takes a token, and the audiences that are wanted."""


def authenticated(
    name: str,
    uid: str = "",
    groups: Iterable[str] = (),
    extra: Mapping[str, Iterable[str]] | None = None,
) -> User:
    groups = list(groups)
    if name != ANONYMOUS and _AUTHENTICATED not in groups and UNAUTHENTICATED not in groups:
        groups.append(_AUTHENTICATED)
    return new_user(name, uid, groups, extra)
