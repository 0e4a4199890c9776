"""Derives the feature gates' defaults from kube-apiserver. A test checks that they are current."""

import json
import re

from kubestage.flags.gates import DEFAULTS
from tools.generate_schemas.reference import running
from tools.programs import fetch

_GATE = re.compile(r'^kubernetes_feature_enabled\{name="(\w+)".* ([01])$', re.MULTILINE)


def render(metrics: str) -> str:
    return json.dumps({name: on == "1" for name, on in _GATE.findall(metrics)}, indent=0) + "\n"


if __name__ == "__main__":
    with running(fetch("kube-apiserver"), fetch("etcd")) as reference:
        DEFAULTS.write_text(render(reference.http.get("/metrics").text))
