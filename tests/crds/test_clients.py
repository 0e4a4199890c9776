"""Unmodified clients and operators work with custom resources."""

import json
import subprocess
import sys
from pathlib import Path

import kr8s
import kr8s.objects
import pytest
from kubernetes import config, dynamic

from tests.crds.widgets import ANYTHING, INTEGER, definition, is_established, record, version
from tests.harness import eventually, manifest

SIZE = INTEGER | {"description": "How large the widget is."}
VERSION = version(
    schema=record(spec=record(size=SIZE), status=ANYTHING),
    subresources={
        "status": {},
        "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"},
    },
    additionalPrinterColumns=[{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}],
)


class Widgets:
    def __init__(self, server):
        self.server = server
        self.namespace = server.namespace()
        self.group = f"{self.namespace}.example.com"
        names = {"shortNames": [f"w{self.namespace}"], "categories": [self.namespace]}
        self.crd = definition(VERSION, group=self.group, names=names)
        self.example = manifest(f"{self.group}/v1", "Widget", "a", spec={"size": 1})

    def request(self, method, body=None, **options):
        return self.server.request(
            method, self.server.path(self.example, self.namespace), body, **options
        )


@pytest.fixture
def undefined(kubestage):
    widgets = Widgets(kubestage)
    yield widgets
    kubestage.request("DELETE", kubestage.path(widgets.crd))


@pytest.fixture
def widgets(kubestage, undefined):
    kubestage.create(undefined.crd)
    eventually(lambda: is_established(kubestage.request("GET", kubestage.path(undefined.crd))))
    return undefined


def test_kubectl(kubestage, widgets):
    def kubectl(*arguments, **options):
        return kubestage.kubectl("-n", widgets.namespace, *arguments, **options)

    kubectl("apply", "-f-", input=widgets.example)
    kubectl("scale", f"w{widgets.namespace}/a", "--replicas=3")
    assert kubectl("get", widgets.namespace).stdout.split() == ["NAME", "SIZE", "a", "3"]
    assert SIZE["description"] in kubectl("explain", f"w{widgets.namespace}.spec.size").stdout
    typo = kubectl("apply", "-f-", input=widgets.example | {"spec": {"szie": 1}}, check=False)
    assert 'unknown field "spec.szie"' in typo.stderr


def test_a_chart_installs_its_definition_and_its_objects_in_one_go(kubestage, undefined, tmp_path):
    files = {
        "Chart.yaml": {"apiVersion": "v2", "name": "widgets", "version": "1.0.0"},
        "crds/widgets.yaml": undefined.crd,
        "templates/widget.yaml": undefined.example,
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content, indent=1))
    kubestage.run("helm", "install", "widgets", tmp_path, "-n", undefined.namespace)
    assert undefined.request("GET").ok()["spec"] == {"size": 1}


def test_the_dynamic_client(kubestage, widgets, tmp_path):
    with config.new_client_from_config(str(kubestage.kubeconfig)) as connection:
        client = dynamic.DynamicClient(connection, cache_file=str(tmp_path / "discovery.json"))
        api = client.resources.get(api_version=f"{widgets.group}/v1", kind="Widget")
        here = {"namespace": widgets.namespace}
        created = api.create(widgets.example, **here)
        api.patch(
            {"spec": {"size": 2}}, name="a", content_type="application/merge-patch+json", **here
        )
        assert [item.spec.size for item in api.get(**here).items] == [2]
        api.delete(name="a", **here)
        events = api.watch(resource_version=created.metadata.resourceVersion, timeout=60, **here)
        assert [next(events)["type"], next(events)["type"]] == ["MODIFIED", "DELETED"]
        events.close()


def test_kr8s(kubestage, widgets):
    api = kr8s.api(kubeconfig=str(kubestage.kubeconfig))
    kind = kr8s.objects.new_class("Widget", f"{widgets.group}/v1", asyncio=False)
    made = kind(widgets.example, namespace=widgets.namespace, api=api)
    made.create()
    made.patch({"status": {"size": 5}}, subresource="status")
    found = api.get(f"widgets.{widgets.group}", namespace=widgets.namespace)
    assert [each.raw["status"] for each in found] == [{"size": 5}]
    made.delete()
    assert not made.exists()


def test_a_kopf_operator(kubestage, widgets, tmp_path):
    def handled(handler):
        return widgets.request("GET").ok().get("status", {}).get(handler)

    deleted, script = tmp_path / "deleted", Path(__file__).with_name("widget_operator.py")
    command = [sys.executable, "-m", "kopf", "run", "--standalone", "-n", widgets.namespace, script]
    environment = kubestage.client_environment() | {"GROUP": widgets.group, "DELETED": str(deleted)}
    with subprocess.Popen(command, env=environment) as operator:
        try:
            kubestage.create(widgets.example, widgets.namespace)
            assert eventually(lambda: handled("created")) == {"size": 1}
            assert widgets.request("GET").ok()["metadata"]["finalizers"]
            widgets.request(
                "PATCH", {"spec": {"size": 2}}, content_type="application/merge-patch+json"
            ).ok()
            assert eventually(lambda: handled("updated")) == {"size": 2}
            widgets.request("DELETE").ok()
            eventually(lambda: widgets.request("GET").code == 404)
            assert deleted.read_text() == "a"
        finally:
            operator.kill()
