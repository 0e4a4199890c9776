import pytest

from kubestage.testing import ApiError
from tests.workloads.manifests import pod


def test_a_node_deletes_only_its_own_pods(kube):
    node = kube.user("system:node:a", ["system:nodes"])
    own, other = (kube.path(kube.apply(pod(name, nodeName=name))) for name in "ab")
    node.request("DELETE", own)
    with pytest.raises(ApiError, match="forbidden"):
        node.request("DELETE", other)
