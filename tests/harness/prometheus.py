"""A real Prometheus."""

import math
import re
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml

from kubestage.local.ports import free_address
from kubestage.local.processes import ProcessGroup, answers_ok
from tests.harness import eventually, program

FOLDER = Path(__file__).parents[2] / "deploy/prometheus"


def query(url, expression):
    """The series that have a value."""
    reply = httpx.get(f"{url}/api/v1/query", params={"query": expression}, trust_env=False).json()
    assert reply["status"] == "success", reply
    return [each for each in reply["data"]["result"] if not math.isnan(float(each["value"][1]))]


def scraped_apps(url):
    return {each["metric"].get("app") for each in query(url, 'up{job="apiserver"} == 1')}


def alerts():
    """What each rule measures, without its threshold."""
    (group,) = yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"]
    return [re.sub(r"\s[<>]\s[\d.]+$", "", rule["expr"]) for rule in group["rules"]]


@contextmanager
def start_prometheus(directory, job):
    """Gives its URL. It has the shipped rules, and scrapes every second."""
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings = {"global": every, "rule_files": [str(FOLDER / "rules.yml")], "scrape_configs": [job]}
    (directory / "prometheus.yml").write_text(yaml.safe_dump(settings))
    flags = [f"--config.file={directory}/prometheus.yml", f"--storage.tsdb.path={directory}/data"]
    address = free_address()
    with ProcessGroup() as group:
        command = [program("prometheus"), *flags, f"--web.listen-address={address}"]
        group.start(command, directory / "prometheus.log")
        eventually(lambda: answers_ok(f"http://{address}/-/ready"), what="Prometheus")
        yield f"http://{address}"
