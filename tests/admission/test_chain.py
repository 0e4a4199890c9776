"""The chain in this process: its settings, its reports, and what the reference cannot show."""

import orjson
import pytest

from bench.admission import creation, measure, running_chain
from kubestage import notes
from kubestage.api.errors import ApiError
from kubestage.flags import FlagError
from tests.admission.objects import container, pod
from tests.harness import config_map, manifest

HEAD = "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins:\n"
ZONES = f"""{HEAD}
- name: PersistentVolumeLabel
  configuration:
    unknown: Deny
    volumes:
    - {{prefix: vol, region: eu}}

    - {{prefix: vol-a, zone: eu-a, region: eu}}
"""


def configured(tmp_path, text, plugin, encoding="utf-8"):
    (path := tmp_path / "admission.yaml").write_bytes(text.encode(encoding))
    return [f"--admission-control-config-file={path}", f"--enable-admission-plugins={plugin}"]


def volume(handle):
    obj = manifest("v1", "PersistentVolume", "a", spec={"csi": {"volumeHandle": handle}})
    return creation("persistentvolumes", obj, "")


@pytest.mark.parametrize(
    ("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
async def test_volumes_are_labelled_from_the_configured_table(tmp_path, newline, encoding):
    flags = configured(tmp_path, ZONES.replace("\n", newline), "PersistentVolumeLabel", encoding)
    async with running_chain(flags) as chain:
        labelled = orjson.loads((await chain.mutate(volume("vol-a1"))).object)
        with pytest.raises(ApiError, match='no zone is configured for the volume "other"'):
            await chain.mutate(volume("other"))
    labels = {"topology.kubernetes.io/zone": "eu-a", "topology.kubernetes.io/region": "eu"}
    [term] = labelled["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
    assert labelled["metadata"]["labels"] == labels
    assert {each["key"]: each["values"][0] for each in term["matchExpressions"]} == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected one document, found 0"),
        (HEAD, "PersistentVolumeLabel needs settings"),
        (HEAD + "- name: Podsecurity", "there is no built-in plugin 'Podsecurity'"),
        (HEAD + "- {name: PodSecurity, path: none.yaml}", "none.yaml: No such file"),
        (ZONES.replace("zone:", "Zone:"), r"configuration.volumes\[1\]: .*unknown field `Zone`"),
        (ZONES.replace(", region: eu}", "}"), r"volumes\[0\]: give a zone, a region or both"),
        (ZONES + "- name: PersistentVolumeLabel", "configured twice"),
    ],
)
async def test_a_wrong_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(FlagError, match=message):
        async with running_chain(configured(tmp_path, text, "PersistentVolumeLabel")):
            pass


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--enable-admission-plugins=Nothing"], "there is no plugin 'Nothing'"),
        (["--enable-admission-plugins=Priority", "--disable-admission-plugins=Priority"], "both"),
        (["--admission-python-files=none.py"], "none.py: FileNotFoundError"),
    ],
)
async def test_wrong_flags_are_refused(flags, message):
    with pytest.raises(FlagError, match=message):
        async with running_chain(flags):
            pass


async def test_always_deny():
    async with running_chain(["--admission-control=AlwaysDeny"]) as chain:
        for phase in (chain.mutate, chain.validate):
            with pytest.raises(ApiError, match='configmaps "a" is forbidden'):
                await phase(creation("configmaps", config_map("a")))


async def test_security_context_deny():
    async with running_chain(["--admission-control=SecurityContextDeny"]) as chain:
        await chain.validate(creation("pods", pod(securityContext={"runAsNonRoot": True})))
        for bad in (
            pod(securityContext={"fsGroup": 0}),
            pod("a", container(securityContext={"runAsUser": 0})),
        ):
            with pytest.raises(ApiError, match="may not set securityContext"):
                await chain.validate(creation("pods", bad))


async def test_a_plugin_from_an_installed_package(tmp_path, monkeypatch):
    (metadata := tmp_path / "rules-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: rules\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[kubestage.admission]\na = examples.admission_plugin\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    review = creation("pods", pod("a", container(image="app:latest"), serviceAccountName="default"))
    async with running_chain() as chain:
        with pytest.raises(ApiError, match="no_latest_tag"):
            await chain.validate(review)
    async with running_chain(["--disable-admission-plugins=no_latest_tag"]) as chain:
        await chain.validate(review)


async def test_an_unchanged_object_is_not_sent_back():
    async with running_chain() as chain:
        changed = (await chain.mutate(creation("pods", pod()))).object
        assert changed
        assert not (await chain.mutate(creation("pods", orjson.loads(changed)))).object


async def test_findings_say_who_changed_what_and_who_denied():
    gathered = notes.begin(explain=True)
    async with running_chain() as chain:
        with pytest.raises(ApiError):
            await chain.mutate(creation("pods", pod(priorityClassName="none")))
    changed, denied = gathered.findings
    assert changed["name"] == "ServiceAccount"
    assert {"path": "spec.serviceAccountName", "after": "default"} in changed["changes"]
    assert (denied["name"], denied["code"]) == ("Priority", 403)


async def test_the_benchmark_runs():
    assert len(await measure(rounds=2, pods=2)) == 2
