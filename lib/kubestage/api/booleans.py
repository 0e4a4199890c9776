"""True and false, as Kubernetes reads them from text."""

_WORDS = {
    **dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True),
    **dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False),
}


def parse_bool(text: str) -> bool | None:
    """Go's `strconv.ParseBool`, with None for any other word."""
    return _WORDS.get(text)


def switches_on(value: str) -> bool:
    """Whether a query's option, such as `watch`, is on. It is for all but two words."""
    return value.casefold() not in ("0", "false")
