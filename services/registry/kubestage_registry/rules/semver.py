"""Semantic versions."""

import re

from kubestage_registry.rules.values import must

_NUMBER = "0|[1-9][0-9]{0,19}"
_PRERELEASE = f"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
SEMVER = re.compile(
    rf"({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-({_PRERELEASE}(?:\.{_PRERELEASE})*))?"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
"""Its groups are the three numbers and the prerelease."""

semver = must(SEMVER.fullmatch, "must be a semantic version, such as 1.2.3")
