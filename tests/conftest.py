"""The servers that tests share. Each starts when a test first asks for it."""

import os
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.harness.launch import STARTERS, kept_server
from tests.harness.transcript import Transcript

if os.environ.get("TEST_EMBEDDED"):
    # These reach the shared cluster's stages as processes of their own.
    collect_ignore = [
        "deploy",
        "gateway/test_fairness.py",
        "gateway/test_flags.py",
        "gateway/test_shutdown.py",
        "manual",
        "rpc/test_stages.py",
        "rpc/test_starved_stages.py",
    ]


def _session_server(name, tmp_path_factory):
    kept = os.environ.get("TEST_SERVERS")
    if kept and (server := kept_server(Path(kept) / name)):
        return nullcontext(server)
    return STARTERS[name](tmp_path_factory.mktemp(name))


@pytest.fixture(scope="session")
def kubestage(tmp_path_factory):
    with _session_server("kubestage", tmp_path_factory) as server:
        yield server


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    with _session_server("reference", tmp_path_factory) as server:
        yield server


def pytest_assertrepr_compare(op, left, right):
    if op == "==" and isinstance(left, Transcript) and isinstance(right, Transcript):
        return left.explain(right)
    return None
