"""Each of kube-apiserver's flags works, is refused by name, or is accepted with a notice."""

import json
import re
import subprocess

import pytest

from kubestage.flags import FlagError, gates, route, stage_flags, stage_packages, unsupported
from kubestage_registry.kinds.rbac.bootstrap import GATED
from tests.harness import program
from tools.generate_gates import render, render_facts, render_roles

# kube-apiserver still takes these, and leaves them out of its help.
HIDDEN = {
    "apiserver-count": "3",
    "audit-webhook-batch-initial-backoff": "5s",
    "default-watch-cache-size": "100",
    "kubelet-port": "10250",
    "kubelet-read-only-port": "0",
}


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
    assert {*unsupported.IGNORED, *unsupported.REFUSED} <= takes_a_value.keys() | set(HIDDEN)


def test_switches_are_the_references(takes_a_value):
    switches = unsupported.SWITCHES | {name for name, flag in declared().items() if flag.is_switch}
    accepted = takes_a_value.keys() - unsupported.REFUSED.keys()
    assert [name for name in accepted if (name in switches) == takes_a_value[name]] == []


def test_ignored_flags_bring_a_notice(caplog):
    assert not any(route(["--contention-profiling", "--vmodule", "a=1"]).values())
    assert "--contention-profiling has no effect" in caplog.text


def test_the_deprecated_flags_are_taken():
    flags = [f"--{name}={value}" for name, value in HIDDEN.items()]
    subprocess.run([program("kube-apiserver"), *flags, "--version"], check=True)
    assert "--apiserver-count=3" in route(flags)["gateway"]


@pytest.mark.long
def test_what_is_known_of_the_gates_is_current(reference):
    metrics, server = reference.request("GET", "/metrics").text, program("kube-apiserver")
    assert gates.FACTS.read_text() == render_facts(server, metrics)
    assert GATED.read_text() == render_roles(server, gates.USUAL.values)


def test_a_gate_has_one_fate_and_one_that_is_never_read_is_free():
    fates = (
        gates.SUPPORTED,
        gates.WITHOUT_EFFECT,
        gates.OF_OTHER_COMPONENTS,
    )
    named = [name for fate in fates for name in fate]
    assert len(named) == len(set(named) & gates.USUAL.values.keys())
    assert route(["--feature-gates=KubeletPSI=false,WinDSR=false"])["authz"]


def test_every_gate_is_accepted_at_its_default(reference):
    assert gates.DEFAULTS.read_text() == render(reference.request("GET", "/metrics").text)
    listed = ",".join(f"{n}={on}" for n, on in json.loads(gates.DEFAULTS.read_text()).items())
    assert route([f"--feature-gates={listed}", "--feature-gates=kube:MemoryQoS=true"])["registry"]


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("--feature-gates=CBORServingAndStorage=true", "CBOR.* only at its default, false"),
        ("--feature-gates=AllAlpha=true", "UnknownVersionInteroperabilityProxy is supported only"),
        ("--feature-gates=SidecarContainers=false", "SidecarContainers: feature is locked to true"),
        ("--feature-gates=Watchlist=true", "did you mean WatchList"),
        ("--feature-gates=WatchList", "WatchList: '' is neither"),
        ("--emulated-version=1.33", "--emulated-version: '1.33'"),
        ("--storage-media-type=application/yaml", "--storage-media-type: 'application/yaml'"),
        ("--peer-ca-file=ca.crt", "--peer-ca-file is not supported: .*other versions"),
    ],
)
def test_refusals_name_the_cause(argument, complaint):
    with pytest.raises(FlagError, match=complaint):
        route([argument])
