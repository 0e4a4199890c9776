"""Whatever the compiled codec answers, the interpreted one answers too."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from random import Random

import pytest

from kubestage import schema
from kubestage.codec import compiled
from kubestage.codec.conforming import generated
from kubestage.codec.envelope import has_protobuf
from kubestage.codec.protowriter import WRITER
from kubestage.codec.wire import delimited
from kubestage.schema.structs import struct_of
from tests.codec.generated import generate
from tests.codec.twins import conforms_alike, reads_alike, writes_alike

ROOT = Path(__file__).parents[2]
STRUCTS = sorted({struct_of(each.gvk) for each in schema.all_resources() if has_protobuf(each.gvk)})
# They hold unions, floats or lists in maps, which it leaves to the generated functions.
LEFT_ALONE = ("CustomResourceDefinition", "Review", "CertificateSigningRequest")
ODD = (None, 0, -1, 2**31, 2**63 - 1, 1.0, 1.5, True, "", "x", [], [None], {}, {"": None}, ())


def objects(struct, count):
    return [generate(struct, Random(f"{struct} {seed}")) for seed in range(count)]


def spoiled(value, random):
    if random.random() < 0.01:
        return random.choice(ODD)
    if isinstance(value, dict):
        more = {"unknown": 1} if random.random() < 0.01 else {}
        return {key: spoiled(member, random) for key, member in value.items()} | more
    return [spoiled(item, random) for item in value] if isinstance(value, list) else value


def damaged(message, random):
    at = random.randrange(len(message))
    byte = bytes([random.choice((0, 1, 0x7F, 0x80, 0xFF, message[at] ^ 1, random.randrange(256)))])
    changed = message[:at] + byte + message[at + 1 :]
    return random.choice((changed, changed, changed, message[:at], message + message[at:]))


@pytest.mark.parametrize("struct", STRUCTS, ids=lambda struct: struct.removeprefix("io.k8s."))
def test_every_kind_is_conformed_written_and_read_alike(struct):
    answers = []
    for obj in objects(struct, 4):
        conformed = generated(struct, obj)[0]
        answers += conforms_alike(struct, obj), writes_alike(struct, conformed)
        answers.append(reads_alike(struct, WRITER.function(struct)(conformed)))
    assert all(answers) or struct.endswith(LEFT_ALONE)


def test_values_of_the_wrong_type():
    random, answers = Random(1), set()
    for struct in STRUCTS:
        for obj in [generate(struct, random, depth=3) for _ in range(8)]:
            odd = spoiled(obj, random)
            answers |= {conforms_alike(struct, odd), writes_alike(struct, odd)}
    assert answers == {True, False}


def test_damaged_messages():
    random, answers = Random(2), []
    for struct in STRUCTS:
        obj = generated(struct, generate(struct, random, depth=2))[0]
        message = WRITER.function(struct)(obj)
        answers += (reads_alike(struct, damaged(message, random)) for _ in range(40))
    assert 0.1 < sum(answers) / len(answers) < 0.9


def test_depth_ends_in_a_refusal_and_not_a_crash():
    struct = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaProps"
    deep, message = {}, b""
    for _ in range(20_000):
        deep = {"not": deep}
    for _ in range(2_000):
        message = delimited(28, message)
    assert compiled.read(struct, delimited(28, b"")) == {"not": {}}
    answers = compiled.conform(struct, deep), compiled.write(struct, deep)
    assert (*answers, compiled.read(struct, message)) == (None, None, None)


@pytest.mark.parametrize(("switch", "codec"), [("", "compiled"), ("1", "interpreted")])
def test_the_version_says_which_codec_runs(switch, codec):
    environment = os.environ | {"KUBESTAGE_INTERPRETED": switch}
    command = [sys.executable, "-m", "kubestage", "--version"]
    assert subprocess.check_output(command, env=environment, text=True).endswith(f": {codec}\n")


def test_a_machine_without_a_compiler_builds_a_pure_wheel(tmp_path):
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "lib", "services"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel"]
    environment = os.environ | {"CC": str(tmp_path / "no-compiler")}
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "kubestage will run interpreted" in said.stderr
    (wheel,) = (tmp_path / "dist").glob("*-py3-none-any.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".so")]
