"""Looks after the etcd that `up` runs: that it has its data, and room for more."""

import json
import re
from collections.abc import Callable
from typing import Any

from kubestage.local import LocalError, peers
from kubestage.local.embedding import mark_of
from kubestage.local.processes import request
from kubestage.local.state import ClusterDir
from kubestage.pki.files import replace_file

_REPAIR_SECONDS = 120.0
# With less to spare, the alarm would be back at once.
_FULL_SHARE = 0.95


class OwnEtcd:
    def __init__(self, directory: ClusterDir, say: Callable[[str], None]) -> None:
        self._data = directory.root / "etcd"
        self._say = say
        self._full_at = ""
        """The revision at which no room could be made."""
        self.service = peers.etcd(self._data)
        self._log = directory.log(self.service.name)

    def check_data(self) -> None:
        """Without its log of writes, etcd would begin a new cluster."""
        mark = mark_of(self._data)
        # An earlier release left no mark.
        was_used = mark.exists() or (self._data.exists() and self._log.exists())
        if was_used and not any(
            each.stat().st_size for each in self._data.glob("member/wal/*.wal")
        ):
            present = " and ".join(str(each) for each in (self._data, mark) if each.exists())
            raise LocalError(
                f"this cluster's objects are gone: {self._data} has no member/wal/*.wal. Nothing "
                f"was changed. Put a backup in its place, or remove {present} to start empty"
            )

    def mark_as_used(self) -> None:
        replace_file(mark_of(self._data), b"This directory's objects are in etcd.\n")

    def heed_alarms(self) -> None:
        """Makes room if etcd is full. Raises LocalError if that cannot help."""
        health = self.service.problem() or ""
        if "ALARM CORRUPT" in health:
            raise LocalError(f"etcd has found its data corrupt; put a backup in {self._data}")
        if "ALARM NOSPACE" in health:
            try:
                self._make_room()
            except OSError as error:
                raise LocalError(
                    f"etcd is full, and could not be compacted ({error}); "
                    f"see that the disk has room for a copy of {self._data}"
                ) from None

    def _make_room(self) -> None:
        revision = self._call("maintenance/status")["header"]["revision"]
        if revision == self._full_at:
            return
        self._full_at = revision
        self._say("etcd is full (the NOSPACE alarm); dropping its history")
        self._call("kv/compaction", revision=revision, physical=True)
        self._call("maintenance/defragment")
        size, quota = int(self._call("maintenance/status")["dbSize"]), self._quota()
        if size > quota * _FULL_SHARE:
            raise LocalError(
                f"etcd is full: the objects alone take {size >> 20} MiB of its {quota >> 20}. Run "
                f"`kubestage up` with ETCD_QUOTA_BACKEND_BYTES={2 * max(size, quota)} in its "
                "environment, and delete some"
            )
        for alarm in self._call("maintenance/alarm", action="GET").get("alarms", ()):
            if alarm["alarm"] == "NOSPACE":
                self._call("maintenance/alarm", action="DEACTIVATE", **alarm)
        self._full_at = ""
        self._say(f"etcd now uses {size >> 20} MiB of its {quota >> 20}")

    def _quota(self) -> int:
        metrics = request(f"http://{self.service.address}/metrics", seconds=_REPAIR_SECONDS)[1]
        if found := re.search(rb"^etcd_server_quota_backend_bytes (\S+)", metrics, re.MULTILINE):
            return int(float(found[1]))
        raise OSError("its metrics do not give its quota")

    def _call(self, method: str, **fields: object) -> Any:
        url, body = f"http://{self.service.address}/v3/{method}", json.dumps(fields).encode()
        code, reply = request(url, body=body, seconds=_REPAIR_SECONDS)
        if code != 200 and b"has been compacted" not in reply:
            raise OSError(reply.decode(errors="replace").strip())
        return json.loads(reply)
