"""Metrics and health checks under kube-apiserver's names, from one scrape."""

import re
import signal
from collections import defaultdict

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kubestage.pki.authority import pair_files
from tests.harness import config_map, eventually, manifest
from tests.harness.launch import start_twins

# ALPHA, but standard alerts and dashboards use them.
ALSO_WANTED = """
    aggregator_unavailable_apiservice aggregator_unavailable_apiservice_total
    apiserver_client_certificate_expiration_seconds apiserver_request_filter_duration_seconds
    apiserver_request_sli_duration_seconds apiserver_request_terminations_total
    apiserver_resource_objects authenticated_user_requests authentication_attempts
    authentication_duration_seconds authorization_attempts_total authorization_duration_seconds
    etcd_request_duration_seconds kubernetes_build_info
    node_authorizer_graph_actions_duration_seconds
    process_cpu_seconds_total process_resident_memory_bytes workqueue_adds_total workqueue_depth
    workqueue_queue_duration_seconds
"""
ADMISSION = "admissionregistration.k8s.io/v1"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with start_twins(tmp_path_factory.mktemp("monitored")) as pair:
        yield pair


def scrape(server, path="/metrics"):
    """Each sample's name, with its samples."""
    found = defaultdict(list)
    for line in server.request("GET", path).text.splitlines():
        if not line.startswith("#"):
            (sample,) = next(text_string_to_metric_families(line)).samples
            found[sample.name].append(sample)
    return found


def value(server, name, **labels):
    return sum(s.value for s in scrape(server)[name] if labels.items() <= s.labels.items())


def cause_everything(server):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["*"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false"}],
    }
    server.create(manifest(ADMISSION, "ValidatingAdmissionPolicy", "no", spec=policy))
    binding = {"policyName": "no", "validationActions": ["Deny"]}
    server.create(manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "no", spec=binding))
    secrets = "/api/v1/namespaces/default/secrets?dryRun=All"
    eventually(lambda: server.request("POST", secrets, manifest("v1", "Secret", "a")).code == 422)
    spec = {"nodeName": "node-1", "containers": [{"name": "c", "image": "i"}]}
    server.create(manifest("v1", "Pod", "p", spec=spec), "default")
    applied = "/api/v1/namespaces/default/configmaps/a?fieldManager=m"
    server.request(
        "PATCH", applied, config_map("a"), content_type="application/apply-patch+yaml"
    ).ok()
    server.request(
        "GET", "/api/v1/endpoints", certificate=pair_files(server.pki.root / "admin/client")
    )
    eventually(lambda: server.request("GET", "/api/v1/pods?timeout=1ns", user="alice").code == 504)
    spec = {
        "group": "gone.example.test",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
    }
    path = server.path(
        server.create(
            manifest("apiregistration.k8s.io/v1", "APIService", "v1.gone.example.test", spec=spec)
        )
    )
    eventually(lambda: '"True"' in server.request("GET", path).text)
    remote = {"spec": {"service": {"namespace": "default", "name": "gone"}}}
    server.request("PATCH", path, remote, content_type="application/merge-patch+json").ok()
    eventually(lambda: value(server, "aggregator_unavailable_apiservice_total"), interval=0.3)


def shape(samples):
    buckets = {float(f"{float(s.labels['le']):.6g}") for s in samples if "le" in s.labels}
    return {frozenset(s.labels) for s in samples}, buckets


def test_a_request_that_gets_its_seat_at_once_has_waited_no_time(pair):
    name = "apiserver_flowcontrol_request_wait_duration_seconds_count"
    for server in pair:
        before = value(server, name, flow_schema="global-default", execute="true")
        server.request("GET", "/api/v1/pods", user="bob")
        assert value(server, name, flow_schema="global-default", execute="true") > before


def test_every_stable_and_beta_family_has_the_same_labels_and_buckets(pair):
    for server in pair:
        cause_everything(server)
    text = pair.reference.request("GET", "/metrics").text
    wanted = {*re.findall(r"(?m)^# HELP (\w+) \[(?:STABLE|BETA)\]", text), *ALSO_WANTED.split()}
    with pair.kubestage.watch("/api/v1/pods"):
        ours, theirs = map(scrape, pair)
    assert len(wanted) > 40
    differing = {}
    for family in sorted(wanted):
        name = f"{family}_bucket" if f"{family}_bucket" in theirs else family
        (labels, buckets), (their_labels, their_buckets) = shape(ours[name]), shape(theirs[name])
        if not (labels == their_labels != set() and buckets >= their_buckets):
            differing[name] = labels, their_labels, their_buckets - buckets
    assert differing == {}

    for server in pair:
        assert value(server, "apiserver_request_total", verb="APPLY", resource="configmaps") == 1
        assert value(server, "apiserver_requested_deprecated_apis", resource="endpoints") == 1
        assert value(server, "aggregator_unavailable_apiservice") == 1
        assert value(server, "apiserver_storage_size_bytes") > 10_000
    assert value(pair.kubestage, "apiserver_storage_objects", resource="pods") == 1


@pytest.mark.parametrize("probe", ["livez", "readyz", "healthz"])
def test_every_check_of_the_reference_answers_by_name(pair, probe):
    names = re.findall(r"\[\+\](\S+) ok", pair.reference.request("GET", f"/{probe}?verbose").text)
    assert len(names) > 30
    whole = pair.kubestage.request("GET", f"/{probe}?verbose").text
    for name in names:
        assert (
            pair.kubestage.request("GET", f"/{probe}/{name}").text,
            f"[+]{name} ok" in whole,
        ) == ("ok", True)
    slis = [
        {name: shape(samples) for name, samples in scrape(s, "/metrics/slis").items()} for s in pair
    ]
    assert all(slis[0][name] == slis[1][name] for name in slis[1] if name.startswith("kubernetes"))


def test_the_checks_of_etcd_fail_while_it_is_stopped(pair):
    server, port = pair.kubestage, pair.kubestage.etcd_url.rpartition(":")[2]
    (etcd,) = (
        p
        for p in psutil.Process().children(recursive=True)
        if p.name() == "etcd" and any(word.endswith(f":{port}") for word in p.cmdline())
    )
    paths = ("/livez/etcd", "/readyz/etcd-readiness", "/readyz")
    etcd.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: [server.request("GET", path).code for path in paths] == [500] * 3)
    finally:
        etcd.send_signal(signal.SIGCONT)
    eventually(lambda: [server.request("GET", path).code for path in paths] == [200] * 3)


@pytest.mark.parametrize("path", ["/index.html", "/debug/flags", "/debug/flags/"])
def test_index_pages(pair, path):
    assert [server.request("GET", path).code for server in pair] == [200, 200]
