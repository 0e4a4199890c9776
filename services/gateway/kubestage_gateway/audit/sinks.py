"""Where audit events end up: a rotating file, or a webhook."""

import asyncio
import glob
import gzip
import logging
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from kubestage.api.objects import Object
from kubestage.flags import FlagError, Settings
from kubestage.pki.files import replacing
from kubestage.runtime import Context
from kubestage.tasks import SharedCheck
from kubestage.webhooks import EgressSelector, Kubeconfig, WebhookClient, WebhookError
from kubestage_gateway.audit.events import API_VERSION, legacy_line
from kubestage_gateway.audit.lines import open_lines
from kubestage_gateway.flags import audit as flags

log = logging.getLogger(__name__)

_WEBHOOK_SECONDS = 30.0
_RETRIES = 4
_LIST_START = (
    b'{"kind":"EventList","apiVersion":"%s","metadata":{},"items":[' % API_VERSION.encode()
)


def _stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H-%M-%S.%f")[:-3]


class LogFile:
    def __init__(self, settings: Settings) -> None:
        for flag in (flags.LOG_MAX_SIZE, flags.LOG_MAX_AGE, flags.LOG_MAX_BACKUPS):
            if settings[flag] < 0:
                raise FlagError(f"--{flag.name} may not be negative")
        self._is_legacy = settings[flags.LOG_FORMAT] == "legacy"
        self._path = Path(settings[flags.LOG_PATH])
        self._largest = (settings[flags.LOG_MAX_SIZE] or 100) << 20
        self._days = settings[flags.LOG_MAX_AGE]
        self._backups = settings[flags.LOG_MAX_BACKUPS]
        self._compress = settings[flags.LOG_COMPRESS]
        self._tidy_soon = SharedCheck(lambda: asyncio.to_thread(self._tidy))
        try:
            self._lines = open_lines(settings[flags.LOG_PATH])
        except OSError as error:
            raise FlagError(f"--audit-log-path: {self._path}: {error.strerror}") from None

    def encode(self, event: Object) -> bytes:
        return legacy_line(event) if self._is_legacy else orjson.dumps(event)

    async def write(self, events: Sequence[bytes]) -> None:
        lines = b"\n".join(events) + b"\n"
        if not self._lines.append(lines, self._largest):
            self._rotate()
            self._lines.append(lines)

    def _rotate(self) -> None:
        name = f"{self._path.stem}-{_stamp(datetime.now(UTC))}{self._path.suffix}"
        # Within one millisecond the file grows a little more, and no old one is overwritten.
        if not (backup := self._path.with_name(name)).exists():
            # Another gateway may have been quicker.
            with suppress(FileNotFoundError):
                self._path.rename(backup)
        self._tidy_soon()

    def _backups_by_stamp(self) -> dict[str, Path]:
        """Newest first, each under the name that it has before it is compressed."""
        stem, suffix = re.escape(self._path.stem), re.escape(self._path.suffix)
        is_backup = re.compile(rf"({stem}-(\d{{4}}-[-\dT.]{{18}}){suffix})(\.gz)?").fullmatch
        found = filter(None, (is_backup(each.name) for each in self._path.parent.iterdir()))
        newest_first = sorted(found, key=lambda name: name[2], reverse=True)
        return {name[2]: self._path.with_name(name[1]) for name in newest_first}

    def _tidy(self) -> None:
        oldest = _stamp(datetime.now(UTC) - timedelta(self._days)) if self._days else ""
        try:
            # From the oldest, since what is removed makes room for what is compressed.
            for rank, (stamp, plain) in reversed(list(enumerate(self._backups_by_stamp().items()))):
                if 0 < self._backups <= rank or stamp < oldest:
                    Path(f"{plain}.gz").unlink(missing_ok=True)
                    _remove(plain)
                elif self._compress:
                    _compress(plain)
        except OSError as error:
            log.warning("old audit logs were not tidied: %s", error)


def _compress(plain: Path) -> None:
    # It may be compressed already, or another gateway may finish first.
    with suppress(FileNotFoundError):
        with (
            plain.open("rb") as source,
            replacing(Path(f"{plain}.gz"), private=True, durable=True) as file,
            gzip.GzipFile(plain.name, "wb", 6, file) as packed,
        ):
            shutil.copyfileobj(source, packed)
        _remove(plain)


def _remove(plain: Path) -> None:
    """With whatever a crash left of compressing it."""
    for each in (plain, *plain.parent.glob(f".{glob.escape(plain.name)}.gz.*")):
        each.unlink(missing_ok=True)


class Webhook:
    def __init__(self, context: Context) -> None:
        self._endpoint = Kubeconfig(context.settings[flags.WEBHOOK]).endpoint()
        is_old = flags.OLD_WEBHOOK_BACKOFF in context.settings
        self._backoff = context.settings[
            flags.OLD_WEBHOOK_BACKOFF if is_old else flags.WEBHOOK_BACKOFF
        ]
        self._client = WebhookClient(egress=EgressSelector.of(context.settings))
        context.on_stop(self._client.close)

    def encode(self, event: Object) -> bytes:
        return orjson.dumps({k: v for k, v in event.items() if k not in ("kind", "apiVersion")})

    async def write(self, events: Sequence[bytes]) -> None:
        body = _LIST_START + b",".join(events) + b"]}"
        for attempt in range(_RETRIES + 1):
            try:
                await self._client.send(self._endpoint, body, _WEBHOOK_SECONDS)
            except WebhookError as error:
                if attempt == _RETRIES or (error.code != 429 and 0 < error.code < 500):
                    raise
                await asyncio.sleep(self._backoff * 1.5**attempt)
            else:
                return
