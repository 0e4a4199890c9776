"""The shipped alerts and dashboard, on a real Prometheus that scrapes every stage."""

import json
import re
from urllib.parse import urlsplit

import pytest

from kubestage import STAGES
from tests.deploy.sandbox import ROOT
from tests.harness import eventually
from tests.harness.prometheus import alerts, query, scraped_apps, start_prometheus


def plotted():
    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = (target["expr"] for panel in panels for target in panel["targets"])
    return [re.sub(r"\$__\w*interval", "1m", each) for each in queries]


@pytest.fixture(scope="module")
def prometheus(kubestage, tmp_path_factory):
    # A series of failed calls exists only once a call has failed.
    assert kubestage.request("GET", f"/api/v1/nodes?resourceVersion={1 << 40}").code == 504
    targets = [
        {"targets": [urlsplit(each["ready_url"]).netloc], "labels": {"app": stage}}
        for stage in STAGES
        for each in kubestage.replicas(stage) or kubestage.replicas("embedded")
    ]
    job = {"job_name": "apiserver", "static_configs": targets}
    with start_prometheus(tmp_path_factory.mktemp("prometheus"), job) as url:
        eventually(lambda: scraped_apps(url) == set(STAGES), interval=0.5)
        yield url


@pytest.mark.parametrize("expression", [*alerts(), *plotted()])
def test_it_returns_data(kubestage, prometheus, expression):
    def has_data():
        kubestage.namespace()
        kubestage.request("GET", "/api/v1/nodes/none/proxy/")
        return query(prometheus, expression)

    eventually(has_data, interval=0.5, timeout=30)
