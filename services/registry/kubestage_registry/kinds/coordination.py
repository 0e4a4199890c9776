"""Leases and LeaseCandidates."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules import gatedfields
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.semver import SEMVER, semver
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Table

_GROUP = "coordination.k8s.io"
_OLDEST_EMULATION = "OldestEmulationVersion"

_strategy = r.when(
    lambda name: "/" in name, r.qualified_name, r.at("strategy", r.one_of(_OLDEST_EMULATION))
)


def _preference_errors(spec: Object) -> r.Errors:
    if spec.get("preferredHolder") and not spec.get("strategy"):
        yield FieldError.forbidden("preferredHolder", "may only be specified with a `strategy`")


LEASE = kind(
    r.fields(
        spec=r.fields(
            _preference_errors,
            leaseDurationSeconds=r.positive,
            leaseTransitions=r.non_negative,
            strategy=_strategy,
        )
    ),
    gated=gatedfields.LEASE,
    prefixed_finalizers=False,
    rechecks_prefix=False,
    create_on_update=True,
    unconditional_update=False,
    table=Table.of(NAME, column("Holder", "Who holds it.", "spec.holderIdentity"), AGE),
)


def _precedence(version: str) -> tuple[object, ...] | None:
    match = SEMVER.fullmatch(version)
    return match and (*map(int, match.group(1, 2, 3)), not match[4], match[4] or "")


def _version_errors(spec: Object) -> r.Errors:
    binary, emulated = (_precedence(spec.get(k, "")) for k in ("binaryVersion", "emulationVersion"))
    if binary and emulated and binary < emulated:
        why = "must be greater than or equal to `emulationVersion`"
        yield FieldError.invalid("binaryVersion", spec["binaryVersion"], why)
    if spec.get("strategy") == _OLDEST_EMULATION and emulated in (None, (0, 0, 0, True, "")):
        yield FieldError.required("emulationVersion", f"`strategy` is '{_OLDEST_EMULATION}'")


LEASE_CANDIDATE = kind(
    r.fields(
        spec=r.fields(
            _version_errors,
            leaseName=r.required(),
            binaryVersion=r.required(semver),
            emulationVersion=semver,
            strategy=r.required(_strategy),
        )
    ),
    r.immutable("spec.leaseName"),
    name=lambda name: [error.detail for error in r.config_key(name)],
    prefixed_finalizers=False,
    rechecks_prefix=False,
    create_on_update=True,
    unconditional_update=False,
    table=Table.of(
        NAME,
        column("LeaseName", "The Lease that it wants.", "spec.leaseName"),
        column("BinaryVersion", "Its own version.", "spec.binaryVersion"),
        column("EmulationVersion", "The version that it acts as.", "spec.emulationVersion"),
        AGE,
    ),
)


def install(api: Api) -> None:
    api.define(_GROUP, "leases", LEASE)
    api.define(_GROUP, "leasecandidates", LEASE_CANDIDATE)
