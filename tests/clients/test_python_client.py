from itertools import islice

import pytest
from kubernetes import client, config, watch


def test_create_list_watch_and_delete(kubestage):
    namespace = kubestage.namespace()
    with config.new_client_from_config(str(kubestage.kubeconfig)) as connection:
        core = client.CoreV1Api(connection)
        start = core.list_namespaced_config_map(namespace).metadata.resource_version
        body = client.V1ConfigMap(metadata=client.V1ObjectMeta(name="a"), data={"k": "v"})
        assert core.create_namespaced_config_map(namespace, body).metadata.uid
        assert [each.data for each in core.list_namespaced_config_map(namespace).items] == [
            body.data
        ]
        core.delete_namespaced_config_map("a", namespace)

        events = watch.Watch().stream(
            core.list_namespaced_config_map, namespace, resource_version=start, timeout_seconds=30
        )
        seen = [(event["type"], event["object"].metadata.name) for event in islice(events, 2)]
        assert seen == [("ADDED", "a"), ("DELETED", "a")]
        with pytest.raises(client.ApiException) as missing:
            core.read_namespaced_config_map("a", namespace)
        assert missing.value.status == 404
