"""Rebuilds `kubestage.pb` from `proto/`. With --check, fails if it is out of date."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = Path("kubestage/pb")


def generated_files(root: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (root / PACKAGE).glob("*_pb2*.py*")}


def compile_contracts() -> dict[str, bytes]:
    sources = sorted(map(str, (ROOT / "proto" / PACKAGE).glob("*.proto")))
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [f"--{form}_out={scratch}" for form in ("python", "pyi", "grpc_python")]
        if protoc.main(["protoc", f"-I{ROOT / 'proto'}", *outputs, *sources]):
            sys.exit("protoc failed")
        files = generated_files(Path(scratch))
    return {name: code for name, code in files.items() if "_grpc" not in name or b"Stub" in code}


def main() -> None:
    wanted, present = compile_contracts(), generated_files(ROOT / "lib")
    outdated = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if outdated and "--check" in sys.argv:
        sys.exit(f"out of date, run `make proto`: {', '.join(outdated)}")
    for name in outdated:
        path = ROOT / "lib" / PACKAGE / name
        if name in wanted:
            path.write_bytes(wanted[name])
        else:
            path.unlink()


if __name__ == "__main__":
    main()
