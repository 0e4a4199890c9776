"""Puts the same odd input to both servers. `TEST_INPUTS_TIMES=20` generates twenty times more."""

import os
import random

TIMES = int(os.environ.get("TEST_INPUTS_TIMES", "1"))


def generated(make, count):
    source = random.Random(make.__name__)
    return [make(source) for _ in range(count * TIMES)]


def spliced(source, pieces, most, least=0):
    return "".join(source.choices(pieces, k=source.randint(least, most)))


def send(client, method, target, user="admin", **options):
    """The target goes as it is. httpx would tidy a URL."""
    headers = [("Authorization", f"Bearer {user}-token"), *options.pop("headers", ())]
    raw = {"target": target.encode()}
    return client.request(method, "/", headers=headers, extensions=raw, **options)


def assert_alike(servers, inputs, outcome):
    """`outcome` takes a server and an input. Inputs that all end alike would prove nothing."""
    answers = [(each, *(outcome(server, each) for server in servers)) for each in inputs]
    unlike = [f"{each!r}: {a!r}, but the reference {b!r}" for each, a, b in answers if a != b]
    assert not unlike, f"{len(unlike)} of {len(inputs)}:\n" + "\n".join(
        sorted(unlike, key=len)[:25]
    )
    assert len({repr(theirs) for *_, theirs in answers}) > 1
