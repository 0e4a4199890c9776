"""`make test-upgrade`: from the released version to this one, as the manual says, under load."""

import asyncio
import os
import subprocess

import pytest

from kubestage import STAGES
from tests.compose import stand_ins
from tests.compose.load import faultless_load
from tests.compose.manual import run_block
from tests.compose.project import ROOT
from tests.harness import manifest
from tools.interpreter import image_version

pytestmark = pytest.mark.timeout(1800)

RELEASED = os.environ.get("TEST_UPGRADE_FROM", "45f521b")
UPGRADE = "deploy/compose/upgrade"


def build_released(project, source):
    archive = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
    subprocess.run(["tar", "--extract"], input=archive, cwd=source, check=True)
    version, dockerfile = image_version(source), source / "Dockerfile"
    base = project.load("released-python", stand_ins.python(version, source / "requirements.lock"))
    dockerfile.write_text(dockerfile.read_text().replace(f"python:{version}-slim", base))
    project.engine.docker("build", f"--tag={project.variables['KUBESTAGE_IMAGE']}", source)


def stages(project):
    return [each for each in project.containers() if each.service in STAGES]


async def test_an_upgrade_and_a_return_fail_no_request(project, tmp_path):
    image, docker = project.variables["KUBESTAGE_IMAGE"], project.engine.docker
    await asyncio.to_thread(build_released, project, tmp_path)
    docker("tag", image, f"{image}:released")
    project.up()
    project.scale(gateway=2, registry=2)
    server, released = project.server, stages(project)
    kept = server.create(manifest("v1", "Secret", "kept", stringData={"a": "b"}), "default")

    async with faultless_load(project):
        await asyncio.to_thread(run_block, project, UPGRADE, timeout=1200)
        upgraded = await asyncio.to_thread(stages, project)
    assert [each.service for each in upgraded] == [each.service for each in released]
    assert not {each.image for each in upgraded} & {each.image for each in released}
    assert server.request("GET", server.path(kept)).ok() == kept

    # Callers first this time, so that every pair of versions has met.
    docker("tag", f"{image}:released", image)
    async with faultless_load(project):
        await asyncio.to_thread(project.run, UPGRADE, *STAGES, timeout=1200)
    assert {each.image for each in stages(project)} == {each.image for each in released}
    assert server.request("GET", server.path(kept)).ok() == kept


def test_new_replicas_that_do_not_start_are_removed_and_the_old_serve_on(project):
    project.up()
    before = stages(project)
    project.override(KUBESTAGE_LOGGING_FORMAT="nonsense")
    result = project.run(UPGRADE, "authz", "gateway", check=False)
    assert (result.returncode, "--logging-format" in result.stderr) == (1, True)
    assert stages(project) == before
    project.server.kubectl("get", "namespaces")
