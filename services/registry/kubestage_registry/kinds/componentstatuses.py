"""ComponentStatuses: the health of etcd, and of components that listen on loopback."""

import asyncio
from collections.abc import Awaitable

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage_registry.api import Api
from kubestage_registry.flags.components import COMPONENT_ADDRESSES
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import NAME, Cell, column
from kubestage_registry.storage.cache import Cache
from kubestage_registry.strategy import Table

_PATIENCE = 20
_LONGEST_ANSWER = 10 * 1024

Health = tuple[bool, str]


async def _ask_component(address: str) -> Health:
    import aiohttp

    url = f"https://{address}/healthz"
    try:
        # Components make their own certificates, and nothing is sent to them.
        async with aiohttp.ClientSession() as session:
            response = await session.get(url, ssl=False, allow_redirects=False)
            answer = (await response.content.read(_LONGEST_ANSWER)).decode(errors="replace")
    except aiohttp.ClientError as error:
        return False, f'Get "{url}": {error}'
    if response.status >= 400:
        return False, f"HTTP probe failed with statuscode: {response.status}"
    return True, answer


async def _ask_store(cache: Cache) -> Health:
    try:
        await cache.backend.revision()
    except ApiError as error:
        return False, error.message
    return True, "ok"


async def _status(name: str, asking: Awaitable[Health]) -> Object:
    try:
        healthy, message = await asyncio.wait_for(asking, _PATIENCE)
    except TimeoutError:
        healthy, message = False, f"no answer in {_PATIENCE} seconds"
    condition = {"type": "Healthy", "status": str(healthy), "message": message}
    return {"metadata": {"name": name}, "conditions": [condition]}


def _health(key: str) -> Cell:
    return lambda status: status["conditions"][0].get(key, "")


_TABLE = Table.of(
    NAME,
    column(
        "Status",
        "Healthy or Unhealthy.",
        lambda status: "Healthy" if _health("status")(status) == "True" else "Unhealthy",
    ),
    column("Message", "What it answered.", _health("message")),
    column("Error", "Why it could not be asked.", _health("error")),
)


def install(api: Api) -> None:
    addresses = api.context.settings[COMPONENT_ADDRESSES]

    async def list_all() -> list[Object]:
        return await asyncio.gather(
            *(_status(name, _ask_component(address)) for name, address in addresses.items()),
            *(_status(f"etcd-{n}", _ask_store(cache)) for n, cache in enumerate(api.storage.all)),
        )

    api.define(
        "",
        "componentstatuses",
        kind(prefixed_finalizers=False, rechecks_prefix=False, table=_TABLE),
    )
    api.computed("", "componentstatuses", list_all)
