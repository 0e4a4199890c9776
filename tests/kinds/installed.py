"""The registry's kinds, installed in this process on a store that is never started."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from kubestage.flags import Settings
from kubestage.runtime import Context
from kubestage_registry.api import Api
from kubestage_registry.encryption import open_cipher
from kubestage_registry.order import install_all
from kubestage_registry.storage.stores import open_stores


@asynccontextmanager
async def every_kind():
    settings = Settings({"sqlite-file": [":memory:"], "runtime-config": ["api/all=true"]})
    no_peers = SimpleNamespace(call=None, stream=None, duplex=None, replicas=None)
    context = Context("registry", settings, no_peers)
    try:
        api = Api(context, await open_stores(context, await open_cipher(context)))
        install_all(api)
        yield api
    finally:
        await context.stop()
