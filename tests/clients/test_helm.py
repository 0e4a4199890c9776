from functools import partial


def test_install_upgrade_rollback_and_uninstall(kubestage, tmp_path):
    namespace, chart = kubestage.namespace(), tmp_path / "demo"
    helm = partial(kubestage.run, "helm", f"--namespace={namespace}")
    deployment = f"/apis/apps/v1/namespaces/{namespace}/deployments/demo"

    def replicas():
        return kubestage.request("GET", deployment).ok()["spec"]["replicas"]

    helm("create", chart)
    helm("install", "demo", chart)
    assert replicas() == 1
    helm("upgrade", "demo", chart, "--set", "replicaCount=3")
    assert replicas() == 3
    helm("rollback", "demo", "1")
    assert replicas() == 1
    assert "Rollback to 1" in helm("history", "demo").stdout
    helm("uninstall", "demo")
    left = kubestage.kubectl("get", "deploy,svc,secret", "-n", namespace, "-o", "name")
    assert left.stdout == ""
