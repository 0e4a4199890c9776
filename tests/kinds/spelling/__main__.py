"""Prints each field name that no schema has."""

import asyncio
from collections import defaultdict
from contextlib import closing

from kubestage import codec, schema
from kubestage.flags.gates import SUPPORTED, Gates
from tests.conformance.corpus import Examples, load_seeds
from tests.kinds.spelling import ledger
from tests.kinds.spelling.pieces import attempt, replace_pieces
from tests.kinds.spelling.specimens import filled, specimen

_ALL_OFF = Gates(dict.fromkeys(SUPPORTED, False))


def _begin(coroutine):
    """Runs it until it first waits. Most actions judge their objects before they ask anyone."""
    with closing(coroutine):
        coroutine.send(None)


def _try_strategy(strategy, make, write):
    create, delete, table = strategy.create, strategy.delete, strategy.table
    reading = [create.validate, create.warn, delete.check, delete.held, strategy.generation]
    reading += [strategy.scale.selector, *strategy.fields.values()]
    reading += [table.cells, table.conditions, table.order] if table else []
    old = make()
    for hook in reading:
        attempt(hook, old)
    attempt(delete.grace_period, old, None)
    attempt(delete.mark, make(), {})
    attempt(strategy.defaults, make())
    attempt(strategy.on_read, make())
    if strategy.outline:
        attempt(strategy.outline.defaults, make())
    attempt(create.prepare, make(), write)
    for update in (strategy.update, *strategy.subresources.values()):
        new = make()
        attempt(update.validate, new, old)
        attempt(update.warn, new, old)
        attempt(update.prepare, new, old, write)
        for path in update.reset_fields or ():
            ledger.apply(f"{write.resource.plural}' reset_fields", ".".join(path), old.struct)


def _reach_the_rest(examples):
    """Rules that only a stored object, or a conversion's plain dict, would lead to."""
    from kubestage_registry.kinds import authentication, events
    from kubestage_registry.kinds.batch.status import TRUSTED_STATUS
    from kubestage_registry.kinds.certificates import podrequests
    from kubestage_registry.kinds.services.rules import CLOSE_ONLY_SERVICE

    for rule, name in (
        (authentication._TOKEN_REQUEST, "authentication.v1.TokenRequest"),
        (CLOSE_ONLY_SERVICE, "core.v1.Service"),
        (lambda job: TRUSTED_STATUS.validate(job, job), "batch.v1.Job"),
        (podrequests._dated, "certificates.v1alpha1.PodCertificateRequestStatus"),
    ):
        struct = f"io.k8s.api.{name}"
        rule(specimen(struct, filled(struct, {}, examples)))
    convert = events.convert
    events.convert = lambda *given: specimen("io.k8s.api.core.v1.Event", convert(*given))


async def main():
    replace_pieces()
    from kubestage_registry.strategy import Write
    from tests.kinds.installed import every_kind

    seeds = load_seeds() + load_seeds("gated")
    examples, manifests = Examples(seeds), defaultdict(list)
    for seed in seeds:
        manifests[seed.resource.gvk].append(seed.manifest)

    def makers(gvk, defaults):
        struct = schema.definition_name(gvk)
        named = {"apiVersion": gvk.api_version, "kind": gvk.kind}
        for manifest in (filled(struct, {}, examples) | named, *manifests[gvk]):
            obj = codec.conform(manifest, gvk)
            attempt(defaults, obj)
            yield lambda obj=obj: specimen(struct, obj)

    async with every_kind() as api:
        _reach_the_rest(examples)
        for served in api.catalog:
            resource, write = served.resource, Write(served.resource, "default")
            for make in makers(served.gvk, served.strategy.defaults):
                _try_strategy(served.strategy, make, write)
                _try_strategy(served.strategy, make, Write(resource, "default", gates=_ALL_OFF))
            for part in ("", *served.subresources):
                if action := api.actions.get((resource.group, resource.plural, part)):
                    for make in makers(served.kind_of(part), action.defaults):
                        attempt(action.defaults, make())
                        attempt(_begin, action.run(make(), write))
    for complaint in ledger.complaints():
        print(complaint)


asyncio.run(main())
