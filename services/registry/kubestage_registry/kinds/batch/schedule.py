"""Whether a CronJob's schedule and time zone are ones that its controller can follow."""

import re
from zoneinfo import ZoneInfo

from kubestage.api.duration import parse_duration
from kubestage.api.quoting import quoted

_SHORTHANDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# For each field: its least value, its greatest, and names for its values from the least up.
_FIELDS = ((0, 59, ()), (0, 23, ()), (1, 31, ()), (1, 12, _MONTHS), (0, 6, _DAYS))
_LONGEST_ZONE = 100
_is_zone_part = re.compile(r"(?!\.\.?$)[A-Za-z0-9._+][-A-Za-z0-9._+]{0,13}").fullmatch


def is_time_zone(name: str) -> bool:
    # Looking a name up imports a package for each of its parts, by recursion.
    if len(name) > _LONGEST_ZONE:
        return False
    try:
        return all(map(_is_zone_part, name.split("/"))) and bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


def _number(text: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,18}", text):
        raise ValueError(f"{quoted(text)} is not a number")
    return int(text)


def _check_range(text: str, least: int, greatest: int, words: tuple[str, ...]) -> None:
    span, slash, step = text.partition("/")
    if slash and not _number(step):
        raise ValueError(f"the step of {quoted(text)} must be above 0")
    ends = span.lower().split("-")
    if ends[0] in ("*", "?"):
        return
    values = [least + words.index(end) if end in words else _number(end) for end in ends]
    if len(values) > 2 or not least <= values[0] <= values[-1] <= greatest:
        raise ValueError(f"{quoted(text)} is not a range within {least} to {greatest}")


def check_schedule(schedule: str) -> None:
    """Raises ValueError."""
    if re.search(r"[\x1c-\x1f]", schedule):
        # Python takes these for spaces, and the CronJob controller does not.
        raise ValueError("it holds a control character")
    if schedule.startswith(("TZ=", "CRON_TZ=")):
        prefix, _, schedule = schedule.partition(" ")
        if (zone := prefix.partition("=")[2]) not in ("", "Local") and not is_time_zone(zone):
            raise ValueError(f"unknown time zone {quoted(zone)}")
        schedule = schedule.strip()
    if schedule.startswith("@every "):
        parse_duration(schedule.removeprefix("@every "))
    elif schedule not in _SHORTHANDS:
        if len(parts := schedule.split()) != len(_FIELDS):
            raise ValueError(f"expected exactly 5 fields, found {len(parts)}")
        for part, bounds in zip(parts, _FIELDS, strict=True):
            for text in filter(None, part.split(",")):
                _check_range(text, *bounds)
