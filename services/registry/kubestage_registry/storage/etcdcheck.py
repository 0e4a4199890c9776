"""The check at start, which says what is wrong with etcd or with the way to it."""

import asyncio
import logging
import re
import time
from typing import NamedTuple

from aetcd.rpc import rpc_pb2 as pb

from kubestage.flags import FlagError
from kubestage.rpc.channel import CallError
from kubestage_registry.storage.backend import prefix_end
from kubestage_registry.storage.etcdmembers import Member, Members
from kubestage_registry.storage.history import IDENTITY_KEY

log = logging.getLogger(__name__)

# Before this, a progress notification could overtake events.
_OLDEST_VERSION = (3, 5, 13)
_ANSWER_SECONDS = 3.0
_SILENT = "it does not answer"


class _Finding(NamedTuple):
    member: Member
    cluster: int = 0
    problem: str = ""
    lasting: bool = False


async def check_members(members: Members, prefix: str, seconds: float) -> None:
    """Raises FlagError unless a member can serve the prefix within that time."""
    give_up, reported = time.monotonic() + seconds, ""
    while True:
        findings = await _examine_all(members, prefix.rstrip("/") + "/", give_up)
        problems = "; ".join(
            f"{each.member.url}: {each.problem}" for each in findings if each.problem
        )
        if healthy := [each for each in findings if not each.problem]:
            break
        if time.monotonic() > give_up or all(each.lasting for each in findings):
            raise FlagError(f"cannot use etcd at {problems}")
        if problems != reported:
            log.warning("waiting for etcd at %s", reported := problems)
        await asyncio.sleep(0.1)
    for other in healthy:
        if other.cluster != healthy[0].cluster:
            urls = f"{healthy[0].member.url} and {other.member.url}"
            raise FlagError(f"etcd at {urls} are members of different clusters")
    if problems:
        log.warning("starting without etcd at %s", problems)
    members.current = healthy[0].member


async def _examine_all(members: Members, prefix: str, give_up: float) -> list[_Finding]:
    """A slow member has all the time that is left, unless another can serve."""
    patience = max(_ANSWER_SECONDS, give_up - time.monotonic())
    tasks = [asyncio.create_task(_examine(each, prefix, patience)) for each in members.all]
    try:
        await asyncio.wait(tasks, timeout=_ANSWER_SECONDS)
        for finding in asyncio.as_completed(tasks):
            if not (await finding).problem:
                break
        return [
            task.result() if task.done() else _Finding(member, problem=_SILENT)
            for member, task in zip(members.all, tasks, strict=True)
        ]
    finally:
        for task in tasks:
            task.cancel()


async def _examine(member: Member, prefix: str, seconds: float) -> _Finding:
    start, end = prefix.encode(), prefix_end(prefix).encode()
    try:
        async with asyncio.timeout(seconds):
            await member.connect()
            await _check_version(member, seconds)
            read = pb.RangeRequest(key=start, range_end=end, count_only=True)
            reply = await member.call("KV/Range", read, seconds)
            await _check_may_write(member, start + IDENTITY_KEY.encode(), seconds)
    except (CallError, TimeoutError) as error:
        details = str(error) or _SILENT
        if "permission denied" in details:
            details += f"; its user needs to read and write the keys that start with {prefix}"
        if details.startswith("etcdserver:"):
            refused = "permission denied" in details or "user name" in details
            return _Finding(member, problem=details, lasting=refused)
        found = await asyncio.to_thread(member.address.diagnose, member.keys)
        return _Finding(member, 0, *(found or (details, False)))
    return _Finding(member, reply.header.cluster_id)


async def _check_version(member: Member, seconds: float) -> None:
    try:
        status = await member.call("Maintenance/Status", pb.StatusRequest(), seconds)
    except CallError as error:
        # Only releases that are new enough keep their status for the root user.
        if "permission denied" in str(error):
            return
        raise
    if tuple(map(int, re.findall(r"\d+", status.version)[:3])) < _OLDEST_VERSION:
        oldest = ".".join(map(str, _OLDEST_VERSION))
        raise FlagError(f"etcd at {member.url} is {status.version}: {oldest} is needed")


async def _check_may_write(member: Member, key: bytes, seconds: float) -> None:
    """etcd checks the right to a write even where its condition cannot hold."""
    request = pb.TxnRequest()
    request.compare.add(key=key, target=pb.Compare.MOD, mod_revision=-1)
    request.success.add().request_put.key = key
    try:
        await member.call("KV/Txn", request, seconds)
    except CallError as error:
        # A store that is full must still be read, and emptied.
        if "database space exceeded" not in str(error):
            raise
