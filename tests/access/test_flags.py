"""Each of kube-apiserver's flags works, is refused by name, or is accepted with a notice."""

import json
import re
import subprocess

import pytest

from kubestage.flags import FlagError, gates, route, stage_flags, stage_packages, unsupported
from tests.harness import program
from tools.generate_gates import render


@pytest.fixture(scope="module")
def takes_a_value():
    """By the name of each of the reference's flags."""
    text = subprocess.check_output([program("kube-apiserver"), "--help"], text=True)
    found = dict(re.findall(r"^ {2,6}(?:-\w, )?--([a-z0-9-]+)( \S+)?", text, re.MULTILINE))
    del found["help"]
    assert len(found) > 160
    return {name: bool(kind) for name, kind in found.items()}


def declared():
    return {name: flag for stage in stage_packages() for name, flag in stage_flags(stage).items()}


def test_each_flag_has_one_fate(takes_a_value):
    fates = (declared(), unsupported.IGNORED, unsupported.REFUSED)
    assert [name for name in takes_a_value if sum(name in fate for fate in fates) != 1] == []
    assert {*unsupported.IGNORED, *unsupported.REFUSED} <= takes_a_value.keys()


def test_switches_are_the_references(takes_a_value):
    switches = unsupported.SWITCHES | {name for name, flag in declared().items() if flag.is_switch}
    accepted = takes_a_value.keys() - unsupported.REFUSED.keys()
    assert [name for name in accepted if (name in switches) == takes_a_value[name]] == []


def test_ignored_flags_bring_a_notice(caplog):
    assert not any(route(["--watch-cache", "--vmodule", "a=1"]).values())
    assert "--watch-cache has no effect" in caplog.text


def test_every_gate_is_accepted_at_its_default(reference):
    assert gates.DEFAULTS.read_text() == render(reference.request("GET", "/metrics").text)
    listed = ",".join(f"{n}={on}" for n, on in json.loads(gates.DEFAULTS.read_text()).items())
    assert route([f"--feature-gates={listed}", "--feature-gates=kube:MemoryQoS=true"])["registry"]


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("--feature-gates=WatchList=false", "WatchList is supported only at its default, true"),
        ("--feature-gates=AllAlpha=true", "AllAlpha is supported only"),
        ("--feature-gates=Watchlist=true", "did you mean WatchList"),
        ("--feature-gates=WatchList", "WatchList: '' is neither"),
        ("--emulated-version=1.33", "--emulated-version: '1.33'"),
        ("--enable-garbage-collector=false", "--enable-garbage-collector: 'false'"),
        ("--tracing-config-file=t.yaml", "--tracing-config-file is not supported: .*OTEL"),
    ],
)
def test_refusals_name_the_cause(argument, complaint):
    with pytest.raises(FlagError, match=complaint):
        route([argument])
