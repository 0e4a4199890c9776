"""Which standard a namespace's labels ask for, in each mode."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_admission.podsecurity import baseline, restricted
from kubestage_admission.podsecurity.pod import Pod, Violation

PREFIX = "pod-security.kubernetes.io/"
LEVELS = ("privileged", "baseline", "restricted")
MODES = ("enforce", "audit", "warn")
LATEST_MINOR = 34

is_version = re.compile(r"latest|v1\.(0|[1-9][0-9]*)").fullmatch


class Standard(NamedTuple):
    level: str = "privileged"
    version: str = "latest"

    def __str__(self) -> str:
        return f"{self.level}:{self.version}"

    @property
    def strictness(self) -> int:
        return LEVELS.index(self.level)

    @property
    def minor(self) -> int:
        return LATEST_MINOR if self.version == "latest" else int(self.version[3:])

    def violations(self, template: Object) -> list[Violation]:
        if self.level == "privileged":
            return []
        pod = Pod(template, self.minor)
        stricter = restricted.CHECKS if self.level == "restricted" else ()
        added = {check: replaced for check, since, replaced in stricter if since <= pod.minor}
        checks = [check for check in baseline.CHECKS if check not in added.values()]
        return [found for check in (*checks, *added) if (found := check(pod))]


class Policy(NamedTuple):
    enforce: Standard
    audit: Standard
    warn: Standard


def policy_of(labels: Mapping[str, str], defaults: Policy) -> tuple[Policy, list[FieldError]]:
    """A wrong `enforce` label gives the strictest standard, and any other wrong one the laxest."""
    errors: list[FieldError] = []

    def read(key: str, default: str, valid: bool, fallback: str, expected: str) -> str:
        if key not in labels or valid:
            return labels.get(key, default)
        errors.append(FieldError.invalid(f"metadata.labels[{key}]", labels[key], expected))
        return fallback

    def standard(mode: str, default: Standard) -> Standard:
        level, version = PREFIX + mode, f"{PREFIX}{mode}-version"
        fallback = "restricted" if mode == "enforce" else "privileged"
        levels, versions = f"must be one of {', '.join(LEVELS)}", 'must be "latest" or "v1.x"'
        known = bool(is_version(labels.get(version, "")))
        return Standard(
            read(level, default.level, labels.get(level) in LEVELS, fallback, levels),
            read(version, default.version, known, "latest", versions),
        )

    enforce, audit, warn = map(standard, MODES, defaults)
    # Whoever makes a Deployment should hear that its pods will be refused.
    implied = labels.get(f"{PREFIX}enforce") in LEVELS and f"{PREFIX}warn" not in labels
    if implied and enforce.strictness > warn.strictness:
        has_version = f"{PREFIX}warn-version" in labels
        warn = Standard(enforce.level, warn.version if has_version else enforce.version)
    return Policy(enforce, audit, warn), errors
