"""Starts the registry."""

import logging
import math
from collections.abc import Awaitable, Callable

from kubestage import bus
from kubestage.contracts import load, sealing
from kubestage.contracts import registry as contract
from kubestage.flags.gates import WITHOUT_EFFECT
from kubestage.pb.watch_pb2 import WriteTrace
from kubestage.runtime import Context
from kubestage_registry.api import Api
from kubestage_registry.encryption import open_cipher
from kubestage_registry.encryption.survey import Survey
from kubestage_registry.events.board import LoadBoard
from kubestage_registry.events.mirrors import Mirrors
from kubestage_registry.events.publisher import Publisher
from kubestage_registry.events.rollouts import Rollouts
from kubestage_registry.events.watches import Watches
from kubestage_registry.flags.events import EVENT_TTL
from kubestage_registry.metrics import measure
from kubestage_registry.order import install_all
from kubestage_registry.service import Registry
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.stores import open_stores
from kubestage_registry.store.finishing import finish_all

log = logging.getLogger(__name__)


def _announcer(connection: bus.Bus, cache: Cache) -> Callable[[int, str], Awaitable[None]]:
    async def announce(revision: int, traceparent: str) -> None:
        identity = cache.history.identity
        trace = WriteTrace(revision=revision, traceparent=traceparent, identity=identity)
        subject = bus.of_store(bus.write_traces(cache.name), identity)
        await connection.publish(subject, trace.SerializeToString())

    return announce


async def start(context: Context) -> None:
    keyring = await open_cipher(context)
    stores = await open_stores(context, keyring)
    context.checks["etcd"] = stores.problem
    api = Api(context, stores)
    install_all(api)
    stores.start(context)
    context.on_idle(finish_all)
    measure(context, stores, api.catalog)
    for gate in sorted(context.gates.changed & WITHOUT_EFFECT):
        log.warning("the feature gate %s has no effect: it tunes kube-apiserver's insides", gate)

    if connection := bus.open_bus(context):
        for cache in stores.all:
            context.background("publishing", Publisher(cache, api.catalog, connection).campaign)
            cache.on_traced_write = _announcer(connection, cache)

    rollouts, board = (
        Rollouts(context.tracing, stores.main, connection),
        LoadBoard(context.meter, context.replicas),
    )
    if context.tracing.enabled:
        context.background("following rollouts", rollouts.keep_listening)

    registry, watches, mirrors = Registry(api, rollouts.watch), Watches(api), Mirrors(api)
    context.handle(contract.READ, registry.read)
    context.handle(contract.WRITE, registry.write)
    context.handle_stream(contract.LIST, registry.list)
    context.handle(contract.CONVERT, registry.convert)
    context.handle(contract.GET_CATALOG, api.catalog.describe)
    context.handle(contract.PLAN, watches.plan)
    context.handle_stream(contract.REPLAY, watches.replay)
    context.handle_stream(contract.TAIL, watches.tail)
    context.handle(contract.RENDER, watches.render)
    context.handle_stream(contract.FOLLOW, mirrors.follow)
    context.handle(contract.LAST_CHANGE, mirrors.last_change)
    context.handle(load.REPORT, board.report)
    context.handle(load.GATHER, board.gather)
    survey = Survey(stores, keyring, math.ceil(context.settings[EVENT_TTL]))
    context.handle(sealing.SURVEY, survey.page)
    context.handle(sealing.DESCRIBE_KEYS, survey.describe_keys)
