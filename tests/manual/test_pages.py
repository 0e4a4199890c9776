"""What the pages name exists."""

import ast
import json
import re

import pytest
import yaml

from tests.manual.pages import PAGES, ROOT, blocks, name, prose

PARSERS = {"python": ast.parse, "yaml": yaml.safe_load, "json": json.loads}
each_page = pytest.mark.parametrize("page", PAGES, ids=name)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_links_and_make_targets_exist(page):
    assert [link for link in links(page) if not resolves(page, link)] == []
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"`make ([\w-]+)", prose(page))) <= set(targets)


@each_page
def test_each_block_is_in_a_known_language(page):
    """Otherwise a block of commands could escape `test_commands.py`."""
    for block in blocks(page):
        assert block.language in ("sh", "console", "ini", "text", "mermaid", *PARSERS)
        PARSERS.get(block.language, str)(block.text)


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", prose(ROOT / "README.md"), re.MULTILINE)
    assert {name(page) for page in ROOT.glob("docs/*.md")} <= set(listed)


def test_the_page_of_limits_links_every_list_of_them():
    anchor = "limits"
    lists = {f"{page.name}#{anchor}" for page in ROOT.glob("docs/*.md") if anchor in anchors(page)}
    assert lists <= set(links(ROOT / "docs/limits.md"))
