"""Derives the feature gates' facts from kube-apiserver. Tests check that they are current."""

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from kubestage.api.objects import Object
from kubestage.flags.gates import DEFAULTS, FACTS, SUPPORTED
from kubestage_registry.kinds.rbac.bootstrap import GATED
from tools.gate_readers import gate_readers
from tools.generate_roles import generate as default_roles
from tools.generate_schemas.reference import running
from tools.programs import fetch

_GATE = re.compile(r'^kubernetes_feature_enabled\{name="(\w+)",stage="(\w*)"\} ([01])$', re.M)
# These list every gate, and read none.
_DECLARING = re.compile(
    r"features\.(init|map\.init|featureGates)|featuregate\.init|v1\.featureGates"
)
# With StorageVersionAPI, it does not start unless it can write them.
_STORAGE_VERSIONS = "--runtime-config=internal.apiserver.k8s.io/v1alpha1=true"


def _defaults(metrics: str) -> dict[str, bool]:
    return {name: on == "1" for name, _, on in _GATE.findall(metrics)}


def render(metrics: str) -> str:
    return json.dumps(_defaults(metrics), indent=0) + "\n"


def _is_locked(program: Path, name: str, default: bool) -> bool:
    """With no other flags, it then goes on to complain of something else."""
    command = [str(program), f"--feature-gates={name}={not default}", "--secure-port=0"]
    return "locked" in subprocess.run(command, capture_output=True, text=True).stderr


def render_facts(program: Path, metrics: str) -> str:
    defaults, stages = (
        _defaults(metrics),
        {name: stage for name, stage, _ in _GATE.findall(metrics)},
    )
    locked = [name for name, on in defaults.items() if _is_locked(program, name, on)]
    readers = gate_readers(program, defaults.keys() - {"AllAlpha", "AllBeta"})
    unread = sorted(name for name in readers if all(map(_DECLARING.search, readers[name])))
    return json.dumps({"stages": stages, "locked": locked, "unread": unread}, indent=0) + "\n"


def _by_place(text: str) -> dict[tuple[str, str], Object]:
    roles = json.loads(text)
    kinds = ("ClusterRole", "ClusterRoleBinding")
    return {(kind, obj["metadata"]["name"]): obj for kind in kinds for obj in roles[kind]}


def _difference(usual: Object | None, flipped: Object | None) -> Object:
    if usual is None or flipped is None:
        return {"object": flipped}
    before, after = usual.get("rules") or [], flipped.get("rules") or []
    return {
        "add": [rule for rule in after if rule not in before],
        "remove": [rule for rule in before if rule not in after],
    }


def render_roles(program: Path, defaults: Mapping[str, bool]) -> str:
    """How the default roles change when one gate is flipped, a line for each role."""
    usual, lines = _by_place(default_roles()), []
    for gate, readers in sorted(gate_readers(program, SUPPORTED).items()):
        if any("bootstrappolicy" in each for each in readers):
            flags = f"--feature-gates={gate}={not defaults[gate]}", _STORAGE_VERSIONS
            flipped = _by_place(default_roles(*flags))
            for place in sorted(usual.keys() | flipped.keys()):
                if (pair := (usual.get(place), flipped.get(place)))[0] != pair[1]:
                    change = {"gate": gate, "kind": place[0], "name": place[1]} | _difference(*pair)
                    lines.append(json.dumps(change, separators=(",", ":")))
    return "[\n" + ",\n".join(lines) + "\n]\n"


def main() -> None:
    program = fetch("kube-apiserver")
    with running(program, fetch("etcd")) as reference:
        metrics = reference.http.get("/metrics").text
    DEFAULTS.write_text(render(metrics))
    FACTS.write_text(render_facts(program, metrics))
    GATED.write_text(render_roles(program, _defaults(metrics)))


if __name__ == "__main__":
    main()
