"""`kubestage up`, on a machine with neither etcd, NATS nor Kubernetes' controllers."""

import subprocess
import sys

from kubestage.local.state import ClusterDir
from tests.harness import Server, config_map


def test_one_process_serves_kubectl_and_the_directory_remembers_its_store(tmp_path):
    directory = ClusterDir(tmp_path / "cluster")
    bare = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}

    def kubestage(*arguments, env=bare):
        command = [sys.executable, "-m", "kubestage", *arguments, f"--dir={directory.root}"]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def up(*flags, env):
        started = kubestage("up", "--detach", "--port=0", *flags, env=env)
        assert started.returncode == 0, started.stderr
        replicas = {each["stage"]: each for each in directory.state()["replicas"]}
        assert "etcd" not in replicas and replicas["gateway"]["pid"] == replicas["registry"]["pid"]
        url = f"https://{replicas['gateway']['address']}"
        return started.stdout, Server("kubestage", directory.root, url)

    try:
        said, server = up(env=bare)
        assert "on SQLite: etcd" in said and "built-in controllers" in said
        server.kubectl("create", "-f-", input=config_map("kept", a="1"))
        server.kubectl("run", "web", "--image=web")
        assert "already running" in kubestage("up", "--port=0").stderr
        assert "is embedded" in kubestage("scale", "authz=2").stderr
        kubestage("down")

        assert "is embedded" in kubestage("up", "--port=0", "--scale=authz=2").stderr
        assert "objects.sqlite" in kubestage("up", "--port=0", "--etcd-servers=unix://none").stderr
        _, server = up("--controllers=none", env=None)
        assert server.kubectl("get", "cm", "kept", "-ojsonpath={.data.a}").stdout == "1"
        kubestage("down")

        (directory.root / "etcd").mkdir()
        assert "keeps its objects in etcd" in kubestage("up", "--port=0", "--embedded").stderr
    finally:
        kubestage("down")
