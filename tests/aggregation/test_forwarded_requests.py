"""What a server behind the API is sent means what was judged, whichever parser it has."""

import asyncio
from contextlib import closing

from kubestage.pki.authority import Identity
from kubestage_aggregator_proxy.egress import Egress
from tests.aggregation.backends import ROOT
from tests.aggregation.test_extensions import echo
from tests.parsing.comparing import assert_alike, send

__all__ = ["echo"]


def test_an_extension_server_is_sent_the_target_that_was_judged(both, echo):
    def seen(client, target):
        reply = send(client, "GET", target)
        return reply.json()["target"] if reply.is_success else reply.status_code

    endings = ["/a%2Fb", "/a#b", "/%61;b+c", "/a%FF", "/{a}|\\", "/a//b/", "/a%", "?", "?a#b"]
    endings += ["?fieldSelector=metadata.name=a,b!=;", "?b=%zz&b=2&a=1&b=%FF+~&c", "?=&&a==b"]
    targets = [f"{ROOT}/things{ending}" for ending in endings] + [f"/{ROOT}/things"]
    with both[0].client() as ours, both[1].client() as theirs:
        assert_alike((ours, theirs), targets, seen)


def test_a_group_is_not_trimmed_into_another_on_its_way(kubestage, echo, tmp_path):
    identity = Identity("carol", groups=("system:masters", "wheel "))
    certificate = kubestage.pki.authority("cluster").issue(identity).write(tmp_path / "carol")
    reply = kubestage.request("GET", f"{ROOT}/things", user=None, certificate=certificate)
    assert reply.code == 403, reply.text
    assert "x-remote-group" in reply.body["message"]


async def test_an_address_with_leading_zeros_is_dialled_as_it_was_validated():
    def hang_up(reader, writer):
        writer.close()

    with closing(await asyncio.start_server(hang_up, "127.0.0.10", 0)) as decimal:
        port = decimal.sockets[0].getsockname()[1]
        with closing(await asyncio.start_server(hang_up, "127.0.0.8", port)):
            _, writer = await Egress().connect("127.0.0.010", port)
            with closing(writer):
                assert writer.get_extra_info("peername") == ("127.0.0.10", port)
