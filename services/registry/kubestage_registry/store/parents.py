"""Keeps a new object from outliving its namespace or its definition.

Either may be deleted and emptied while a create waits in admission. So the create looks at them
again, and the store takes it only if they are still as they were then.
"""

import math
from functools import partial
from typing import NamedTuple

import orjson

from kubestage.api.errors import ApiError, forbidden, namespace_terminating
from kubestage.expiring import Expiring
from kubestage_registry.served import Served
from kubestage_registry.storage.backend import Moved
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store.operation import Operation, Parent

DEFINITION_TERMINATING = "create not allowed while custom resource definition is terminating"

_NAMESPACES = "namespaces"
_DEFINITIONS = "apiextensions.k8s.io/customresourcedefinitions"


class _State(NamedTuple):
    uid: str
    terminating: bool


# By a hash, since a definition can be megabytes and may since have been deleted.
_parsed: Expiring[int, _State] = Expiring(1024)


async def _state(served: Served, entry: Entry | None) -> _State | None:
    if entry is None:
        return None
    json = (await served.facts(entry)).json
    if (state := _parsed.get(hash(json))) is None:
        metadata = orjson.loads(json)["metadata"]
        state = _State(metadata.get("uid", ""), "deletionTimestamp" in metadata)
        _parsed.put(hash(json), state, math.inf)
    return state


async def note_parents(operation: Operation) -> None:
    """Before admission. What does not exist now is for admission to miss."""
    resource, operation.parents = operation.served.resource, []
    definition = str(resource.group_resource) if resource.custom else ""
    for collection, name in ((_NAMESPACES, operation.write.namespace), (_DEFINITIONS, definition)):
        if name and (served := operation.served.neighbours.of_collection(collection)):
            state = await _state(served, served.collection.entries.get(name))
            if state is None or state.terminating:
                state = await _state(served, await served.current("", name))
            if state is not None:
                operation.parents.append(Parent(served, name, state.uid))


async def store_under_parents(operation: Operation, entry: Entry) -> None:
    """Raises LostRace if the name is taken."""
    while True:
        unchanged = []
        for parent in operation.parents:
            served = parent.served
            current = served.collection.entries.get(parent.name)
            state = await _state(served, current)
            if current is None or state is None or state.uid != parent.uid:
                raise served.not_found(parent.name)
            if state.terminating and (refusal := _refusal(operation, parent)):
                raise refusal
            # One etcd cannot compare another's keys.
            if served.cache is operation.served.cache:
                unchanged.append((served.collection, current))
        try:
            return await operation.store(entry, 0, unchanged)
        except Moved:
            await operation.served.cache.catch_up()


def _refusal(operation: Operation, parent: Parent) -> ApiError | None:
    resource, name = operation.served.resource.group_resource, operation.write.name
    if parent.served.family.collection == _DEFINITIONS:
        return forbidden(resource, name, DEFINITION_TERMINATING)
    # The controller manager waits for such stragglers, and kube-apiserver lets them in.
    if operation.served.neighbours.empties_namespaces:
        return namespace_terminating(partial(forbidden, resource, name), parent.name)
    return None
