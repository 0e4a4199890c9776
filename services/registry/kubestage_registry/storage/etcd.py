"""The `Backend` on etcd, through aetcd's raw stubs."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import grpc
from aetcd.rpc import rpc_pb2 as pb

from kubestage.api.errors import ApiError, unavailable
from kubestage.flags import Settings
from kubestage_registry.storage.backend import Compacted, Events, Overtaken, Page, Record
from kubestage_registry.storage.etcdcheck import check_members
from kubestage_registry.storage.etcdmembers import REQUIRE_LEADER, Members

log = logging.getLogger(__name__)

_QUICK_SECONDS = 2.0
_SLOW_SECONDS = 30.0
_WRITE_SECONDS = 10.0
_LEADER_TTL = 3
_LEASE_REUSE_SECONDS = 60
_KEYS_PER_LEASE = 1000
_DELETE = 1


def _record(pair: Any) -> Record:
    return Record(pair.key.decode(errors="replace"), pair.value, pair.mod_revision)


class Etcd:
    def __init__(self, urls: Sequence[str], settings: Settings) -> None:
        self._members = Members(urls, settings)
        self._members.on_move = lambda: self._watch_requests.put_nowait(None)
        self._watch_requests: asyncio.Queue[Any] = asyncio.Queue()
        self._leases: dict[int, tuple[int, float, int]] = {}
        self._highest = 0
        self._replaced = ""

    async def check(self, prefix: str = "", seconds: float = 20.0) -> None:
        """Raises FlagError unless a member answers in time, and is new enough."""
        await check_members(self._members, prefix, seconds)

    async def revision(self) -> int:
        request, known = pb.RangeRequest(key=b"\0", count_only=True), self._highest
        reply = await self._members.call(lambda to: to.kv.Range, request, _QUICK_SECONDS)
        revision = int(reply.header.revision)
        if revision < known and not self._replaced:
            # Caches hold objects that etcd never had, under revisions that it will use again.
            self._replaced = (
                f"etcd has gone back from revision {known} to {revision}, "
                "so its data was replaced: restart every stage"
            )
            log.error(self._replaced)
        if self._replaced:
            raise unavailable(self._replaced)
        self._highest = max(self._highest, revision)
        return revision

    async def range(self, start: str, end: str, revision: int, limit: int) -> Page:
        request = pb.RangeRequest(
            key=start.encode(), range_end=end.encode(), revision=revision, limit=limit
        )
        reply = await self._members.call(lambda to: to.kv.Range, request, _SLOW_SECONDS)
        return Page(list(map(_record, reply.kvs)), revision or reply.header.revision, reply.more)

    async def commit(self, key: str, value: bytes | None, expected: int, ttl: int = 0) -> int:
        if self._replaced:
            raise unavailable(self._replaced)
        try:
            lease = await self._lease_for(ttl) if ttl else 0
            return await self._commit(key, value, expected, lease)
        except ApiError:
            # The shared lease may be what has gone.
            self._leases.pop(ttl, None)
            raise

    async def _commit(self, key: str, value: bytes | None, expected: int, lease: int) -> int:
        request, encoded = pb.TxnRequest(), key.encode()
        request.compare.add(key=encoded, target=pb.Compare.MOD, mod_revision=expected)
        if value is None:
            request.success.add().request_delete_range.key = encoded
        else:
            put = request.success.add().request_put
            put.key, put.value, put.lease = encoded, value, lease
        request.failure.add().request_range.key = encoded
        reply = await self._members.call(lambda to: to.kv.Txn, request, _WRITE_SECONDS, False)
        if not reply.succeeded:
            found = reply.responses[0].response_range.kvs
            raise Overtaken(_record(found[0]) if found else None)
        return int(reply.header.revision)

    async def _lease_for(self, ttl: int) -> int:
        """Keys written close together share a lease, which lasts a little longer to cover them."""
        lease, reusable_until, keys = self._leases.get(ttl, (0, 0.0, 0))
        if time.monotonic() >= reusable_until or keys >= _KEYS_PER_LEASE:
            reuse = min(_LEASE_REUSE_SECONDS, ttl // 20)
            reusable_until, keys = time.monotonic() + reuse, 0
            lease = await self._grant(ttl + reuse)
        self._leases[ttl] = (lease, reusable_until, keys + 1)
        return lease

    async def _grant(self, ttl: int) -> int:
        request = pb.LeaseGrantRequest(TTL=ttl)
        return int((await self._members.call(lambda to: to.lease.LeaseGrant, request, 5)).ID)

    async def watch(self, start: str, end: str, after: int) -> AsyncGenerator[Events, None]:
        member, requests = self._members.current, asyncio.Queue[Any]()
        self._watch_requests = requests
        create = pb.WatchCreateRequest(
            key=start.encode(), range_end=end.encode(), start_revision=after + 1
        )
        requests.put_nowait(pb.WatchRequest(create_request=create))
        call = member.watch.Watch(metadata=REQUIRE_LEADER)

        async def send() -> None:
            with suppress(grpc.RpcError, asyncio.InvalidStateError):
                while (request := await requests.get()) is not None:
                    await call.write(request)
                call.cancel()

        sending = asyncio.create_task(send())
        try:
            while (reply := await call.read()) is not grpc.aio.EOF:
                if reply.compact_revision:
                    raise Compacted
                if reply.canceled:
                    raise unavailable(f"etcd ended the watch: {reply.cancel_reason}")
                if not reply.created:
                    yield _events(reply)
        except grpc.aio.AioRpcError as error:
            self._members.failed(member, error.details())
            raise unavailable(f"etcd ended the watch: {error.details()}") from None
        except asyncio.CancelledError:
            # Moving to another member cancels the call, which gRPC reports in this way.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        finally:
            sending.cancel()
            call.cancel()

    def request_progress(self) -> None:
        if self._watch_requests.empty():
            request = pb.WatchRequest(progress_request=pb.WatchProgressRequest())
            self._watch_requests.put_nowait(request)

    async def compact(self, revision: int) -> None:
        request = pb.CompactionRequest(revision=revision)
        with suppress(Compacted):
            await self._members.call(lambda to: to.kv.Compact, request, _SLOW_SECONDS)

    async def lead(self, key: str, work: Callable[[], Awaitable[None]]) -> None:
        while (await self.range(key, key + "\0", 0, 1)).records:
            await asyncio.sleep(1.0)
        lease = await self._grant(_LEADER_TTL)
        tasks: list[asyncio.Future[None]] = []
        try:
            await self._commit(key, b"", 0, lease)
            tasks += asyncio.ensure_future(work()), asyncio.create_task(self._keep_alive(lease))
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
        except Overtaken:
            pass
        finally:
            for task in tasks:
                task.cancel()
            with suppress(grpc.RpcError, ApiError):
                revoke = self._members.current.lease.LeaseRevoke
                await revoke(pb.LeaseRevokeRequest(ID=lease), timeout=1)

    async def _keep_alive(self, lease: int) -> None:
        with suppress(grpc.RpcError):
            while True:
                await asyncio.sleep(_LEADER_TTL / 3)
                once = iter([pb.LeaseKeepAliveRequest(ID=lease)])
                replies = self._members.current.lease.LeaseKeepAlive(once, timeout=_LEADER_TTL)
                if not [reply async for reply in replies if reply.TTL > 0]:
                    return

    async def close(self) -> None:
        for member in self._members.all:
            await member.channel.close()


def _events(reply: Any) -> Events:
    records = [
        _record(event.kv)._replace(value=None) if event.type == _DELETE else _record(event.kv)
        for event in reply.events
    ]
    # While a watch is behind, its header is ahead of its events.
    return Events(records, records[-1].revision if records else reply.header.revision)
