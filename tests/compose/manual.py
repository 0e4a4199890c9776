"""Runs a block of the manual in the project, as it is written."""

from tests.manual.pages import ROOT, blocks


def block_of(page, naming):
    (block,) = (each for each in blocks(ROOT / "docs" / page) if naming in each.text)
    return block


def run_block(project, naming, page="deploying.md", **options):
    return project.run("sh", "-ec", block_of(page, naming).text, **options)
