"""The ConfigMap from which extension servers learn whose certificates and headers to trust.

Servers with different flags may share it, so each adds to what is there.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import orjson

from kubestage import configfile
from kubestage.api import pem
from kubestage.api.objects import Object
from kubestage.flags import Settings
from kubestage_registry.api import Api
from kubestage_registry.flags import delegation as flags

_NAME, _NAMESPACE = "extension-apiserver-authentication", "kube-system"
_LISTS = (
    flags.PROXY_USER,
    flags.PROXY_UID,
    flags.PROXY_GROUPS,
    flags.PROXY_EXTRA,
    flags.PROXY_NAMES,
)
_CLOCK_SKEW = timedelta(minutes=5)


def _joined_bundles(*bundles: str) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding

    certificates = []
    for bundle in bundles:
        with suppress(ValueError):
            certificates += pem.certificates(bundle.encode())
    expired = datetime.now(UTC) - _CLOCK_SKEW
    live = (each for each in certificates if each.not_valid_after_utc > expired)
    return "".join(dict.fromkeys(each.public_bytes(Encoding.PEM).decode() for each in live))


def _joined_lists(stored: str, own: tuple[str, ...]) -> list[str]:
    with suppress(ValueError, TypeError):
        return list(dict.fromkeys([*orjson.loads(stored), *own]))
    return list(own)


def _merged(stored: Object, settings: Settings) -> Object:
    data = dict(stored)
    for flag in (flags.CLIENT_CA, flags.PROXY_CA):
        own = configfile.read_text(settings[flag]) if settings[flag] else ""
        if bundle := _joined_bundles(data.pop(flag.name, ""), own):
            data[flag.name] = bundle
    if flags.PROXY_CA.name in data:
        for listed in _LISTS:
            values = _joined_lists(stored.get(listed.name, ""), settings[listed])
            if values or listed is not flags.PROXY_UID:
                data[listed.name] = orjson.dumps(values).decode()
    return data


def install(api: Api) -> None:
    settings = api.context.settings
    for flag in (flags.CLIENT_CA, flags.PROXY_CA):
        if settings[flag]:
            configfile.read_text(settings[flag])

    def merge(config_map: Object) -> None:
        config_map["data"] = _merged(config_map.get("data") or {}, settings)

    async def publish() -> None:
        config_maps = api.objects("", "configmaps")
        if (stored := await config_maps.get(_NAME, _NAMESPACE)) is None:
            metadata = {"name": _NAME, "namespace": _NAMESPACE}
            new = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
            await config_maps.ensure(new | {"data": _merged({}, settings)})
        elif _merged(data := stored.get("data") or {}, settings) != data:
            await config_maps.modify(_NAME, _NAMESPACE, merge)

    if api.serves("", "v1", "configmaps") and (
        settings[flags.CLIENT_CA] or settings[flags.PROXY_CA]
    ):
        api.controller(
            "start-cluster-authentication-info-controller", publish, every=10, post_start=True
        )
