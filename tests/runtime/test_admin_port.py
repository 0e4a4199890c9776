"""The admin port, asked as probes ask it."""

import asyncio
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kubestage.flags import FlagError
from kubestage.runtime.admin import serve_admin


@pytest.fixture
async def admin():
    problems = {}
    async with await serve_admin("127.0.0.1:0", problems.copy) as server:
        yield SimpleNamespace(port=server.sockets[0].getsockname()[1], problems=problems)


async def ask(admin, line):
    reader, writer = await asyncio.open_connection("127.0.0.1", admin.port)
    writer.write(line + b"\r\n\r\n")
    head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    return int(head.split()[1]), body


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        (b"GET /readyz HTTP/1.0", (200, b"ok")),
        (b"GET /readyz?verbose HTTP/1.1", (200, b"ok")),
        (b"OPTIONS /livez HTTP/1.0", (200, b"ok")),
        (b"HEAD /healthz HTTP/1.0", (200, b"")),
        (b"GET /readyz/ HTTP/1.0", (404, b"the paths are /livez, /readyz and /metrics\n")),
        (b"GET /docs HTTP/1.0", (404, b"the paths are /livez, /readyz and /metrics\n")),
        (b"GET /\xff HTTP/1.0", (404, b"the paths are /livez, /readyz and /metrics\n")),
        (b"hello", (400, b"")),
    ],
)
async def test_a_request_needs_no_headers(admin, line, reply):
    assert await ask(admin, line) == reply


async def test_a_stage_with_problems_is_alive_and_not_ready(admin):
    admin.problems |= {"etcd": "no answer", "shutdown": "soon"}
    listed = b"[-]etcd failed: no answer\n[-]shutdown failed: soon\n"
    assert await ask(admin, b"GET /readyz HTTP/1.0") == (503, listed)
    assert await ask(admin, b"GET /livez HTTP/1.0") == (200, b"ok")
    assert await ask(admin, b"GET /healthz HTTP/1.0") == (200, b"ok")


async def test_metrics_are_in_the_text_format(admin):
    async with httpx.AsyncClient(trust_env=False) as client:
        reply = await client.get(f"http://127.0.0.1:{admin.port}/metrics")
    assert reply.headers["content-type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert "python_info" in {each.name for each in text_string_to_metric_families(reply.text)}


async def test_a_port_in_use_is_named(admin):
    with pytest.raises(FlagError, match=f"--admin-address: cannot listen on .*:{admin.port}"):
        await serve_admin(f"127.0.0.1:{admin.port}", dict)
