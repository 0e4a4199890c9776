"""kubestage status"""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from kubestage.cli.arguments import command_parser
from kubestage.local.processes import answers_ok

_COLUMNS = ("stage", "replica", "pid", "address", "ready", "restarts")


def main(argv: Sequence[str]) -> int:
    parser = command_parser("status")
    parser.add_argument(
        "-o", "--output", choices=("table", "json"), default="table", help="a table by default"
    )
    arguments = parser.parse_args(argv)
    replicas = arguments.dir.state()["replicas"]
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(answers_ok, [replica["ready_url"] for replica in replicas])
    rows = [{**replica, "ready": ready} for replica, ready in zip(replicas, answers, strict=True)]
    if arguments.output == "json":
        print(json.dumps(rows, indent=2))
        return 0
    table = [[name.upper() for name in _COLUMNS]]
    table += [[_cell(row[name]) for name in _COLUMNS] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        print("   ".join(map(str.ljust, line, widths)).rstrip())
    return 0


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else str(value)
