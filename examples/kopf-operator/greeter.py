"""An operator that keeps a ConfigMap for each Greeting."""

import kopf
import kr8s.asyncio


@kopf.on.login()
def login(**arguments):
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.create("greetings.example.com", backoff=0.1)
async def greet(spec, **_):
    config_map = {"data": {"text": f"Hello, {spec['to']}"}}
    # The Greeting's name and namespace, and an owner reference to it.
    kopf.adopt(config_map, strict=True)
    api = await kr8s.asyncio.api()
    await (await kr8s.asyncio.objects.ConfigMap(config_map, api=api)).create()
