"""The manual's pages, read as blocks and commands."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
_PATTERNS = ("README.md", "docs/*.md", "proto/README.md", "services/*/README.md")
PAGES = [page for pattern in _PATTERNS for page in sorted(ROOT.glob(pattern))]

_FENCE = re.compile(r"^ *(?:```|~~~)(\S*).*\n((?:.*\n)*?) *(?:```|~~~)$", re.MULTILINE)
# A line, the lines that continue it, and its here-document.
_COMMAND = re.compile(r"(?=\S)(?:.*\\\n)*(?:.*<<(\w+)\n(?:.*\n)*?\1|.*)$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str

    @property
    def commands(self):
        if self.language == "console":
            return re.findall(r"^\$ (.*)", self.text, re.MULTILINE)
        if self.language != "sh":
            return []
        text = re.sub(r"(^| +)# .*", "", self.text, flags=re.MULTILINE)
        return [match[0] for match in _COMMAND.finditer(text)]

    @property
    def output(self):
        """What a `console` block says that its commands print."""
        return re.sub(r"(?m)^\$ .*\n", "", self.text)


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    return [Block(*match) for match in _FENCE.findall(page.read_text())]


def prose(page):
    return _FENCE.sub("", page.read_text())


def masked(output):
    """Without what differs from run to run."""
    output = re.sub(r"(?m)^Waiting for deployment .*\n", "", output)
    # The slowest stage comes first.
    output = re.sub(r"(?m)^(Time +\S+ ms:) .*", r"\1", output)
    return re.sub(r"[0-9a-f]{32}|(?<=127\.0\.0\.1:)\d+|\b\d+\.\d\b(?!\.)", "_", output)


FIRST_MINUTES = [block for block in blocks(ROOT / "README.md") if block.language == "console"]
