"""Durations, times, schedules and time zones: a ValueError, or a value that can be written."""

from contextlib import suppress

from kubestage.api.duration import format_nanoseconds, parse_nanoseconds
from kubestage.codec import scalars
from kubestage_registry.kinds.batch.schedule import check_schedule, is_time_zone

COVERED = (
    "kubestage.api.duration",
    "kubestage.codec.scalars",
    "kubestage_registry.kinds.batch.schedule",
)
WORDS = (
    *("ms", "\u00b5s", "h", "2562047h", "0001-01-01", "9999-12-31", "24:00", ":60", "-23:59"),
    *("@every ", "@daily", "TZ=", "*/", "jan", "Etc/", "../", "__init__.py", "a/a/a/a/"),
)


def seeds():
    yield from ("-1h2m3.5s", "2024-02-29T23:59:59.123456+02:00", "Europe/London")
    yield from ("*/5 1-3,7 ? jan-mar sun", "CRON_TZ=UTC @every 1m")


def check(data):
    text = data.decode(errors="replace")
    is_time_zone(text)
    with suppress(ValueError):
        check_schedule(text)
    if (count := _or_none(parse_nanoseconds, text)) is not None:
        assert parse_nanoseconds(format_nanoseconds(count)) == count
    for form in ("duration", "time", "micro_time"):
        read, conform, write = (
            getattr(scalars, f"{verb}_{form}") for verb in ("read", "as", "write")
        )
        if (canonical := _or_none(conform, text)) is not None:
            assert read(write(canonical)) == conform(canonical) == canonical


def _or_none(parse, text):
    with suppress(ValueError):
        return parse(text)
    return None
