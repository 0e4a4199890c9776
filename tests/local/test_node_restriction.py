"""`kubestage up` has the Node authorizer, which alone would let a node write any pod."""

import pytest

from kubestage.local.settings import GivenFlags
from tests.harness import Create, Delete, manifest


def test_a_node_can_delete_only_its_own_pod(kubestage, reference):
    spec = {"nodeName": "node-2", "containers": [{"name": "c", "image": "i"}]}
    pod = manifest("v1", "Pod", "p", spec=spec)
    namespace = kubestage.namespace()
    path = kubestage.path(kubestage.create(pod, namespace))
    assert kubestage.request("DELETE", path, user="node-1").code == 403
    steps = [Create(pod), Delete(pod, user="node-1"), Delete(pod, user="node-2")]
    assert kubestage.play(steps) == reference.play(steps)


@pytest.mark.parametrize(
    ("argv", "environment", "enabled"),
    [
        ([], {}, "NodeRestriction"),
        ([], {"KUBESTAGE_ENABLE_ADMISSION_PLUGINS": "A\nB"}, "A,B,NodeRestriction"),
        (["--disable-admission-plugins=A"], {}, "NodeRestriction"),
        (["--disable-admission-plugins", "NodeRestriction"], {}, None),
        ([f"--disable_admission_plugins={name}" for name in ("NodeRestriction", "A")], {}, None),
        (["--admission-control=A"], {}, None),
    ],
)
def test_the_users_choice_of_plugins_is_kept(argv, environment, enabled):
    added = GivenFlags(argv, environment).restricting_nodes()
    assert added.get("enable-admission-plugins") == enabled
