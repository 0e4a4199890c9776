"""A selector is read or gets a 400, and reads back the same from the text that we write for it."""

from kubestage.api.errors import ApiError
from kubestage.api.selectors import format_fields, parse_fields, parse_labels

COVERED = ("kubestage.api",)
WORDS = (
    " in (",
    " notin (",
    ")",
    ",",
    "!=",
    "==",
    "!",
    "<",
    ">",
    "\\,",
    "\\=",
    "\\\\",
    "a.b/",
    "-1",
)


def seeds():
    yield from ("a=b,c!=d", "a in (x, y),b notin (),!c,d", "n>5,n<07", "a.b/c==d\\,e\\=", "")


def check(data):
    text = data.decode(errors="replace")
    for parse, write in ((parse_labels, _format_labels), (parse_fields, format_fields)):
        try:
            selector = parse(text)
        except ApiError as error:
            assert error.code == 400
            continue
        assert set(parse(write(selector)).requirements) == set(selector.requirements)
        for each in selector.requirements:
            for value in each.values:
                assert each.holds({each.key: value}) == (each.operator == "In")


def _format_labels(selector):
    return ",".join(map(str, selector.requirements))
