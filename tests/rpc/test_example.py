"""The example authz stage, built from proto/ alone, takes the place of ours."""

import sys
import sysconfig
from pathlib import Path

from grpc_tools import protoc

from kubestage.local.ports import free_address
from kubestage.local.processes import ProcessGroup
from kubestage.local.state import ClusterDir
from tests.harness import config_map, eventually, start_kubestage

ROOT = Path(__file__).parents[2]
MAPS = "/api/v1/namespaces/default/configmaps"


def start_example(group, cluster, address, folder):
    sources = map(str, (ROOT / "proto/kubestage/pb").glob("*.proto"))
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    assert protoc.main(["protoc", f"-I{ROOT / 'proto'}", *outputs, *sources]) == 0
    # Without `site`, the checkout is not on its path.
    command = [sys.executable, "-S", ROOT / "examples/authz_stage.py"]
    environment = {"PYTHONPATH": f"{folder}:{sysconfig.get_path('purelib')}"}
    arguments = [address, cluster.pki.stage_dir("authz")]
    return group.start([*command, *arguments], folder / "example.log", environment)


def test_the_example_decides_and_its_loss_allows_nothing(tmp_path):
    with start_kubestage(tmp_path / "cluster") as cluster, ProcessGroup() as group:
        assert cluster.request("GET", MAPS, user="alice").code == 403
        example = start_example(group, cluster, address := free_address(), tmp_path)
        ClusterDir(cluster.directory).peers("authz").write_text(address)
        eventually(lambda: cluster.request("GET", MAPS, user="alice").code == 200)

        cluster.kubectl("create", "configmap", "by-admin")
        assert "by-admin" in cluster.kubectl("get", "configmaps", user="alice").stdout
        refused = cluster.request("POST", MAPS, config_map("by-alice"), user="alice")
        assert (refused.code, "only administrators may" in refused.text) == (403, True)
        # The registry asks too.
        can = ("auth", "can-i", "get", "secrets")
        eventually(lambda: "only admin" in cluster.kubectl(*can, user="bob", check=False).stdout)
        rules = cluster.kubectl("auth", "can-i", "--list", user="bob", check=False)
        assert "the authz stage lacks Authz/ListRules" in rules.stderr

        example.kill()
        example.wait()
        assert cluster.request("GET", MAPS).code == 503
