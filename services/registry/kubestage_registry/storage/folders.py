"""Which resource a folder of the store holds."""

from functools import cache

from kubestage import schema


@cache
def _builtin_folders() -> dict[str, tuple[str, str]]:
    # Events are in two groups, and are stored as the core one's, which sorts first.
    resources = sorted(schema.all_resources(), key=lambda each: each.group, reverse=True)
    return {r.storage_prefix: (r.group, r.plural) for r in resources if r.storage_prefix}


def resource_in(collection: str) -> tuple[str, str] | None:
    """Its group and plural. None for records that are no resource, such as port allocations."""
    if builtin := _builtin_folders().get(collection):
        return builtin
    group, _, plural = collection.rpartition("/")
    return (group, plural) if group else None
