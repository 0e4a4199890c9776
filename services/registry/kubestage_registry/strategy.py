"""How a kind behaves. The generic store runs one of these for every resource.

The store itself validates metadata, keeps `status` out of writes to the main resource where
there is a status subresource, and counts generations, as the fields below direct.

Hooks get objects that are conformed and defaulted, in the version that the client used. They
may change the new object, never the old one, and may put parts of the old one into the new.
What they leave need not be canonical: it is conformed again on its way to storage.
Say warnings with `kubestage.notes.warn`.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, TypedDict

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.resources import Resource
from kubestage.api.users import API_SERVER
from kubestage.flags.gates import USUAL, Gates
from kubestage.pb.user_pb2 import User

Path = tuple[str, ...]


@dataclass(slots=True)
class Write:
    """The request that a hook runs for."""

    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    user: User = field(default_factory=lambda: API_SERVER)
    dry_run: bool = False
    gates: Gates = USUAL
    url_name: str = field(init=False)
    """Empty for a POST, whose `name` is filled in from its object."""

    def __post_init__(self) -> None:
        self.url_name = self.name


Transaction = Callable[[Object, Object | None, Write], AbstractAsyncContextManager[object]]


def _nothing(*_: object) -> None:
    pass


def _none(*_: object) -> tuple[()]:
    return ()


def keep_spec(new: Object, old: Object, write: Write) -> None:
    """What most status updates do: everything but metadata and status stays as it was."""
    for key in (new.keys() | old.keys()) - {"apiVersion", "kind", "metadata", "status"}:
        if key in old:
            new[key] = old[key]
        else:
            del new[key]


@dataclass(frozen=True)
class Create:
    prepare: Callable[[Object, Write], None] = _nothing
    validate: Callable[[Object], Iterable[FieldError]] = _none
    warn: Callable[[Object], Iterable[str]] = _none
    """Asked only about a valid object."""
    keeps_status: bool = False
    """Otherwise a kind with a status subresource starts with none, before `prepare`."""


@dataclass(frozen=True)
class Update:
    """An update of the main resource, or of a subresource that takes the whole object.

    Each hook gets the new object, then the old. `Create.validate` is not run for it.
    """

    prepare: Callable[[Object, Object, Write], None] = _nothing
    validate: Callable[[Object, Object], Iterable[FieldError]] = _none
    warn: Callable[[Object, Object], Iterable[str]] = _none
    reset_fields: tuple[Path, ...] | None = None
    """What it ignores, and so no manager gains through it.

    By default: `status` for the main resource, if that is a subresource; `spec` for the others.
    """
    takes_status: bool = False
    """Otherwise a kind with a status subresource keeps its old one, before `prepare`."""


@dataclass(frozen=True)
class Delete:
    returns_object: bool = False
    """Answer with the deleted object, not a Status."""
    warn: Callable[[Object], Iterable[str]] = _none
    """From the DeleteOptions."""
    check: Callable[[Object], None] = _nothing
    """Raises to refuse."""
    grace_period: Callable[[Object, int | None], int] | None = None
    """From the object and the seconds asked for. Without it, there is no graceful deletion."""
    orphans_by_default: bool = False
    collectable: bool = True
    """Whether it takes the garbage collector's finalizers at all."""
    mark: Callable[[Object, Object], None] | None = None
    """With this, a first delete only sets deletionTimestamp, and calls it with DeleteOptions."""
    held: Callable[[Object], bool] = lambda _: False
    """Whether something besides `metadata.finalizers` keeps a marked object from going."""
    after: Callable[[Object, Write], Awaitable[None]] | None = None
    """Runs once the object is gone (for a dry run too), unless the request ends first."""
    transaction: Callable[[Object, Write], AbstractAsyncContextManager[object]] | None = None
    """Wraps the object's removal, to release what it held. As `Strategy.transaction` does, it
    exits with an exception whenever the removal is not known to have been made."""


