"""A webhook that always objects, in ways that a caller's object or deadline can bring about."""

import base64
import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

from tests.admission.hooks import HookServer

SLOW_SECONDS = 1.0
CUT_EMOJI = "\ud83d"


def _mutation(value):
    patch = [{"op": "add", "path": "/data", "value": {"mutated": value}}]
    encoded = base64.encodebytes(json.dumps(patch).encode()).decode().strip()
    return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}


def _admission(quirk):
    denial = {"allowed": False, "status": {"code": 409, "message": "no"}}
    return {
        "half-a-pair": denial | {"warnings": [f"cut {CUT_EMOJI}", "whole \U0001f600 \\ud83d"]},
        "nulls": denial | {"auditAnnotations": {"owner": None}, "warnings": [None]},
        "wrapped-patch": _mutation("long " * 30),
        "half-a-pair-in-patch": _mutation(CUT_EMOJI),
    }.get(quirk, denial)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name, answer = self._read(review)
        quirk, code, headers = name.partition(".")[0], 200, {}
        first_time = name not in self.server.calls
        self.server.calls.append(name)
        if quirk == "slow":
            self.server.released.wait(SLOW_SECONDS)
        elif quirk == "punctual":
            told = parse_qs(self.path.partition("?")[2])["timeout"][0]
            self.server.released.wait(int(told.removesuffix("s")))
            code = 504
        elif quirk == "hung":
            self.server.released.wait()
        elif quirk == "broken":
            code = 400
        elif quirk == "busy" and first_time:
            code, headers = 429, {"Retry-After": "0"}
        elif quirk == "long-header":
            headers = {"X-Seen": "x" * 20_000}
        elif len(self.headers.get("tracestate", "")) > 4096:
            code = 431
        note = {"long-reply": b"x" * (17 << 20), "cut-character": b"caf\xc3"}.get(quirk, b"")
        body = b'{"note":"%b",%b' % (note, json.dumps(review | answer).encode()[1:])
        with suppress(OSError):
            self.send_response(code)
            headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    def _read(self, review):
        """The name, whose first part is the quirk, and the objection."""
        if review["kind"] == "AdmissionReview":
            name, uid = review["request"]["name"], review["request"]["uid"]
            return name, {"response": {"uid": uid} | _admission(name.partition(".")[0])}
        if review["kind"] == "TokenReview":
            status = {"authenticated": True, "user": {"username": "patient"}}
            return review["spec"]["token"], {"status": status}
        if review["kind"] == "ImageReview":
            name, status = review["spec"]["containers"][0]["image"], {"allowed": False}
        else:
            name, status = review["spec"]["resourceAttributes"]["name"], {"denied": True}
        if name.startswith("nulls"):
            status |= {"allowed": None, "reason": None}
        if name.startswith("half-a-pair"):
            status |= {"reason": CUT_EMOJI}
        return name, {"status": status}

    def log_message(self, *_):
        pass


class QuirkServer(HookServer):
    def __init__(self, directory):
        super().__init__(directory)
        self.RequestHandlerClass = _Handler
