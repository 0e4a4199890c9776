"""`kind`, with which every kind is written, and hooks that several kinds share."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Unpack

from kubestage.api.fielderrors import FieldError
from kubestage.api.metadata import metadata_errors
from kubestage.api.names import NameRule, dns_subdomain
from kubestage.api.objects import Object, dig
from kubestage_registry.rules.gated import Gated
from kubestage_registry.rules.structure import Rule
from kubestage_registry.rules.updates import UpdateRule, updating
from kubestage_registry.strategy import Create, Options, Strategy, Update, Write, keep_spec

_NO_FEATURES = Gated()


def _nothing(_: Object) -> tuple[()]:
    return ()


def _prefix_rule(name_rule: NameRule) -> Rule:
    def check(obj: Object) -> Iterable[FieldError]:
        if "generateName" not in obj["metadata"]:
            return ()
        errors = metadata_errors(
            {"generateName": obj["metadata"]["generateName"]}, name_rule, False
        )
        return [error for error in errors if error.path == "metadata.generateName"]

    return check


def kind(
    rule: Rule = _nothing,
    *changes: UpdateRule,
    prepare: Callable[[Object], object] = _nothing,
    gated: Gated = _NO_FEATURES,
    warn: Callable[[Object], Iterable[str]] = _nothing,
    rechecks_prefix: bool = True,
    **options: Unpack[Options],
) -> Strategy:
    """`rule`, `prepare`, `gated` and `warn` serve creates and updates, and `changes` updates.

    `create` or `update` takes their place for that verb. Like most of kube-apiserver's, a kind
    refuses finalizers with no domain (`prefixed_finalizers`), and checks `generateName` on an
    update too (`rechecks_prefix`), unless it says otherwise.
    """

    def prepare_new(new: Object, write: Write) -> None:
        gated.on_create(new, write)
        prepare(new)

    def prepare_update(new: Object, old: Object, write: Write) -> None:
        gated.on_update(new, old, write)
        prepare(new)

    usual: Options = {
        "create": Create(prepare_new, rule, warn),
        "update": Update(prepare_update, updating(rule, *changes), lambda new, _: warn(new)),
        "prefixed_finalizers": True,
    }
    strategy = Strategy(**(usual | options))
    return rechecking_prefix(strategy) if rechecks_prefix else strategy


def rechecking_prefix(strategy: Strategy) -> Strategy:
    """For a kind whose updates hold `generateName` to the rule for its names."""
    return replace(strategy, update=rechecking(strategy.update, strategy.name))


def rechecking(update: Update, name_rule: NameRule = dns_subdomain) -> Update:
    return replace(update, validate=updating(_prefix_rule(name_rule), update.validate))


def spec_of(obj: Object) -> Any:
    return obj.get("spec")


def annotation(obj: Object, key: str) -> str | None:
    value: str | None = dig(obj, "metadata", "annotations", key)
    return value


def keep_all_but_status(new: Object, old: Object, write: Write) -> None:
    """For a status update that may not change metadata either."""
    keep_spec(new, old, write)
    for key in ("labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp"):
        new["metadata"].pop(key, None)
        if key in old["metadata"]:
            new["metadata"][key] = old["metadata"][key]


def count_spec_change(new: Object, old: Object, *_: object) -> None:
    """For a kind that counts a change before it drops fields, or whose first generation is 0."""
    if new["spec"] != old["spec"]:
        new["metadata"]["generation"] = old["metadata"].get("generation", 0) + 1
