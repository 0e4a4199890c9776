"""Whether a request's cost grows faster than its size: each at a tenth and the whole of its limit.

The server is the embedded one, so the CPU is that of every stage, and of sending the request.
"""

import argparse
import gc
import http.client
import sys
import time
from contextlib import closing
from urllib.parse import urlsplit

from bench.figures import check, table
from bench.swollen import CASES, Case, Send
from kubestage.testing import ApiServer

_TRIAL_COUNT = 1000
# Linear work takes ten times as long, and quadratic work a hundred.
_MOST_TIMES = 25
_TOO_SHORT_TO_JUDGE = 0.25


class _TooLarge(Exception):
    pass


def send(server: ApiServer, request: Send) -> bytes:
    connection = http.client.HTTPSConnection(
        urlsplit(server.url).netloc, context=server.ssl_context
    )
    with closing(connection):
        headers = {"Content-Type": request.content_type, "Accept": request.accept}
        connection.request(request.method, request.path, request.body, headers)
        reply = connection.getresponse()
        body = reply.read()
    if reply.status == 413:
        raise _TooLarge(body[:300])
    check(f"{request.method} {request.path[:100]}: {body[:300]!r}", reply.status, request.code)
    return body


def _size(case: Case, count: int) -> int:
    return max(len(each.body) + len(each.path) + len(each.accept) for each in case.requests(count))


def _measure(server: ApiServer, case: Case, count: int) -> tuple[float, int]:
    """CPU seconds, and the bytes of the reply."""
    *preparing, measured = case.requests(count)
    with server.sandbox():
        for request in preparing:
            send(server, request)
        gc.collect()
        began = time.process_time()
        reply = send(server, measured)
        return time.process_time() - began, len(reply)


def _measure_largest(server: ApiServer, case: Case, count: int) -> tuple[int, float, int]:
    """Another limit may come before the body's, such as that on what defaults add."""
    try:
        return count, *_measure(server, case, count)
    except _TooLarge:
        return _measure_largest(server, case, count * 3 // 4)


def main() -> str | None:
    parser = argparse.ArgumentParser(prog="python -m bench.growth", description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="only the requests with one of these in their name"
    )
    parser.add_argument("--bytes", type=int, default=3_000_000, help="the largest body")
    arguments, too_steep = parser.parse_args(), []
    cases = [each for each in CASES if any(word in each.name for word in arguments.words or [""])]
    if not cases:
        parser.error("no request has such a name")
    print(table(("Request", "KB", "CPU at a tenth, s", "At the whole, s", "Times", "Reply, KB")))
    with ApiServer("--slow-request-threshold=0", in_process=True) as server:
        for case in cases:
            count = int(_TRIAL_COUNT * case.share * arguments.bytes / _size(case, _TRIAL_COUNT))
            # The first request for a kind compiles its codecs.
            _measure(server, case, min(count // 10, 200))
            count, whole, reply = _measure_largest(server, case, count)
            tenth, _ = _measure(server, case, count // 10)
            figures = f"{tenth:.2f} | {whole:.2f} | {whole / tenth:.0f} | {reply // 1000:,}"
            print(f"| {case.name} | {_size(case, count) // 1000:,} | {figures} |", flush=True)
            if whole > max(_MOST_TIMES * tenth, _TOO_SHORT_TO_JUDGE):
                too_steep.append(case.name)
    return f"Worse than linear: {', '.join(too_steep)}" if too_steep else None


if __name__ == "__main__":
    sys.exit(main())