@dataclass(frozen=True)
class Scale:
    spec_replicas: Path = ("spec", "replicas")
    status_replicas: Path = ("status", "replicas")
    selector: Callable[[Object], str] | None = None
    """By default, the LabelSelector at `spec.selector`."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str = "string"
    format: str = ""
    description: str = ""
    priority: int = 0
    """Above 0, it is shown only by `-o wide`."""


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    cells: Callable[[Object], list[Any]]
    conditions: Callable[[Object], Iterable[Object]] = _none
    order: Callable[[Object], Any] | None = None
    """A sort key, for the few kinds whose rows are not in the order of their names."""

    @classmethod
    def of(cls, *columns: tuple[Column, Callable[[Object], Any]]) -> "Table":
        return cls(
            tuple(column for column, _ in columns), lambda obj: [cell(obj) for _, cell in columns]
        )


@dataclass(frozen=True)
class Outline:
    """The part of an object that selectors and mirrors need, which can be read without the rest."""

    paths: frozenset[str]
    """Dotted, and passing through lists. They hold all that the selectable fields read."""
    defaults: Callable[[Object], None]
    """What the kind's defaults do to those fields."""


@dataclass(frozen=True)
class Strategy:
    """What the store runs. Write one with `rules.kinds.kind`: a bare one has no rules at all."""

    defaults: Callable[[Object], None] = _nothing
    """Runs on whatever is decoded, from a client or from etcd. Must be idempotent."""
    on_read: Callable[[Object], None] = _nothing
    """Runs after `defaults`, only on what comes from etcd."""
    name: names.NameRule = names.dns_subdomain
    prefixed_finalizers: bool = False
    """Refuse finalizers that have no domain."""
    generation: Callable[[Object], Any] | None = None
    """The part whose change counts as a new generation. Without it, the kind counts none."""

    create: Create = Create()
    update: Update = Update()
    delete: Delete = Delete()
    subresources: Mapping[str, Update] = field(default_factory=dict)
    """By name. `status` defaults to `Update(keep_spec)`."""
    scale: Scale = Scale()

    create_on_update: bool = False
    unconditional_update: bool = True
    """Whether a PUT may omit its resourceVersion."""
    transaction: Transaction | None = None
    """Wraps one attempt to create (old is None) or update, after mutating admission and before
    `prepare`: to allocate, or to ask another stage. An attempt that stores nothing exits it with
    an exception, and one that lost a race is followed by another. So may one that was stored: if
    the store's answer is lost, or the request is cancelled, as it can be at any await."""
    time_to_live: int = 0
    """Seconds after its last write that an object expires, or 0."""

    fields: Mapping[str, Callable[[Object], str]] = field(default_factory=dict)
    """Selectable fields besides name and namespace, read from the version that etcd holds."""
    field_aliases: Mapping[str, str] = field(default_factory=dict)
    """More selectable fields in this version, and the stored version's name for each."""
    indexed_field: str = ""
    """The selectable field that most lists ask for."""
    table: Table | None = None
    """By default, the name and the time of creation."""
    outline: Outline | None = None
    """For a kind that has very many objects."""


class Options(TypedDict, total=False):
    """The fields of a Strategy, as keyword arguments."""

    defaults: Callable[[Object], None]
    on_read: Callable[[Object], None]
    name: names.NameRule
    prefixed_finalizers: bool
    generation: Callable[[Object], Any] | None
    create: Create
    update: Update
    delete: Delete
    subresources: Mapping[str, Update]
    scale: Scale
    create_on_update: bool
    unconditional_update: bool
    transaction: Transaction | None
    time_to_live: int
    fields: Mapping[str, Callable[[Object], str]]
    field_aliases: Mapping[str, str]
    indexed_field: str
    table: Table | None
    outline: Outline | None


@dataclass(frozen=True)
class Action:
    """A POST that stores nothing itself: a review, a binding, an eviction, a token request.

    `run` gets the decoded, admitted body, and returns the reply: an object (201), or a Status.
    """

    run: Callable[[Object, Write], Awaitable[Object]]
    defaults: Callable[[Object], None] = _nothing
    also_accepts: tuple[str, ...] = ()
    """Other apiVersions of the same shape, whose bodies are read as the served version's."""
    prepare: Callable[[Object, Write], Awaitable[None]] | None = None
    """Completes and checks the body, between mutating and validating admission."""
