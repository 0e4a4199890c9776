"""Where audit events end up: a rotating file, or a webhook."""

import asyncio
import gzip
import os
import re
import shutil
import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from kubestage.api.objects import Object
from kubestage.flags import FlagError, Settings
from kubestage.runtime import Context
from kubestage.tasks import SharedCheck
from kubestage.webhooks import Kubeconfig, WebhookClient, WebhookError
from kubestage_gateway.audit.events import API_VERSION, legacy_line
from kubestage_gateway.flags import audit as flags

_WEBHOOK_SECONDS = 30.0
_RETRIES = 4
_LIST_START = (
    b'{"kind":"EventList","apiVersion":"%s","metadata":{},"items":[' % API_VERSION.encode()
)


def _stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H-%M-%S.%f")[:-3]


def _private(path: str, mode: int) -> int:
    return os.open(path, mode, 0o600)


class LogFile:
    """Opened for each write, so that several gateways, or logrotate, may share it."""

    def __init__(self, settings: Settings) -> None:
        for flag in (flags.LOG_MAX_SIZE, flags.LOG_MAX_AGE, flags.LOG_MAX_BACKUPS):
            if settings[flag] < 0:
                raise FlagError(f"--{flag.name} may not be negative")
        self._is_legacy = settings[flags.LOG_FORMAT] == "legacy"
        self._is_stdout = settings[flags.LOG_PATH] == "-"
        self._path = Path(settings[flags.LOG_PATH])
        self._largest = (settings[flags.LOG_MAX_SIZE] or 100) << 20
        self._days = settings[flags.LOG_MAX_AGE]
        self._backups = settings[flags.LOG_MAX_BACKUPS]
        self._compress = settings[flags.LOG_COMPRESS]
        self._tidy_soon = SharedCheck(lambda: asyncio.to_thread(self._tidy))
        if not self._is_stdout:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._append(b"")
            except OSError as error:
                raise FlagError(f"--audit-log-path: {self._path}: {error.strerror}") from None

    def encode(self, event: Object) -> bytes:
        return legacy_line(event) if self._is_legacy else orjson.dumps(event)

    async def write(self, events: Sequence[bytes]) -> None:
        lines = b"\n".join(events) + b"\n"
        if self._is_stdout:
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()
        elif not self._append(lines):
            name = f"{self._path.stem}-{_stamp(datetime.now(UTC))}{self._path.suffix}"
            # Within one millisecond the file grows a little more, and no old one is overwritten.
            if not (backup := self._path.with_name(name)).exists():
                self._path.rename(backup)
            self._append(lines, even_if_full=True)
            self._tidy_soon()

    def _append(self, lines: bytes, even_if_full: bool = False) -> bool:
        with open(self._path, "ab", opener=_private) as file:
            size = file.tell() if file.seekable() else 0
            if fits := even_if_full or not size or size + len(lines) <= self._largest:
                file.write(lines)
        return fits

    def _tidy(self) -> None:
        stem, suffix = re.escape(self._path.stem), re.escape(self._path.suffix)
        is_backup = re.compile(rf"{stem}-(\d{{4}}-[-\dT.]{{18}}){suffix}(\.gz)?").fullmatch
        found = filter(None, (is_backup(each.name) for each in self._path.parent.iterdir()))
        oldest = _stamp(datetime.now(UTC) - timedelta(self._days)) if self._days else ""
        for rank, name in enumerate(sorted(found, key=lambda name: name[1], reverse=True)):
            backup = self._path.with_name(name[0])
            if 0 < self._backups <= rank or name[1] < oldest:
                backup.unlink(missing_ok=True)
            elif self._compress and not name[2]:
                with (
                    backup.open("rb") as plain,
                    open(f"{backup}.gz", "wb", opener=_private) as file,
                    gzip.open(file, "wb", compresslevel=6) as packed,
                ):
                    shutil.copyfileobj(plain, packed)
                backup.unlink(missing_ok=True)


class Webhook:
    def __init__(self, context: Context) -> None:
        self._endpoint = Kubeconfig(context.settings[flags.WEBHOOK]).endpoint()
        self._backoff = context.settings[flags.WEBHOOK_BACKOFF]
        self._client = WebhookClient()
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
