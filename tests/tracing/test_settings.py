"""The `OTEL_*` variables, and logs that name a cause."""

import base64
import json
import os
import subprocess
import sys

from tests.harness import eventually
from tests.harness.traces import search, trace_of
from tests.tracing.setting import FORCE, ISSUER, create, hooked, logged

# Exports a span, and loads the OTLP exporter, whose collector is not there.
SCRIPT = """
import os
from kubestage.telemetry.tracing import Tracing
tracing = Tracing("a")
from kubestage.telemetry.exporting import exporter
with tracing.request("made", force=True):
    exporter("otlp")._load()
tracing.flush()
print(tracing.enabled, type(exporter("otlp")._load()).__module__, flush=True)
os._exit(0)
"""
AS_PEOPLE_WRITE_THEM = {
    "OTEL_TRACES_EXPORTER": " Console, OTLP,",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "GRPC",
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "HTTP/protobuf",
    "OTEL_EXPORTER_OTLP_COMPRESSION": "None",
    "OTEL_BSP_MAX_QUEUE_SIZE": "100",
    "OTEL_BSP_SCHEDULE_DELAY": "",
    "OTEL_TRACES_SAMPLER": "Always_On ",
    "OTEL_SDK_DISABLED": "False",
}
UNKNOWN = {
    "OTEL_TRACES_EXPORTER": "console,jaeger",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
    "OTEL_EXPORTER_OTLP_COMPRESSION": "zstd",
    "OTEL_EXPORTER_OTLP_TIMEOUT": "5s",
    "OTEL_BSP_MAX_QUEUE_SIZE": "0",
    "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "-1",
    "OTEL_BSP_SCHEDULE_DELAY": "soon",
    "OTEL_TRACES_SAMPLER_ARG": "10",
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many",
    "OTEL_SDK_DISABLED": "yes",
}


def started_with(variables):
    usual = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_PROPAGATORS": "none"}
    environment = os.environ | usual | {"OTEL_TRACES_SAMPLER": "traceidratio"} | variables
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and '"name": "made"' in done.stdout, done.stderr
    return done


def test_case_blanks_and_a_small_queue_are_understood():
    done = started_with(AS_PEOPLE_WRITE_THEM)
    assert "proto.http" in done.stdout and "OTEL_" not in done.stderr


def test_an_unknown_value_is_named_and_ignored():
    done = started_with(UNKNOWN)
    assert "proto.grpc" in done.stdout
    assert [name for name in UNKNOWN if f"{name}: " not in done.stderr] == []


def test_a_sampler_that_is_off_means_a_log_line_and_no_trace(embedded, hooks):
    with hooked(embedded, hooks, "hang") as path:
        reply = create(embedded, f"{path}?timeout=700ms")
    assert reply.code == 504 and "x-trace-id" not in reply.headers
    [line] = eventually(lambda: logged(embedded, "embedded", **{"url.path": path}))
    assert line["cause"] == "webhook hook-0.example.com" and "trace_id" not in line
    forced = embedded.request("GET", "/version", headers=FORCE).headers["x-trace-id"]
    trace_of(embedded, forced)
    assert not search(embedded, "gateway", {"url.path": path})


def test_top_shows_an_embedded_server_as_one_process(embedded):
    def rows():
        answer = embedded.request("GET", "/debug/top").ok()
        return [(row["name"], row["replicas"]) for row in answer["stages"]]

    eventually(lambda: rows() == [("embedded", 1)], interval=0.3)


def test_an_issuer_with_a_stray_slash_is_named_in_the_log(unsampled):
    parts = ({"alg": "RS256"}, {"iss": ISSUER, "aud": "cluster", "sub": "erin"}, "signature")
    token = ".".join(
        base64.urlsafe_b64encode(json.dumps(p).encode()).decode().strip("=") for p in parts
    )
    assert unsampled.request("GET", "/api", token=token).code == 401
    line = logged(unsampled, "authn", message="not authenticated")[-1]
    assert f"issuer is '{ISSUER}', and not '{ISSUER}/'" in line["problems"][-1]
    assert token not in json.dumps(line)
