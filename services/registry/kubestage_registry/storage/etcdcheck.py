"""The check at start, which says what is wrong with etcd or with the way to it."""

import asyncio
import logging
import re
import time
from typing import NamedTuple

from aetcd.rpc import rpc_pb2 as pb

from kubestage.flags import FlagError
from kubestage.rpc.channel import CallError
from kubestage_registry.storage.etcdmembers import Member, Members

log = logging.getLogger(__name__)

# Before this, a progress notification could overtake events.
_OLDEST_VERSION = (3, 5, 13)
_ANSWER_SECONDS = 3.0


class _Finding(NamedTuple):
    member: Member
    cluster: int = 0
    problem: str = ""
    lasting: bool = False


async def check_members(members: Members, prefix: str, seconds: float) -> None:
    """Raises FlagError unless a member can serve the prefix within that time."""
    give_up, reported = time.monotonic() + seconds, ""
    while True:
        findings = await asyncio.gather(*(_examine(each, prefix) for each in members.all))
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


async def _examine(member: Member, prefix: str) -> _Finding:
    read = pb.RangeRequest(key=f"{prefix}/health".encode())
    try:
        await member.connect()
        status = await member.call("Maintenance/Status", pb.StatusRequest(), _ANSWER_SECONDS)
        if tuple(map(int, re.findall(r"\d+", status.version)[:3])) < _OLDEST_VERSION:
            oldest = ".".join(map(str, _OLDEST_VERSION))
            raise FlagError(f"etcd at {member.url} is {status.version}: {oldest} is needed")
        await member.call("KV/Range", read, _ANSWER_SECONDS)
    except (CallError, TimeoutError) as error:
        details = str(error) or "it does not answer"
        if details.startswith("etcdserver:"):
            refused = "permission denied" in details or "user name" in details
            return _Finding(member, problem=details, lasting=refused)
        found = await asyncio.to_thread(member.address.diagnose, member.keys)
        return _Finding(member, 0, *(found or (details, False)))
    return _Finding(member, status.header.cluster_id)
