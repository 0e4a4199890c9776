"""The CPU time of the default admission chain for a typical pod: `python -m bench.admission`.

The chain is the real one, in this process, with its mirrors filled from a fixed set of objects.
The time covers Mutate and Validate, with their parsing, and leaves out the RPC layer.
"""

import asyncio
import statistics
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import orjson

from bench.objects import pod
from kubestage import codec, notes
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.users import new_user
from kubestage.flags import read_settings
from kubestage.pb.admission_pb2 import Review
from kubestage.pb.mirror_pb2 import Item, Part, Revision, Update
from kubestage.runtime.context import Context
from kubestage_admission.chain import Chain
from kubestage_admission.main import build_chain
from kubestage_registry.kinds import pods as pod_kind

TARGET_MICROSECONDS = 150

_OBJECTS: Mapping[str, Object] = {
    "namespaces": {"name": "shop", "labels": {"kubernetes.io/metadata.name": "shop"}},
    "serviceaccounts": {"name": "default", "namespace": "shop"},
}


class _FixedRegistry:
    """Answers mirrors, and nothing else, for a cluster in which nothing changes."""

    async def call(self, method: Any, request: Any) -> Any:
        return Revision(revision=1)

    async def stream(self, method: Any, request: Any) -> AsyncGenerator[Any, None]:
        parts = [
            Part(subject=index, items=[_item(_OBJECTS[subject.resource])])
            for index, subject in enumerate(request.subjects)
            if subject.resource in _OBJECTS
        ]
        while True:
            yield Update(parts=parts, revisions=[1] * len(request.subjects))
            await asyncio.sleep(1)

    duplex = stream
    call_each = call

    def replicas(self, stage: str) -> int:
        return 1


def _item(metadata: Object) -> Item:
    encoded = orjson.dumps({"metadata": metadata})
    return Item(namespace=metadata.get("namespace"), name=metadata["name"], object=encoded)


@asynccontextmanager
async def running_chain(flags: Sequence[str] = ()) -> AsyncIterator[Chain]:
    context = Context("admission", read_settings("admission", flags), _FixedRegistry())
    chain = build_chain(context)
    context._mirrors.start()
    try:
        while context.problems():
            await asyncio.sleep(0.001)
        yield chain
    finally:
        await context.stop()


def creation(resource: str, obj: Object, namespace: str = "shop") -> Review:
    return Review(
        operation="CREATE",
        version="v1",
        resource=resource,
        namespace=namespace,
        name=obj["metadata"].get("name"),
        api_version="v1",
        kind=obj["kind"],
        object=orjson.dumps(obj),
        user=new_user("alice", groups=["system:authenticated"]),
    )


async def measure(rounds: int = 15, pods: int = 1000) -> list[float]:
    """Microseconds for one pod, in each round."""
    typical = codec.conform(pod("checkout"), GroupVersionKind("", "v1", "Pod"))
    pod_kind.strategy(False).defaults(typical)
    first, second = creation("pods", typical), creation("pods", typical)
    samples = []
    async with running_chain() as chain:
        second.object = (await chain.mutate(first)).object
        for _ in range(rounds):
            notes.begin()
            started = time.process_time()
            for _ in range(pods):
                await chain.mutate(first)
                await chain.validate(second)
            samples.append((time.process_time() - started) / pods * 1e6)
            await asyncio.sleep(0.01)
    return samples


if __name__ == "__main__":
    times = asyncio.run(measure())
    median = statistics.median(times)
    print(f"default chain: {median:.0f} µs of CPU a pod ({min(times):.0f} to {max(times):.0f})")
    print(f"target: under {TARGET_MICROSECONDS} µs")
    raise SystemExit(median >= TARGET_MICROSECONDS)
