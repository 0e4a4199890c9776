"""A strategy for a version of another shape, made from that of the version which says it all."""

from collections.abc import Callable
from dataclasses import replace
from typing import Unpack

from kubestage.api.objects import Object
from kubestage_registry.strategy import Create, Options, Strategy, Update, Write

Convert = Callable[[Object], Object]


def judged_as(
    strategy: Strategy, to_hub: Convert, from_hub: Convert, **options: Unpack[Options]
) -> Strategy:
    """Errors have the hub version's paths, as the reference's do."""

    def prepare_new(new: Object, write: Write) -> None:
        hub = to_hub(new)
        if "status" in hub:
            hub["status"] = {}
        strategy.create.prepare(hub, write)
        new.update(from_hub(hub))

    def converted(update: Update, keeps_status: bool) -> Update:
        def prepare(new: Object, old: Object, write: Write) -> None:
            hub, before = to_hub(new), to_hub(old)
            # The store has done this already, but a version may keep some status elsewhere.
            if keeps_status and "status" in before:
                hub["status"] = before["status"]
            update.prepare(hub, before, write)
            new.update(from_hub(hub))

        return replace(
            update,
            prepare=prepare,
            validate=lambda new, old: update.validate(to_hub(new), to_hub(old)),
        )

    table = strategy.table
    judged = replace(
        strategy,
        create=Create(prepare_new, lambda new: strategy.create.validate(to_hub(new))),
        update=converted(strategy.update, True),
        subresources={name: converted(each, False) for name, each in strategy.subresources.items()},
        table=table and replace(table, cells=lambda obj: table.cells(to_hub(obj))),
    )
    return replace(judged, **options)
