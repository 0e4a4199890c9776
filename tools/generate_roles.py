"""Derives the default roles and bindings from kube-apiserver. With --check, only compares."""

import json
import sys
from pathlib import Path

from kubestage.api.objects import Object
from kubestage.api.rbac import GROUP
from tools.generate_schemas.reference import running
from tools.programs import fetch

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "services/registry/kubestage_registry/kinds/rbac/defaults.json"
_KINDS = ("ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding")
_KEPT_METADATA = ("name", "namespace", "labels", "annotations")


def _line(obj: Object) -> str:
    metadata = {key: obj["metadata"][key] for key in _KEPT_METADATA if key in obj["metadata"]}
    return json.dumps(obj | {"metadata": metadata}, separators=(",", ":"))


def generate(*flags: str) -> str:
    """One object a line, so that a new release makes a readable diff."""
    sections = []
    programs = fetch("kube-apiserver"), fetch("etcd")
    with running(*programs, "--authorization-mode=RBAC", *flags) as reference:
        for kind in _KINDS:
            items = reference.get(f"/apis/{GROUP}/v1/{kind.lower()}s")["items"]
            sections.append(f'"{kind}":[\n' + ",\n".join(map(_line, items)) + "\n]")
    return "{\n" + ",\n".join(sections) + "\n}\n"


def main() -> None:
    text = generate()
    if "--check" not in sys.argv:
        TARGET.write_text(text)
    elif TARGET.read_text() != text:
        sys.exit(f"{TARGET.name} is out of date; run python -m tools.generate_roles")


if __name__ == "__main__":
    main()
