"""Flags that real control planes set."""

import json
import tempfile

import httpx
import pytest
import yaml

from kubestage.pki import Authority, Identity
from kubestage.pki.authority import pair_files
from tests.deploy.sandbox import collecting
from tests.harness import config_map, eventually, start_kubestage, start_reference
from tests.harness.launch import start_drop_in
from tests.storage.stored import Keys

MAPS = "/api/v1/namespaces/default/configmaps"
FLAGS = (
    "--storage-media-type=application/json",
    "--enable-garbage-collector=false",
    "--watch-cache=false",
    "--advertise-address=192.0.2.5",
    "--endpoint-reconciler-type=master-count",
    "--apiserver-count=2",
    "--runtime-config=policy/v1beta1=true",
)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A kube-apiserver with those flags, whose changes no later server's cache has seen."""
    with start_reference(tmp_path_factory.mktemp("earlier"), *FLAGS) as server:
        server.began = server.create(config_map("old", n="1"), "default")["metadata"][
            "resourceVersion"
        ]
        server.kubectl("patch", "configmap/old", "--patch", '{"data": {"n": "2"}}')
        server.kubectl("create", "configmap", "other")
        server.kubectl("delete", "configmap/old")
        server.kubectl("create", "service", "nodeport", "outside", "--tcp=80", "--node-port=32000")
        yield server


@pytest.fixture(scope="module")
def server(earlier, tmp_path_factory):
    directory = tmp_path_factory.mktemp("later")
    with collecting() as (collector, port), tempfile.TemporaryDirectory() as short:
        tracing = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "TracingConfiguration"}
        tracing |= {"endpoint": f"127.0.0.1:{port}", "samplingRatePerMillion": 1_000_000}
        (directory / "tracing.yaml").write_text(yaml.safe_dump(tracing))
        own = (f"--tracing-config-file={directory}/tracing.yaml", f"--debug-socket-path={short}/s")
        own += ("--advertise-address=192.0.2.6", "--service-node-port-range=30000-31000")
        with start_drop_in(directory, *FLAGS, *own, f"--etcd-servers={earlier.etcd_url}") as server:
            server.collector, server.socket = collector, f"{short}/s"
            yield server


def test_objects_are_stored_as_json_that_the_reference_reads(earlier, server):
    made = server.create(config_map("plain", a="b"), "default")
    assert json.loads(Keys(server.etcd_url, "/registry").get("configmaps/default/plain"))[
        "data"
    ] == {"a": "b"}
    assert earlier.request("GET", f"{MAPS}/plain").ok() == made


def test_a_delete_waits_for_no_garbage_collector(earlier, server):
    for each in (earlier, server):
        path = each.path(each.create(config_map("owner"), "default"))
        each.request("DELETE", path, {"propagationPolicy": "Foreground"}).ok()
        assert each.request("GET", path).code == 404


def test_an_old_watch_is_read_from_etcd(earlier, server):
    params = {
        "resourceVersion": earlier.began,
        "fieldSelector": "metadata.name=old",
        "timeoutSeconds": 1,
    }

    def events(each):
        with each.watch(MAPS, params=params) as seen:
            return list(seen)

    assert [event["type"] for event in events(server)] == ["MODIFIED", "DELETED"]
    assert events(server) == events(earlier)


def test_servers_that_count_share_the_endpoints(server):
    def addresses():
        found = server.request("GET", "/api/v1/namespaces/default/endpoints/kubernetes").ok()
        return [each["ip"] for subset in found["subsets"] for each in subset["addresses"]]

    eventually(lambda: addresses() == ["192.0.2.5", "192.0.2.6"])


def test_a_port_outside_the_range_gets_an_event(server):
    about = ("get", "events", "--field-selector=involvedObject.name=outside")
    eventually(lambda: "PortOutOfRange" in server.kubectl(*about).stdout)


def test_spans_go_where_the_tracing_file_says(server):
    server.create(config_map("traced"), "default")
    eventually(lambda: {"gateway", "registry"} <= {stage for stage, _ in server.collector.spans})


def test_the_debug_socket_needs_no_login(server):
    with httpx.Client(
        transport=httpx.HTTPTransport(uds=server.socket), base_url="http://x"
    ) as client:
        assert "goroutine" in client.get("/debug/pprof").text
        assert "verbosity to 1" in client.put("/debug/flags/v", content="1").text
        assert client.get("/api").status_code == 404


def test_up_believes_the_users_own_front_proxy_and_its_own(tmp_path):
    authority = Authority.create("theirs")
    proxy = authority.issue(Identity("their-proxy")).write(tmp_path / "proxy")
    flag = f"--requestheader-client-ca-file={authority.write(tmp_path / 'ca')[0]}"
    with start_kubestage(tmp_path / "up", "--embedded", flag) as server:
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        ours = pair_files(server.pki.root / "aggregator-proxy/front-proxy")
        for certificate in (proxy, ours):
            reply = server.request(
                "POST",
                path,
                {},
                certificate=certificate,
                user=None,
                headers={"X-Remote-User": "carol"},
            )
            assert reply.ok()["status"]["userInfo"]["username"] == "carol"
