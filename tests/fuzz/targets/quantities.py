"""A quantity is refused with a ValueError, or its canonical text has its value and stays."""

from kubestage.api.quantity import canonical_quantity, format_quantity, parse_quantity

COVERED = ("kubestage.api.quantity",)
WORDS = ("Ki", "Ei", "e1000", "e-1000", "E", "n", "m", ".", "000", "1024", "9223372036854775807")


def seeds():
    yield from ("100m", "+1.5Gi", "-2e3", "0.0000000001", "12345678901234567890k")


def check(data):
    try:
        canonical = canonical_quantity(text := data.decode(errors="replace"))
    except ValueError:
        return
    value = parse_quantity(text)
    assert parse_quantity(canonical_quantity(canonical)) == parse_quantity(canonical) == value
    # Quotas and pod-level resources read the sums that they write.
    total = 2 * value + parse_quantity("1n")
    assert parse_quantity(format_quantity(total, "1e3")) == total
