"""Reads the `OTEL_*` variables as their specification says.

Case is ignored, an empty value is none, and an unknown one gets a warning and is ignored. The SDK
raises on many of these, and reads them for itself, so they are corrected in the environment.
"""

import logging
import os
from collections.abc import Callable

log = logging.getLogger(__name__)

_EXPORTERS = ("otlp", "zipkin", "console", "none")
_USUAL_BATCH, _USUAL_QUEUE = 512, 2048
_BATCH, _QUEUE = "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "OTEL_BSP_MAX_QUEUE_SIZE"

_Rule = tuple[str, Callable[[str], bool]]


def _one_of(*choices: str) -> _Rule:
    return " or ".join(choices), choices.__contains__


def _from(least: int) -> _Rule:
    return f"a whole number from {least}", lambda text: least <= int(text) < 2**31


def _both(setting: str) -> tuple[str, str]:
    return f"OTEL_EXPORTER_OTLP_TRACES_{setting}", f"OTEL_EXPORTER_OTLP_{setting}"


_LIMITED = ("", "SPAN_", "EVENT_", "LINK_")
_RULES: dict[str, _Rule] = {
    "OTEL_SDK_DISABLED": _one_of("true", "false"),
    "OTEL_TRACES_SAMPLER_ARG": ("from 0 to 1", lambda text: 0 <= float(text) <= 1),
    **dict.fromkeys(_both("PROTOCOL"), _one_of("grpc", "http/protobuf")),
    **dict.fromkeys(_both("COMPRESSION"), _one_of("gzip", "none")),
    **dict.fromkeys(
        (*_both("TIMEOUT"), "OTEL_EXPORTER_ZIPKIN_TIMEOUT"),
        ("a number from 0", lambda text: 0 <= float(text) < 2**31),
    ),
    **dict.fromkeys(
        (_BATCH, _QUEUE, "OTEL_BSP_SCHEDULE_DELAY", "OTEL_BSP_EXPORT_TIMEOUT"), _from(1)
    ),
    **dict.fromkeys((f"OTEL_{each}ATTRIBUTE_COUNT_LIMIT" for each in _LIMITED), _from(0)),
    **dict.fromkeys((f"OTEL_{each}ATTRIBUTE_VALUE_LENGTH_LIMIT" for each in _LIMITED), _from(0)),
    **dict.fromkeys(("OTEL_SPAN_EVENT_COUNT_LIMIT", "OTEL_SPAN_LINK_COUNT_LIMIT"), _from(0)),
}


def _is_known(name: str, value: str, rule: _Rule) -> bool:
    wanted, holds = rule
    try:
        if holds(value):
            return True
    except ValueError:
        pass
    log.warning("%s: %r is ignored, since it is not %s", name, value, wanted)
    return False


def _keep(name: str, value: str) -> None:
    if value:
        os.environ[name] = value
    else:
        os.environ.pop(name, None)


def _tidy(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _correct() -> None:
    _keep("OTEL_TRACES_SAMPLER", _tidy("OTEL_TRACES_SAMPLER"))
    for name, rule in _RULES.items():
        value = _tidy(name)
        # No compression is the default, and the gRPC exporter refuses to be told so.
        _keep(name, value if value and _is_known(name, value, rule) and value != "none" else "")
    queue = int(os.environ.get(_QUEUE, _USUAL_QUEUE))
    if int(os.environ.get(_BATCH, _USUAL_BATCH)) > queue:
        os.environ[_BATCH] = str(queue)
    name = "OTEL_TRACES_EXPORTER"
    listed = filter(None, map(str.strip, _tidy(name).split(",")))
    _keep(name, ",".join(each for each in listed if _is_known(name, each, _one_of(*_EXPORTERS))))


def exporter_names() -> list[str]:
    """Call it before the SDK is imported. With none, tracing is off."""
    _correct()
    if os.environ.get("OTEL_SDK_DISABLED") == "true":
        return []
    default = "otlp" if any(map(os.environ.get, _both("ENDPOINT"))) else "none"
    named = os.environ.get("OTEL_TRACES_EXPORTER", default).split(",")
    return [name for name in dict.fromkeys(named) if name != "none"]


def otlp_protocol() -> str:
    return next(filter(None, map(os.environ.get, _both("PROTOCOL"))), "grpc")


def samples_nothing() -> bool:
    return os.environ.get("OTEL_TRACES_SAMPLER", "").endswith("always_off")
