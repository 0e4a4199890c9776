"""A front proxy proves itself by its certificate, and names the user in headers."""

from collections.abc import Sequence

from kubestage.api.urls import unescape_or_keep
from kubestage.flags import FlagError
from kubestage.pb.authn_pb2 import Header
from kubestage.reloading import Reloading
from kubestage.runtime import Context
from kubestage_authn import flags
from kubestage_authn.callers import Caller, Refused, authenticated
from kubestage_authn.certificates import Authorities


class FrontProxy:
    def __init__(self, context: Context) -> None:
        settings = context.settings
        self._authorities = Reloading(context, settings[flags.PROXY_CA], Authorities)
        self._allowed = settings[flags.PROXY_NAMES]
        self._user, self._uid, self._groups, self._extra = (
            tuple(name.lower() for name in settings[flag])
            for flag in (flags.PROXY_USER, flags.PROXY_UID, flags.PROXY_GROUPS, flags.PROXY_EXTRA)
        )
        if self._uid and "x-remote-uid" not in self._uid:
            raise FlagError("--requestheader-uid-headers must include X-Remote-Uid")
        self._names = frozenset((*self._user, *self._uid, *self._groups))

    def owns(self, header: str) -> bool:
        return header in self._names or header.startswith(self._extra)

    def authenticate(self, chain: tuple[bytes, ...], headers: Sequence[Header]) -> Caller | None:
        proxy = self._authorities.value.verify(chain).user.name
        if self._allowed and proxy not in self._allowed:
            raise Refused("the certificate's name is not among the allowed front proxies")
        values: dict[str, list[str]] = {}
        for header in headers:
            values.setdefault(header.name, []).append(header.value)

        def first(names: Sequence[str]) -> str:
            return next(filter(None, (values.get(name, [""])[0] for name in names)), "")

        if not (name := first(self._user)):
            return None
        groups = [group for header in self._groups for group in values.get(header, ()) if group]
        extra: dict[str, list[str]] = {}
        for prefix in self._extra:
            for key in values:
                if key.startswith(prefix):
                    unescaped = unescape_or_keep(key.removeprefix(prefix))
                    extra.setdefault(unescaped, []).extend(values[key])
        return Caller(authenticated(name, first(self._uid), groups, extra), "front proxy")
