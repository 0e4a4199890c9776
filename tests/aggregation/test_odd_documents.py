"""No extension server's OpenAPI, however wrong, may cost another group its own."""

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from kubestage.openapi import OpenApi
from kubestage.schema import builtin_resources

WORDS = st.sampled_from(
    [
        *("/apis/a/v1", "get", "parameters", "responses", "schema", "consumes", "in", "body"),
        *("$ref", "#/parameters/a", "#/definitions/a", "a", "type", "items", "properties"),
        "io.k8s.apimachinery.pkg.apis.meta.v1.Status",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers(0, 1) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
)
SECTIONS = ("paths", "definitions", "parameters", "info")
LEASES = [each for each in builtin_resources() if each.plural == "leases"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.fixed_dictionaries({name: st.dictionaries(WORDS, VALUES) | VALUES for name in SECTIONS}))
def test_the_others_are_still_published(odd):
    documents = OpenApi(LEASES, extension_v2=[odd], only_v2={"apis/a/v1": odd})
    assert "apis/coordination.k8s.io/v1" in orjson.loads(documents.v3_index().body)["paths"]
    assert b"io.k8s.api.coordination.v1.Lease" in documents.v2(protobuf=True).body
