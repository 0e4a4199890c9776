"""`make corpus`, on a small project of our own."""

import secrets

import pytest
import yaml

from tests.conformance.scenarios import Tally
from tests.corpus.comparing import compare
from tests.corpus.projects import projects_in
from tests.crds.widgets import STRING, definition, record, ruled, version
from tests.harness import manifest

SCHEMA = record(spec=record(size=ruled(STRING, "self == oldSelf")))


def saved(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(documents), encoding="utf-8-sig", newline="\r\n")


@pytest.fixture
def projects(tmp_path):
    folder, group = tmp_path / "projects", f"g{secrets.token_hex(4)}.example.com"
    crd = definition(
        version(schema=SCHEMA, selectableFields=[{"jsonPath": ".spec.size"}]), group=group
    )
    small, large = (manifest(f"{group}/v1", "Widget", "a", spec={"size": s}) for s in ("s", "l"))
    saved(folder / "app/chart/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"})
    saved(folder / "app/chart/crds/widgets.yaml", crd)
    saved(folder / "app/examples/widget.YML", small)
    saved(folder / "app/examples/settings.yaml", {"no": "kind"})
    change = {"name": "a size is fixed", "initial": yaml.dump(small), "updated": yaml.dump(large)}
    suite = {"name": "sizes", "crdName": crd["metadata"]["name"], "tests": {"onUpdate": [change]}}
    saved(folder / "suite/tests/Default.yaml", suite)
    saved(folder / "suite/definitions/Default.yaml", crd)
    return {project.name: project for project in projects_in(folder, tmp_path)}


def test_charts_manifests_and_suites_are_found_and_other_files_are_named(projects):
    app, suite = projects["app"], projects["suite"]
    assert [obj["kind"] for _, obj in app.objects] == ["CustomResourceDefinition", "Widget"]
    assert [why.rpartition("/")[2] for why in app.unread] == [
        "settings.yaml: document 1: it has no apiVersion"
    ]
    assert len(suite.suites) == 1


def test_no_address_in_a_file_is_kept(tmp_path):
    hook = {"name": "a.b.c", "clientConfig": {"url": "https://example.com"}}
    saved(tmp_path / "hooks.yaml", manifest("a/v1", "Hooks", "a", webhooks=[hook]))
    [project] = projects_in(tmp_path, tmp_path)
    assert project.objects[0][1]["webhooks"][0]["clientConfig"]["url"] == "https://127.0.0.1:1/"


def test_a_suite_agrees(projects, kubestage, reference):
    compare(projects["suite"], tally := Tally(), kubestage, reference)
    assert not tally.findings, "\n".join(tally.disagreements())
    assert (tally.total["cases"], tally.total["refused"]) == (4, 1)


@pytest.mark.long
def test_an_installation_agrees(projects, kubestage, reference):
    compare(projects["app"], tally := Tally(), kubestage, reference)
    assert not tally.findings, "\n".join(tally.disagreements())
    assert tally.total["cases"] > 25
    assert tally.total["refused"] == 0
