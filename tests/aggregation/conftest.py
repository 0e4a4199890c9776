import asyncio
import threading

import pytest

from kubestage.pki.authority import Authority


@pytest.fixture(scope="package")
def background():
    """Runs a coroutine on the loop that the tests' own servers share."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield lambda work: asyncio.run_coroutine_threadsafe(work, loop).result(60)
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture(scope="package")
def authority():
    return Authority.create("backends")


@pytest.fixture(scope="package")
def both(kubestage, reference):
    return kubestage, reference


@pytest.fixture(params=["kubestage", "reference"])
def server(request):
    """The reference runs these tests too, which proves the servers that stand behind it."""
    return request.getfixturevalue(request.param)
