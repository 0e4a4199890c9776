"""Each string format of a custom resource, and each reader of addresses, gives a verdict."""

from kubestage.api.addresses import parse_ip
from kubestage_registry.crds.objects.formats import _FORMATS
from kubestage_registry.rules.cidrs import cidr_warnings, parse_cidr

COVERED = (
    "kubestage_registry.crds.objects.formats",
    "kubestage_registry.rules.cidrs",
    "kubestage.api.addresses",
)
WORDS = (
    "::",
    "::ffff:",
    "/0",
    "/128",
    "%",
    "0.",
    "X",
    "T",
    "Z",
    "\u0661",
    "\u00b2",
    " weeks",
    "-W01",
)


def seeds():
    yield from (
        "010.1.2.3/8",
        "::ffff:1.2.3.4/100",
        "a@example.com",
        "2024-02-29T01:02:03Z",
        "3 days",
    )
    yield from ("0-306-40615-2", "4111 1111 1111 1111", "rgb(1, 2, 3)", "https://a.example/b")


def check(data):
    text = data.decode(errors="replace")
    for test in _FORMATS.values():
        test(text)
    for parse in (parse_ip, parse_cidr):
        if (parsed := parse(text)) is not None:
            assert parse(str(parsed)) == parsed
    cidr_warnings("field", text)
