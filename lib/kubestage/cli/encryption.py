"""kubestage encryption"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.cli.asking import aligned, asking_parser, with_clear_errors
from kubestage.explain import ENCRYPTION_PATH
from kubestage.explain.printing import printable
from kubestage.explain.session import Session
from kubestage.local import LocalError

_EXAMPLES = f"""It exits with 0 only if every object has the newest key.

It needs the right to get the path {ENCRYPTION_PATH}, and for --rewrite to post to it."""
_COLUMNS = ("resource", "key", "state")


def _pages(session: Session, method: str) -> Iterator[Object]:
    page: Object = {"next": ""}
    while True:
        try:
            page = session.request(
                method, f"{ENCRYPTION_PATH}?{urlencode({'start': page['next']})}"
            )[1]
        except ApiError as error:
            if error.code in (404, 501):
                raise LocalError("this server is not kubestage, or is too old for this") from None
            raise
        yield page
        if not page["next"]:
            return


def _rewrite(session: Session) -> None:
    read = rewritten = 0
    for page in _pages(session, "POST"):
        read += sum(each["objects"] for each in page["counts"])
        rewritten += page["rewritten"]
        total = max(read, page["total"])
        print(f"Read {read} of {total} objects, and rewrote {rewritten}", file=sys.stderr)


def _count(session: Session) -> list[Object]:
    counts: Counter[tuple[str, ...]] = Counter()
    for page in _pages(session, "GET"):
        for each in page["counts"]:
            counts[tuple(each[column] for column in _COLUMNS)] += each["objects"]
    return [
        dict(zip(_COLUMNS, names, strict=True)) | {"objects": objects}
        for names, objects in sorted(counts.items())
    ]


def _text(counts: Sequence[Object]) -> str:
    if not counts:
        return "No stored object is encrypted, or is meant to be."
    rows = [[name.upper() for name in counts[0]]]
    rows += ([printable(str(value)) for value in each.values()] for each in counts)

    def keys(state: str) -> str:
        return printable(", ".join(sorted({c["key"] for c in counts if c["state"] == state})))

    advice = []
    if lacking := keys("unreadable"):
        advice.append(f"Put back in --encryption-provider-config, as it was: {lacking}.")
    if old := keys("old"):
        advice.append(f"Still needed until `kubestage encryption --rewrite` has run: {old}.")
    return "\n".join([aligned(rows), "", *(advice or ["No other key is needed."])])


def _run(arguments: argparse.Namespace) -> int:
    session = Session(arguments.kubeconfig, arguments.context)
    if arguments.rewrite:
        _rewrite(session)
    counts = _count(session)
    print(_text(counts) if arguments.output == "text" else json.dumps(counts, indent=2))
    return int(any(each["state"] != "current" for each in counts))


def main(argv: Sequence[str]) -> int:
    parser = asking_parser("encryption", _EXAMPLES)
    parser.add_argument(
        "--rewrite", action="store_true", help="first store again whatever has an old key"
    )
    arguments = parser.parse_args(argv)
    return with_clear_errors(lambda: _run(arguments))
