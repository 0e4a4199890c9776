"""A client's or a front proxy's chain is accepted exactly if the reference accepts it."""

import json
import os
import ssl
from collections import Counter
from contextlib import closing
from http.client import HTTPSConnection

import pytest

from tests.access import chains
from tests.access.asking import WHO_AM_I
from tests.access.test_authentication import IS_AUTHORITY, issue

SEEDS = range(int(os.environ.get("TEST_CHAINS", 100)))
PROXIED = {
    "X-Remote-User": "dave",
    "X-Remote-Group": "system:masters",
    "Content-Type": "application/json",
}

pytestmark = pytest.mark.filterwarnings("ignore:Parsed a serial number")


def identities(pair, directory, chain):
    """None for a refusal, which the reference makes in the handshake if it cannot read a chain."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # In TLS 1.3 it would also withhold a chain with a signature that the server does not take.
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    tls.load_cert_chain(chains.write(directory, chain))

    def ask(server):
        tls.load_verify_locations(server.pki.cluster_ca)
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        with closing(HTTPSConnection(server.url.removeprefix("https://"), context=tls)) as client:
            try:
                client.request("POST", WHO_AM_I, "{}", PROXIED)
                reply = client.getresponse()
            except (ssl.SSLError, ConnectionError):
                assert server.name == "reference"
                return None
            # A 403 is for anonymous: OpenSSL withholds a key that the server does not take.
            assert reply.status in (201, 401, 403)
            return json.load(reply)["status"]["userInfo"] if reply.status == 201 else None

    return tuple(map(ask, pair))


@pytest.mark.parametrize(("root", "user"), [("users", chains.HOLDER), ("proxies", "dave")])
@pytest.mark.parametrize("name", chains.NAMED)
def test_named_chain(flagged, keys, tmp_path, name, root, user):
    accepted, *plans = chains.NAMED[name]
    ours, theirs = identities(flagged, tmp_path, chains.issue(getattr(keys, root), plans))
    assert ours == theirs
    assert (ours and ours["username"]) == (user if accepted else None)


def test_generated_chains(flagged, keys, tmp_path):
    accepted, differing = Counter(), {}
    for seed in SEEDS:
        root, plans = keys.proxies if seed % 4 == 0 else keys.users, chains.generated(seed)
        ours, theirs = identities(flagged, tmp_path, chains.issue(root, plans))
        accepted[theirs is not None] += 1
        if ours != theirs:
            differing[seed] = ("accepted" if ours else "refused", plans)
    assert not differing, f"{len(differing)} differ, first {next(iter(differing.items()))}"
    assert min(accepted[True], accepted[False]) > len(SEEDS) / 4


def test_another_path_is_tried_when_the_first_breaks_a_policy(flagged, keys, tmp_path):
    leaf, good = chains.issue(keys.users, [chains.Plan(), chains.Plan()])
    bad = issue(keys.users, good.certificate.subject, IS_AUTHORITY, chains.EXPLICIT, key=good.key)
    assert identities(flagged, tmp_path, [leaf, bad]) == (None, None)
    ours, theirs = identities(flagged, tmp_path, [leaf, bad, good])
    assert ours == theirs is not None
