"""The same policy and requests give the reference's audit events."""

import gzip
import json
from contextlib import suppress

import pytest

from kubestage_gateway.audit.events import legacy_line
from kubestage_gateway.audit.trail import TRACE_ANNOTATION
from tests.access.asking import binding
from tests.harness import (
    NS,
    Apply,
    Create,
    Delete,
    Edit,
    Get,
    List,
    Patch,
    Request,
    Watch,
    config_map,
    eventually,
    manifest,
)
from tests.harness.steps import Play

MAP = config_map("a", key="value")
SECRET = manifest("v1", "Secret", "s", stringData={"password": "hunter2"})
FORWARDED = {"X-Forwarded-For": "10.0.0.1, 10.0.0.2", "X-Real-Ip": "10.0.0.3"}
CASES = {
    "whole-objects": [Create(MAP | {"unknown": 1}), Get(MAP), List(MAP), Delete(MAP)],
    "defaults": [Create(binding("b", "Role/r", "User/u"))],
    "requests": [
        Create(MAP),
        Patch(MAP, {"data": {"key": "other"}}),
        Patch(MAP, [{"op": "remove", "path": "/data"}], "json"),
        Apply(MAP),
        Edit(MAP, lambda live: live.update(immutable=True)),
        Delete(MAP, body={"propagationPolicy": "Background"}),
    ],
    "metadata": [Create(SECRET), Get(SECRET, headers=FORWARDED), Request("GET", "/api")],
    "left-out": [Get(config_map("quiet")), Request("GET", "/version"), Get(MAP)],
    "one-stage": [Request("GET", "/api/v1/namespaces/kube-system/pods")],
    "refusals": [Get(MAP, user="alice"), Create(MAP, user="bob"), Get(SECRET, user=None)],
    "not-authenticated": [Get(SECRET, token="wrong")],
    "impersonation": [
        Get(SECRET, headers={"Impersonate-User": "ann", "Impersonate-Group": "system:masters"}),
        Get(SECRET, user="bob", headers={"Impersonate-User": "ann"}),
    ],
    "token": [
        Create(manifest("v1", "ServiceAccount", "robot")),
        Request("POST", f"/api/v1/namespaces/{NS}/serviceaccounts/robot/token", {}),
    ],
    "watch": [Watch(SECRET)],
}


def logged(server):
    lines = (server.directory / "audit.log").read_text().split("\n")[:-1]
    return [json.loads(line) for line in lines]


def comparable(event):
    annotations = event.pop("annotations", {})
    kept = {k: v for k, v in annotations.items() if k != TRACE_ANNOTATION and "latency" not in k}
    if event.get("responseObject", {}).get("items") is not None:
        event["responseObject"]["metadata"].pop("resourceVersion")
    return event | {"annotations": kept}


@pytest.mark.parametrize("name", CASES)
def test_events(flagged, name):
    def events(server, expected=None):
        play, found = Play(server), []
        for index, step in enumerate(CASES[name]):
            step.headers = (step.headers or {}) | {"Audit-ID": f"{name}-{index}"}
            step.run(play)
        # Events are written in the order in which their requests end.
        server.request("GET", "/apis", headers={"Audit-ID": f"after-{name}"}).ok()

        def complete():
            every = logged(server)
            found[:] = [each for each in every if each["auditID"].startswith(f"{name}-")]
            ended = any(each["auditID"] == f"after-{name}" for each in every)
            return ended and len(found) >= (expected or 1)

        eventually(complete, timeout=15)
        found.sort(key=lambda event: event["auditID"])
        return [play.masker.mask(comparable(event)) for event in found]

    theirs = events(flagged.reference)
    assert events(flagged.kubestage, len(theirs)) == theirs


def test_webhook_gets_batches_cut_to_size(flagged, outside):
    def delivered(server):
        large = config_map("large", key="x" * 110_000)
        server.create(large, server.namespace(), headers={"Audit-ID": "large"})

        def events():
            batches = outside.bodies("audit", server.name)
            assert {(each["kind"], each["apiVersion"]) for each in batches} == {
                ("EventList", "audit.k8s.io/v1")
            }
            found = [e for batch in batches for e in batch["items"] if e["auditID"] == "large"]
            return len(found) == 2 and max(map(comparable, found), key=len)

        last = eventually(events)
        return sorted(last), last["annotations"]

    ours, theirs = map(delivered, flagged)
    assert ours == theirs
    assert ours[1]["audit.k8s.io/truncated"] == "true"


def test_log_rotates_and_keeps_two_compressed_files(flagged):
    server = flagged.kubestage
    namespace = server.namespace()
    for index in range(5):
        server.create(config_map(f"m{index}", key="x" * 400_000), namespace)

    def files():
        found = sorted(server.directory.glob("audit-*"))
        # Events are written after their replies, so a rotation may be under way.
        with suppress(FileNotFoundError):
            if [each.suffix for each in found] == [".gz", ".gz"]:
                return [each.read_bytes() for each in (server.directory / "audit.log", *found)]
        return None

    current, *backups = eventually(files)
    for backup in backups:
        lines = gzip.decompress(backup).splitlines()
        assert {json.loads(line)["kind"] for line in lines} == {"Event"}
    assert len(current) <= 1 << 20


def test_legacy_format_keeps_a_clients_text_in_its_field():
    event = {
        "auditID": "1",
        "stage": "RequestReceived",
        "verb": "get",
        "user": {"username": 'a" as="root\n'},
        "sourceIPs": ["::1"],
        "requestURI": "/api",
        "requestReceivedTimestamp": "T",
    }
    assert legacy_line(event) == (
        rb'T AUDIT: id="1" stage="RequestReceived" ip="::1" method="get" user="a\" as=\"root\n" '
        rb'groups="<none>" as="<self>" asgroups="<lookup>" user-agent="" namespace="<none>" '
        rb'uri="/api" response="<deferred>"'
    )
