"""Narrow watches that resume together each get what they missed, and nothing else."""

from itertools import islice

import pytest

from tests.workloads.manifests import pod

MERGE = "application/merge-patch+json"


def _churn(server, namespace, node, round_):
    """Every revision that it makes. The last change matches each selector."""
    replies = []
    for name in (f"other-{round_}", "web"):
        path = server.path(pod(name), namespace)
        replies.append(server.create(pod(name), namespace))
        binding = {"metadata": {"name": name}, "target": {"name": node + name[:5]}}
        server.request("POST", f"{path}/binding", binding).ok()
        change = {"metadata": {"labels": {"round": str(round_)}}}
        replies.append(server.request("PATCH", path, change, content_type=MERGE).ok())
        replies.append(server.request("DELETE", path, params={"gracePeriodSeconds": 0}).ok())
    return [int(reply["metadata"]["resourceVersion"]) for reply in replies]


def _missed(server, selector, since, until):
    params = {"fieldSelector": selector, "resourceVersion": since, "timeoutSeconds": 20}
    found = []
    with server.watch("/api/v1/pods", params=params) as events:
        for event in islice(events, 100):
            metadata = event["object"]["metadata"]
            found.append((event["type"], metadata["name"], metadata["labels"].get("round")))
            if int(metadata["resourceVersion"]) >= until:
                break
    return found


def _resumed(server, selector):
    """Back and forth through the history, and again once it has grown."""
    namespace = server.namespace()
    selector = selector.format(namespace)
    revisions, seen = _churn(server, namespace, namespace, 0), []
    for round_ in (1, 2):
        revisions += _churn(server, namespace, namespace, round_)
        seen += (_missed(server, selector, revisions[at], revisions[-1]) for at in (-2, 4, 0, 7))
    return seen


@pytest.mark.parametrize(
    "selector",
    ["metadata.name=web,metadata.namespace={}", "spec.nodeName={}web", "metadata.namespace={}"],
)
def test_from_any_revision(kubestage, reference, selector):
    assert _resumed(kubestage, selector) == _resumed(reference, selector)
