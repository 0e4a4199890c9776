"""The `Backend` on etcd, with aetcd's stubs."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from aetcd.rpc import rpc_pb2 as pb

from kubestage.api.errors import ApiError, unavailable
from kubestage.flags import Settings
from kubestage.rpc.channel import CallError
from kubestage.rpc.outbox import STREAM_HAS_ENDED
from kubestage.tasks import detach
from kubestage_registry.storage.backend import (
    OWN_KEYS,
    Compacted,
    Events,
    Guards,
    Moved,
    Overtaken,
    Page,
    Record,
)
from kubestage_registry.storage.etcdcheck import check_members
from kubestage_registry.storage.etcdmembers import Members
from kubestage_registry.storage.etcdwatch import WatchState, key_bytes, record_of

# etcd gives up on a request of its own accord after seven seconds, so this is more than slowness.
_ANSWER_SECONDS = 10.0
_SLOW_SECONDS = 30.0
_PROGRESS_SECONDS = 0.05
_LEADER_TTL = 3
_LEASE_REUSE_SECONDS = 60
_KEYS_PER_LEASE = 1000
_PROGRESS = pb.WatchRequest(progress_request=pb.WatchProgressRequest())


class Etcd:
    def __init__(self, urls: Sequence[str], settings: Settings) -> None:
        self._members = Members(urls, settings)
        self._members.on_move = self._stop_watching
        self._watch: Any = None
        self._watched = WatchState("", "", 0)
        self._wants_progress = asyncio.Event()
        self._leases: dict[int, tuple[int, float, int]] = {}

    async def check(self, prefix: str = "", seconds: float = 20.0) -> None:
        """Raises FlagError unless a member answers in time, and is new enough."""
        await check_members(self._members, prefix, seconds)

    async def revision(self) -> int:
        reply = await self._members.call("KV/Range", self._members.least_read, _ANSWER_SECONDS)
        return int(reply.header.revision)

    async def range(self, start: str, end: str, revision: int, limit: int) -> Page:
        request = pb.RangeRequest(
            key=key_bytes(start), range_end=key_bytes(end), revision=revision, limit=limit
        )
        reply = await self._members.call("KV/Range", request, _SLOW_SECONDS)
        return Page(list(map(record_of, reply.kvs)), revision or reply.header.revision, reply.more)

    async def commit(
        self, key: str, value: bytes | None, expected: int, ttl: int = 0, guards: Guards = ()
    ) -> int:
        try:
            lease = await self._lease_for(ttl) if ttl else 0
            revision = await self._commit(key, value, expected, lease, guards)
        except ApiError:
            # The shared lease may be what has gone.
            self._leases.pop(ttl, None)
            raise
        self._watched.wrote(key, revision)
        return revision

    async def _commit(
        self, key: str, value: bytes | None, expected: int, lease: int, guards: Guards = ()
    ) -> int:
        request, encoded = pb.TxnRequest(), key_bytes(key)
        request.compare.add(key=encoded, target=pb.Compare.MOD, mod_revision=expected)
        for other, revision in guards:
            request.compare.add(key=key_bytes(other), target=pb.Compare.MOD, mod_revision=revision)
        if value is None:
            request.success.add().request_delete_range.key = encoded
        else:
            put = request.success.add().request_put
            put.key, put.value, put.lease = encoded, value, lease
        request.failure.add().request_range.key = encoded
        reply = await self._members.call("KV/Txn", request, _ANSWER_SECONDS, False)
        if not reply.succeeded:
            found = reply.responses[0].response_range.kvs
            if (found[0].mod_revision if found else 0) == expected:
                raise Moved
            raise Overtaken(record_of(found[0]) if found else None)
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
        return int((await self._members.call("Lease/LeaseGrant", request, _ANSWER_SECONDS)).ID)

    async def watch(self, start: str, end: str, after: int) -> AsyncGenerator[Events, None]:
        member = await self._members.connected(_ANSWER_SECONDS)
        state = self._watched = WatchState(start, end, after)
        try:
            with member.open("Watch/Watch") as call:
                self._watch, asking = call, detach(self._ask(call, state, start))
                call.add_done_callback(lambda _: asking.cancel())
                async for reply in call:
                    if member is not self._members.current:
                        return
                    if (events := state.receive(reply)) is not None:
                        yield events
        except CallError as error:
            if member is self._members.current:
                self._members.failed(member, str(error))
                raise unavailable(f"etcd ended the watch: {error}") from None

    async def past(
        self, start: str, end: str, after: int, until: int
    ) -> AsyncGenerator[Record, None]:
        member, state = (
            await self._members.connected(_ANSWER_SECONDS),
            WatchState(start, end, after),
        )

        async def keep_asking(watch: Any) -> None:
            with suppress(*STREAM_HAS_ENDED):
                await watch.write(state.request)
                while True:
                    await asyncio.sleep(_PROGRESS_SECONDS)
                    await watch.write(_PROGRESS)

        try:
            with member.open("Watch/Watch") as call:
                asking = detach(keep_asking(call))
                call.add_done_callback(lambda _: asking.cancel())
                async for reply in call:
                    events = state.receive(reply)
                    if state.is_proxied:
                        # Nothing would say when the last change had come.
                        raise Compacted
                    for record in events.records if events else ():
                        if record.revision <= until:
                            yield record
                    if state.reached >= until:
                        return
        except CallError as error:
            raise unavailable(f"etcd ended the watch: {error}") from None
        raise unavailable("etcd ended the watch")

    async def size(self) -> int:
        request = pb.StatusRequest()
        return int(
            (await self._members.call("Maintenance/Status", request, _ANSWER_SECONDS)).dbSize
        )

    async def _ask(self, watch: Any, state: WatchState, prefix: str) -> None:
        nudged = 0
        with suppress(*STREAM_HAS_ENDED):
            await watch.write(state.request)
            while True:
                self._wants_progress.clear()
                await self._wants_progress.wait()
                if state.is_proxied and state.reached >= nudged:
                    nudged = await self._nudge(state, prefix)
                elif state.is_created and not state.is_proxied:
                    await watch.write(_PROGRESS)

    async def _nudge(self, state: WatchState, prefix: str) -> int:
        """Shows progress by an event, if the watch is behind. Returns that event's revision."""
        with suppress(ApiError):
            if await self.revision() > max(state.reached, state.written):
                put = pb.PutRequest(key=key_bytes(f"{prefix}{OWN_KEYS}progress"))
                return int(
                    (await self._members.call("KV/Put", put, _ANSWER_SECONDS)).header.revision
                )
        return 0

    def _stop_watching(self) -> None:
        if self._watch is not None:
            self._watch.cancel()

    def request_progress(self) -> None:
        self._wants_progress.set()

    async def compact(self, revision: int) -> None:
        request = pb.CompactionRequest(revision=revision)
        with suppress(Compacted):
            await self._members.call("KV/Compact", request, _SLOW_SECONDS)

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
            with suppress(CallError, TimeoutError):
                revoke = pb.LeaseRevokeRequest(ID=lease)
                await self._members.current.call("Lease/LeaseRevoke", revoke, 1)

    async def _keep_alive(self, lease: int) -> None:
        request = pb.LeaseKeepAliveRequest(ID=lease)
        with suppress(CallError, TimeoutError):
            while True:
                await asyncio.sleep(_LEADER_TTL / 3)
                member = self._members.current
                if (await member.call("Lease/LeaseKeepAlive", request, _LEADER_TTL)).TTL <= 0:
                    return

    async def close(self) -> None:
        self._members.close()
