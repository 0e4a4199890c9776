"""Points a proxied server's links and redirects back through the API."""

import re

from kubestage_aggregator_proxy.caller import Caller, copy, end_to_end
from kubestage_aggregator_proxy.upstream import Reply

_LARGEST_PAGE = 4 << 20
_LINK = re.compile(
    rb"""(\s(?:href|src|action|formaction|poster|data|cite|background)\s*=\s*["']?)([^\s"'>]+)""",
    re.IGNORECASE,
)


def _through(url: bytes, origin: bytes, prefix: bytes) -> bytes:
    path = url.removeprefix(origin) if url.startswith(origin + b"/") else url
    own = path.startswith(b"/") and not path.startswith((b"//", prefix + b"/"))
    return prefix + path if own else url


async def relay_page(caller: Caller, reply: Reply, origin: bytes, prefix: bytes) -> None:
    reply.headers = [
        (name, _through(value, origin, prefix) if name == b"location" else value)
        for name, value in reply.headers
    ]
    is_page = reply.header(b"content-type").startswith(b"text/html")
    if not is_page or reply.code == 101 or reply.header(b"content-encoding"):
        return await caller.relay(reply)
    page = await reply.read_all(_LARGEST_PAGE)
    headers = [field for field in end_to_end(reply.headers) if field[0] != b"content-length"]
    await caller.start(reply.code, headers)
    await caller.write(_LINK.sub(lambda link: link[1] + _through(link[2], origin, prefix), page))
    return await copy(reply.read, caller.write)
