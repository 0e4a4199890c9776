"""python -m tools.generate_schemas [--check]"""

import argparse
import json
import sys
from pathlib import Path

from kubestage.api.objects import GroupVersionKind, Object
from kubestage.schema.files import DATA
from tools.generate_schemas import descriptors, served, structs
from tools.generate_schemas.gobinary import GoBinary
from tools.generate_schemas.reference import running
from tools.programs import fetch

_EVERYTHING_ON = ("--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true")
_RELEASE_FACTS = ("major", "minor", "emulation", "minCompatibility", "gitVersion")


def generate(apiserver: Path, etcd: Path) -> dict[str, Object]:
    """The content of each data file."""
    executable = apiserver.read_bytes()
    with running(apiserver, etcd, *_EVERYTHING_ON) as reference:
        definitions = served.definitions(reference)
        packages = structs.packages_of(definitions)
        messages = descriptors.api_messages(executable)
        table = structs.struct_table(GoBinary(executable), messages, packages)
        kinds = [
            GroupVersionKind.of(packages[package], kind)
            for package, _, kind in (name.rpartition(".") for name in table)
            if package in packages
        ]
        resources = served.resources(reference, kinds)
        priorities = served.priorities(reference)
    with running(apiserver, etcd) as reference:
        for name, facts in served.resources(reference, kinds).items():
            resources[name] = facts | {"default": True}
        version = reference.get("/version")
    return {
        "definitions": definitions,
        "structs": table,
        "packages": {version: package for package, version in packages.items()},
        "resources": resources,
        "priorities": priorities,
        "version": {key: version[key] for key in version if key.startswith(_RELEASE_FACTS)},
        "openapi_v2_proto": descriptors.plain_file(executable, "openapiv2/OpenAPIv2.proto"),
        "openapi_v3_proto": descriptors.plain_file(executable, "openapiv3/OpenAPIv3.proto"),
    }


def render(content: Object) -> str:
    """JSON with one type or resource a line, so that a new release makes a readable diff."""

    def compact(value: object) -> str:
        return json.dumps(value, separators=(",", ":"), sort_keys=True)

    def entry(key: str) -> str:
        if key == "messageType":
            return '"messageType":[\n' + ",\n".join(map(compact, content[key])) + "\n]"
        return f"{compact(key)}:{compact(content[key])}"

    return "{\n" + ",\n".join(map(entry, sorted(content))) + "\n}\n"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.generate_schemas")
    parser.add_argument("--check", action="store_true", help="fail if the data is out of date")
    check = parser.parse_args().check
    programs = [fetch(name) for name in ("kube-apiserver", "etcd")]
    stale = []
    for name, content in generate(*programs).items():
        path, text = DATA / f"{name}.json", render(content)
        if not path.exists() or path.read_text() != text:
            stale.append(path.name)
            if not check:
                path.write_text(text)
    if check and stale:
        print(f"out of date: {', '.join(stale)}; run {parser.prog}", file=sys.stderr)
        return 1
    print(f"wrote {', '.join(stale)}" if stale else "the schema data is current")
    return 0


if __name__ == "__main__":
    sys.exit(main())
