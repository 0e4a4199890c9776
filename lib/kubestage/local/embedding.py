"""Whether a local cluster runs as one process."""

from collections.abc import Callable, Mapping
from pathlib import Path

from kubestage.flags import stage_flags, stage_packages
from kubestage.local import LocalError, programs
from kubestage.local.settings import Settings, as_arguments


def taken_by_any_stage(flags: Mapping[str, str]) -> list[str]:
    taken = {name for stage in stage_packages() for name in stage_flags(stage)}
    return as_arguments({name: value for name, value in flags.items() if name in taken})


def sqlite_file(settings: Settings) -> Path:
    return Path(settings.flags.get("sqlite-file") or settings.directory.root / "objects.sqlite")


def mark_of(store: Path) -> Path:
    """Outlasts a store that is lost, so that a new one does not take its place unnoticed."""
    return store.with_name(f"{store.name}-mark")


def _was_used(store: Path) -> bool:
    return store.exists() or mark_of(store).exists()


def is_embedded(settings: Settings, say: Callable[[str], None]) -> bool:
    """A directory stays with the store that it has, so that its objects never seem to vanish."""
    root, flags = settings.directory.root, settings.flags
    has_sqlite = flags.get("sqlite-file") is not None or _was_used(sqlite_file(settings))
    embedded = settings.embedded or has_sqlite
    if flags.get("etcd-servers") is not None:
        if has_sqlite:
            raise LocalError(
                f"--etcd-servers: this cluster's objects are in {sqlite_file(settings)}"
            )
    elif _was_used(root / "etcd"):
        if embedded:
            raise LocalError(f"{root} keeps its objects in etcd; for SQLite, choose another --dir")
    elif not embedded and flags.get("nats-servers") is None:
        missing = [name for name in ("etcd", "nats-server") if not programs.find(name)]
        if embedded := bool(missing):
            say(f"Running as one process, on SQLite: {programs.how_to_install(missing[0])}")
    if embedded and any(count > 1 for count in settings.scale.values()):
        raise LocalError("--scale needs separate stages, and this cluster is embedded")
    return embedded
