from functools import partial


def assert_helm_works(server, scratch):
    namespace, chart = server.namespace(), scratch / "demo"
    helm = partial(server.run, "helm", f"--namespace={namespace}")
    deployment = f"/apis/apps/v1/namespaces/{namespace}/deployments/demo"

    def replicas():
        return server.request("GET", deployment).ok()["spec"]["replicas"]

    helm("create", chart)
    helm("install", "demo", chart)
    assert replicas() == 1
    helm("upgrade", "demo", chart, "--set", "replicaCount=3")
    assert replicas() == 3
    helm("rollback", "demo", "1")
    assert replicas() == 1
    assert "Rollback to 1" in helm("history", "demo").stdout
    helm("uninstall", "demo")
    left = server.kubectl("get", "deploy,svc,secret", "-n", namespace, "-o", "name")
    assert left.stdout == ""
