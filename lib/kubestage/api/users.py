"""Users, as stages pass them and as API objects hold them."""

from collections.abc import Iterable, Mapping

from kubestage.api.objects import Object
from kubestage.pb.user_pb2 import User, Values

MASTERS = "system:masters"


def new_user(
    name: str,
    uid: str = "",
    groups: Iterable[str] = (),
    extra: Mapping[str, Iterable[str]] | None = None,
) -> User:
    values = {key: Values(values=items) for key, items in (extra or {}).items()}
    return User(name=name, uid=uid, groups=groups, extra=values)


def is_authenticated(user: User) -> bool:
    return "system:authenticated" in user.groups and user.name != "system:anonymous"


def user_info(user: User) -> Object:
    """The UserInfo of reviews and audit events."""
    info = {
        "username": user.name,
        "uid": user.uid,
        "groups": list(user.groups),
        "extra": {key: list(user.extra[key].values) for key in sorted(user.extra)},
    }
    return {key: value for key, value in info.items() if value}


API_SERVER = new_user("system:apiserver", groups=[MASTERS])
"""Whom the stages' own writes are by."""
