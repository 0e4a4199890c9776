"""A URL that validation or a policy approves is the one that a Go program will call."""

import pytest

from tests.harness import eventually, manifest
from tests.parsing.comparing import assert_alike, generated, spliced

KNOWN = [
    "https://good.example\\@evil.example/",
    "https://good.exa\tmple/",
    " https://good.example/",
    "https://good.example#@evil.example/",
    "https://evil.example[::1]/",
    "https://good.example:x/",
    "https://good%2Eexample/",
    "https://[::1%25en0]:1/a%2Fb?a=1;b=2&c=%&d=4#e",
]
PARTS = ["getScheme", "getHost", "getHostname", "getPort", "getEscapedPath"]


def any_url(source):
    pieces = ["a", "B", ".", ":", "80", "/", "//", "@", "[", "]", "[::1]", "?", "#", "=", "&", ";"]
    pieces += ["%", "%25", "%41", "%c3%a9", "é", "\\", " ", "\t", "<", "{", "*"]
    return source.choice(["https://", "https://a", "HTTP:", "/", ""]) + spliced(source, pieces, 4)


URLS = KNOWN + generated(any_url, 80)


def test_a_webhook_url_is_valid_on_the_same_terms(both):
    def causes(server, url):
        hook = {"name": "a.example.com", "clientConfig": {"url": url}, "sideEffects": "None"}
        hooks = [hook | {"admissionReviewVersions": ["v1"]}]
        kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
        obj = manifest(*kind, "dry", webhooks=hooks)
        reply = server.request("POST", server.path(obj, named=False) + "?dryRun=All", obj)
        return reply.code, {
            each["reason"] for each in reply.body.get("details", {}).get("causes", ())
        }

    assert_alike(both, URLS, causes)


@pytest.fixture(scope="module")
def links(both, namespace):
    """A kind whose rule always fails, with what CEL made of the URL as its message."""
    group, text = f"{namespace}.example.com", {"type": "string", "maxLength": 60}
    told = [f"url(self).{part}()" for part in PARTS] + ["string(url(self).getQuery().size())"]
    rules = [
        {"rule": "!isURL(self)", "messageExpression": f"'[%s]'.format([{each}])", "message": "odd"}
        for each in told
    ]
    fields = {"url": text | {"x-kubernetes-validations": rules}, "uri": text | {"format": "uri"}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"plural": "links", "kind": "Link"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"links.{group}", spec=spec
    )
    for server in both:
        server.create(crd)
    for server in both:
        eventually(lambda s=server: s.request("GET", f"/apis/{group}/v1/links").code == 200)
    yield lambda server, **given: server.request(
        "POST", f"/apis/{group}/v1/links?dryRun=All", manifest(f"{group}/v1", "Link", "a", **given)
    )
    for server in both:
        server.request("DELETE", server.path(crd)).ok()


def test_cel_finds_the_same_parts(both, links):
    def parts(server, url):
        causes = links(server, url=url).body.get("details", {}).get("causes", ())
        return {each["message"].rpartition('": ')[2] for each in causes}

    assert_alike(both, URLS, parts)


def test_the_uri_format_takes_the_same_urls(both, links):
    assert_alike(both, URLS, lambda server, url: links(server, uri=url).code)
