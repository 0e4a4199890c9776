"""Every command in the manual's shell blocks is run, or checked as `stand_ins.py` says."""

import pytest

from tests.deploy.sandbox import collecting
from tests.harness import start_kubestage
from tests.manual.pages import FIRST_MINUTES, PAGES, Block, blocks, masked, name
from tests.manual.shell import Shell

BLOCKS = {
    f"{name(page)}-{number}": block
    for page in PAGES
    for number, block in enumerate(blocks(page), 1)
    if block.commands and block not in FIRST_MINUTES
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Not the shared one: the blocks scale it, and register an APIService."""
    directory = tmp_path_factory.mktemp("manual")
    with start_kubestage(directory, "--controllers=builtin", traced=True) as server:
        yield server


@pytest.fixture
def run(cluster, tmp_path):
    with collecting() as (collector, port):

        def run(block):
            printed = Shell(cluster, tmp_path / "home", block, port).run()
            assert collector.spans or "OTLP_ENDPOINT" not in block.text
            return printed

        yield run


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_block_works(run, block):
    printed = run(block)
    if block.language == "console":
        assert masked(printed) == masked(block.output)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("helm list", "neither run nor in stand_ins.py"),
        ("kubectl get nothings", "doesn't have a resource type"),
        ("kubestage why -f missing.yaml", "missing.yaml"),
        ("docker compose up --detatch", "--detatch"),
    ],
)
def test_a_wrong_command_is_caught(run, command, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run(Block("sh", f"{command}\nkubestage --version\n"))
