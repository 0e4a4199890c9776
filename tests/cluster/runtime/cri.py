"""The runtime interface's messages, from the description that the kubelet carries."""

import re
from pathlib import Path
from types import SimpleNamespace

import grpc
from google.protobuf import descriptor_pool, message_factory

_START, _END = rb"(?s)\n.[\w/.-]*api\.proto\x12\nruntime\.v1", b"b\x06proto3"


def _description():
    kubelet = Path("/usr/bin/kubelet").read_bytes()
    start = re.search(_START, kubelet).start()
    described = kubelet[start : kubelet.index(_END, start) + len(_END)]
    return descriptor_pool.DescriptorPool().AddSerializedFile(described)


_FILE = _description()
constants = SimpleNamespace(
    **{v.name: v.number for each in _FILE.enum_types_by_name.values() for v in each.values}
)


class Refused(Exception):
    """With a gRPC code and a message."""


def handlers(runtime):
    """For each method that `runtime` has. It takes the request, and gives the reply's fields."""

    def handler(method):
        request, reply = map(
            message_factory.GetMessageClass, (method.input_type, method.output_type)
        )

        async def serve(sent, context):
            try:
                return reply(**(await getattr(runtime, method.name)(sent) or {}))
            except Refused as refusal:
                return await context.abort(*refusal.args)

        return grpc.unary_unary_rpc_method_handler(
            serve, request.FromString, reply.SerializeToString
        )

    return [
        grpc.method_handlers_generic_handler(
            service.full_name,
            {each.name: handler(each) for each in service.methods if hasattr(runtime, each.name)},
        )
        for service in _FILE.services_by_name.values()
    ]
