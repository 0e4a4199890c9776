"""One line for each record, with the trace ID. Fields go in `extra={...}`."""

import logging
import traceback
from datetime import UTC, datetime

import orjson

from kubestage.telemetry.tracing import live_trace_id

REQUESTS = 15
"""The level of a line for each request, between INFO and DEBUG."""

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class _Formatter(logging.Formatter):
    def __init__(self, stage: str, as_json: bool) -> None:
        super().__init__()
        self._stage = stage
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "stage": self._stage,
            "message": record.getMessage(),
        }
        fields |= {key: value for key, value in vars(record).items() if key not in _BUILT_IN}
        if trace := live_trace_id():
            fields["trace_id"] = trace
        if record.exc_info and record.exc_info[0]:
            # An exception's own text can quote the data that it failed on, so it is left out.
            fields["error"] = record.exc_info[0].__name__
            fields["stack"] = "".join(traceback.format_tb(record.exc_info[2]))
        if self._as_json:
            return _quoted(fields)
        return " ".join(f"{key}={_quoted(value)}" for key, value in fields.items())


def _quoted(value: object) -> str:
    try:
        return orjson.dumps(value, default=str).decode()
    except TypeError:
        return orjson.dumps(ascii(value)).decode()


def set_verbosity(verbosity: int) -> None:
    level = logging.DEBUG if verbosity >= 4 else REQUESTS if verbosity == 3 else logging.INFO
    logging.getLogger().setLevel(level)


def configure(stage: str, verbosity: int, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(stage, as_json=log_format == "json"))
    logging.addLevelName(REQUESTS, "REQUEST")
    logging.basicConfig(handlers=[handler], force=True)
    # At their debug level these print what they send, credentials included.
    for library in ("grpc", "urllib3", "nats", "websockets", "asyncio"):
        logging.getLogger(library).setLevel(logging.WARNING)
    set_verbosity(verbosity)
