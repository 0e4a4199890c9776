"""A rule for a field that does not exist never runs, so every name is held to a schema."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubestage_registry
from kubestage import schema

ROOT = Path(__file__).parents[2]
PACKAGE = Path(kubestage_registry.__file__).parent

# The checks of a definition read its stored form, v1beta1, for which there is no schema.
OF_NO_SCHEMA = {("crds/checks/versions.py", "validation")}
# Two parameters of a log's query, a field of the stored node ports, and a word of a message.
NOT_FIELDS = {"insecureSkipTLSVerifyBackend", "sinceTime", "range", "node"}
# Keys of rbac/gated.json.
NOT_FIELDS |= {"gate", "remove"}

GATED_FIELDS = "../rules/gatedfields.py"
PLANTED = [
    ("coordination.py", "leaseTransitions=", "leaseTransition=", "leaseTransition"),
    ("coordination.py", '("spec.leaseName")', '("spec.name")', "spec.name"),
    (GATED_FIELDS, '("spec.strategy")', '("spec.strategies")', "spec.strategies"),
    ("coordination.py", '"spec.holderIdentity"', '"holderIdentity"', "holderIdentity"),
    ("scheduling.py", "(preemptionPolicy=", "(restartPolicy=", "restartPolicy"),
    ("volumes/sources.py", "(pdID=", "(pdId=", "pdId"),
    ("storage/csi.py", 'unique("name")', 'unique("names")', "names"),
    ("apps/replicas.py", '.get("replicas", 0)', '.get("replica", 0)', "replica"),
    ("events.py", "count=_unset", "deprecatedCount=_unset", "deprecatedCount"),
]


def unknown_names(**environment):
    command = [sys.executable, "-m", "tests.kinds.spelling"]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | environment, text=True)
    print(output)
    return set(re.findall(r"^([^:]+)[:\d]* (\S+) is no field", output, re.MULTILINE))


def test_every_rule_names_fields_of_its_kind():
    assert unknown_names() == OF_NO_SCHEMA


def test_wrong_names_are_found(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / PACKAGE.name)
    for file, right, wrong, _ in PLANTED:
        source = copy / "kinds" / file
        source.write_text(source.read_text().replace(right, wrong))
    planted = {(os.path.normpath(f"kinds/{file}"), name) for file, *_, name in PLANTED}
    assert unknown_names(PYTHONPATH=str(tmp_path)) == OF_NO_SCHEMA | planted


def literal_keys(node):
    match node:
        case ast.Subscript(slice=key) | ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]):
            keys = [key]
        case ast.Call(func=ast.Attribute(attr="get" | "pop" | "setdefault"), args=[key, *_]):
            keys = [key]
        case ast.Call(func=ast.Name(id="dig"), args=[_, *keys]):
            pass
        case _:
            keys = []
    return [key.value for key in keys if isinstance(key, ast.Constant)]


def test_a_key_on_a_branch_that_no_specimen_takes_is_a_field_of_something():
    known = {name for each in schema.definitions().values() for name in each.get("properties", ())}
    unknown = {
        key
        for folder in ("kinds", "rules")
        for file in (PACKAGE / folder).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        for key in literal_keys(node)
        if isinstance(key, str) and re.fullmatch(r"[a-z]\w+", key) and key not in known
    }
    assert unknown == NOT_FIELDS
