"""The documents under `/openapi`, which kubectl reads to explain, validate and patch."""

from kubestage.openapi.documents import V2_PROTOBUF, V3_PROTOBUF, Document, OpenApi, wants_protobuf

__all__ = ["V2_PROTOBUF", "V3_PROTOBUF", "Document", "OpenApi", "wants_protobuf"]
