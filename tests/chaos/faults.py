"""The faults, and a seeded schedule in which every part meets every one of them in turn."""

import asyncio
import itertools
import random
import signal
from dataclasses import dataclass

from kubestage import STAGES

# The registry replica that holds the lease to publish events.
PUBLISHER = "publisher"
TARGETS = (*STAGES, "etcd", "nats", PUBLISHER)


async def kill(rig, name, fault):
    rig.processes[name].kill()
    await rig.exited(name)
    await asyncio.sleep(fault.seconds)
    rig.start(name)


async def restart(rig, name, fault):
    rig.processes[name].terminate()
    async with asyncio.timeout(120):
        await rig.exited(name)
    rig.start(name)


async def pause(rig, name, fault):
    rig.processes[name].send_signal(signal.SIGSTOP)
    await asyncio.sleep(fault.seconds)
    rig.processes[name].send_signal(signal.SIGCONT)


async def cut(rig, name, fault):
    rig.network.cut(name, rig.processes[name].pid)
    await asyncio.sleep(fault.seconds)
    rig.network.heal(reset=fault.reset)


ACTIONS = {action.__name__: action for action in (kill, restart, pause, cut)}

# What the cluster must bear with no failed request. `strains.py` applies them.
STRAINS = (
    *(("starve", target) for target in (*STAGES, PUBLISHER)),
    ("heavy", "requests"),
    ("abandon", "writes"),
    ("spoil", "values"),
)
ROUND = (*itertools.product(ACTIONS, TARGETS), *[("compact", "etcd")] * 4, *STRAINS)
KINDS = tuple(dict.fromkeys(action for action, _ in ROUND))


@dataclass(frozen=True)
class Fault:
    action: str  # one of KINDS
    target: str
    replica: int = 0
    seconds: float = 1.0
    reset: bool = False
    share: float = 1.0  # of its limit, for each heavy request


def schedule(seed, count, kinds=KINDS):
    faults = (each for each in _rounds(random.Random(seed)) if each.action in kinds)
    return list(itertools.islice(faults, count))


def _rounds(chance):
    while True:
        pairs = list(ROUND)
        chance.shuffle(pairs)
        for action, target in pairs:
            # One in eight outlasts the publisher's lease and a mirror's patience.
            seconds = 13.0 if chance.random() < 1 / 8 else round(chance.uniform(0.3, 3), 1)
            yield Fault(action, target, chance.randrange(6), seconds, chance.random() < 0.5)


async def victim_of(rig, fault):
    if fault.target == PUBLISHER:
        return await rig.publisher()
    names = rig.names(fault.target)
    return names[fault.replica % len(names)]


async def inject(rig, witness, fault):
    """Apply a fault, wait until every part is ready again, and return the name of the victim."""
    if fault.action == "compact":
        await witness.compact()
        return "etcd"
    name = await victim_of(rig, fault)
    await ACTIONS[fault.action](rig, name, fault)
    await rig.ready()
    return name
