import json
import re

import pytest

from kubestage import STAGES
from tests.deploy.sandbox import ROOT
from tests.harness.metrics import scrape


# The aggregator-proxy has no call to count until something is proxied.
@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage != "aggregator-proxy"])
def test_a_stage_has_every_metric_that_the_dashboard_plots(kubestage, stage):
    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = " ".join(target["expr"] for panel in panels for target in panel["targets"])
    plotted = set(re.findall(r"\b(?:kubestage|process)_\w+", queries))
    assert plotted
    kubestage.namespace()
    samples = scrape(kubestage.replicas(stage)[0]["ready_url"])
    assert plotted <= {sample.name for sample in samples}
