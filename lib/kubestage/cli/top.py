"""kubestage top"""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Callable, Sequence

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.cli.asking import aligned, asking_parser, with_clear_errors
from kubestage.explain import TOP_PATH
from kubestage.explain.printing import printable
from kubestage.explain.session import Session
from kubestage.local import LocalError

_EXAMPLES = f"""On a terminal it refreshes until Ctrl-C. Figures are means over about four seconds.
CPU is each replica's share of one core. WAIT is how long a call queues at a stage, or takes at
etcd or a webhook, and WAITING how many do so at a time.

It needs the right to get the path {TOP_PATH}."""
_CLEAR = "\x1b[H\x1b[2J"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms"


_COLUMNS: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("REPLICAS", "replicas", str),
    ("CALLS/S", "callsPerSecond", "{:.1f}".format),
    ("ERRORS/S", "errorsPerSecond", "{:.1f}".format),
    ("CPU", "cpu", "{:.0%}".format),
    ("LOOP LAG", "loopLagSeconds", _milliseconds),
    ("WAIT", "waitSeconds", _milliseconds),
    ("WAITING", "waiting", "{:.1f}".format),
)


def _text(answer: Object) -> str:
    rows = [["NAME", *(title for title, _, _ in _COLUMNS)]]
    for row in (*answer["stages"], *answer["outside"]):
        cells = ("-" if row.get(key) is None else show(row[key]) for _, key, show in _COLUMNS)
        rows.append([printable(row["name"]), *cells])
    return f"{aligned(rows)}\n\n{printable(answer['advice'])}"


def _ask(session: Session) -> Object:
    try:
        answer: Object = session.request("GET", TOP_PATH)[1]
    except ApiError as error:
        if error.code == 404:
            raise LocalError("this server is not kubestage, or is too old to have top") from None
        raise
    return answer


def _show(arguments: argparse.Namespace) -> int:
    session = Session(arguments.kubeconfig, arguments.context)
    is_live = sys.stdout.isatty() and arguments.output == "text"
    count = arguments.count or (None if is_live else 1)
    for number in itertools.islice(itertools.count(), count):
        time.sleep(arguments.interval if number else 0)
        try:
            answer = _ask(session)
            shown = _text(answer) if arguments.output == "text" else json.dumps(answer, indent=2)
        except (ApiError, LocalError) as error:
            # An outage is when it is most wanted.
            if not (is_live and number):
                raise
            shown = printable(str(error))
        print(_CLEAR * is_live + "\n" * bool(number and not is_live) + shown, flush=True)
    return 0


def main(argv: Sequence[str]) -> int:
    parser = asking_parser("top", _EXAMPLES)
    parser.add_argument(
        "--interval", type=float, default=2.0, metavar="SECONDS", help="between readings; 2"
    )
    parser.add_argument(
        "--count", type=int, metavar="N", help="how many readings; 1 unless it refreshes"
    )
    arguments = parser.parse_args(argv)
    if not 0 < arguments.interval <= 3600:
        parser.error("--interval must be more than 0, and at most 3600")
    if arguments.count is not None and not 0 < arguments.count <= sys.maxsize:
        parser.error("--count must be 1 or more")
    return with_clear_errors(lambda: _show(arguments))
