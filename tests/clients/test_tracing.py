import json
import secrets

from tests.harness import eventually
from tests.harness.traces import find_trace


def is_one_tree(trace):
    known = {span["spanID"] for span in trace["spans"]}
    roots = [span for span in trace["spans"] if not span["references"]]
    parents = {link["spanID"] for span in trace["spans"] for link in span["references"]}
    return len(roots) == 1 and parents <= known


def test_kubectl_create_is_one_trace_without_the_secret(kubestage):
    namespace, value = kubestage.namespace(), secrets.token_hex()
    create = ("create", "secret", "generic", "traced", f"--from-literal=password={value}")
    kubestage.kubectl(*create, "-n", namespace, user="admin")

    def whole_trace():
        trace = find_trace(kubestage.jaeger_url, f"{namespace}/secrets")
        return is_one_tree(trace) and trace

    trace = eventually(whole_trace)
    assert any("etcd" in span["operationName"] for span in trace["spans"])
    logs = "".join(log.read_text() for log in (kubestage.directory / "logs").iterdir())
    for private in (value, "admin-token"):
        assert private not in json.dumps(trace) + logs
