"""Reads what really happened from etcd itself, past kubestage and past the relays."""

import asyncio
import base64
import itertools
import json
from contextlib import suppress

import aiohttp

from kubestage.codec import from_protobuf
from tests.chaos.history import Version
from tests.chaos.workload import tokens_of

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=2, sock_read=2)


class Witness:
    def __init__(self, session, rig, prefix, log):
        self._session = session
        # Asked for again on each round, since a container's address can change.
        self._urls = (url for _ in itertools.count() for url in rig.etcd_urls())
        self._options = {"timeout": _TIMEOUT, "ssl": rig.etcd_tls or True}
        self._prefix = prefix
        self._range = _span(prefix)
        self._log = log
        self.revision = 0

    async def begin(self):
        self.revision = int((await self.call("kv/range", self._range))["header"]["revision"])

    async def follow(self):
        for url in self._urls:
            request = {"create_request": {**self._range, "start_revision": self.revision + 1}}
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._session.post(
                    f"{url}/v3/watch", json=request, read_bufsize=1 << 24, **self._options
                ) as reply:
                    async for line in reply.content:
                        if line.endswith(b"\n"):
                            self._record(json.loads(line).get("result", {}))
            await asyncio.sleep(0.05)

    async def compact(self):
        """Forget every revision that the witness has seen, as etcd's compaction would."""
        await self.call("kv/compaction", {"revision": self.revision})

    async def put(self, key, value):
        await self.call("kv/put", {"key": _encode(key), "value": base64.b64encode(value).decode()})

    async def delete(self, key):
        await self.call("kv/deleterange", {"key": _encode(key)})

    async def term(self):
        """It grows with each election."""
        return int((await self.call("kv/range", self._range))["header"]["raft_term"])

    async def objects(self, *prefixes):
        """Those under each prefix, all at one revision."""
        ranges = [{"request_range": _span(prefix)} for prefix in prefixes]
        replies = (await self.call("kv/txn", {"success": ranges}))["responses"]
        pairs = (each["response_range"].get("kvs", ()) for each in replies)
        return [[from_protobuf(base64.b64decode(pair["value"])) for pair in each] for each in pairs]

    async def call(self, method, body):
        while True:
            with suppress(aiohttp.ClientError, TimeoutError):
                url = f"{next(self._urls)}/v3/{method}"
                async with self._session.post(url, json=body, **self._options) as reply:
                    if reply.status < 500:
                        return await reply.json()
            await asyncio.sleep(0.05)

    def _record(self, result):
        assert not result.get("compact_revision"), "etcd was compacted past the witness"
        for event in result.get("events", ()):
            stored = event["kv"]
            key = base64.b64decode(stored["key"]).decode().removeprefix(self._prefix)
            tokens = None
            if event.get("type") != "DELETE":
                tokens = tokens_of(from_protobuf(base64.b64decode(stored["value"])))
            self.revision = int(stored["mod_revision"])
            self._log.append(Version(key, self.revision, tokens))


def _span(prefix):
    return {"key": _encode(prefix), "range_end": _encode(prefix[:-1] + "0")}


def _encode(text):
    return base64.b64encode(text.encode()).decode()
