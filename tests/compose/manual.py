"""Runs a block of docs/deploying.md in the project, as it is written."""

from tests.manual.pages import ROOT, blocks


def run_block(project, naming, **options):
    (block,) = (each for each in blocks(ROOT / "docs/deploying.md") if naming in each.text)
    return project.run("sh", "-ec", block.text, **options)
