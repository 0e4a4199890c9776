"""A kopf operator for `test_clients.py`. It records each thing that it handles."""

import os
from pathlib import Path

import kopf

RESOURCE = (os.environ["GROUP"], "v1", "widgets")


@kopf.on.create(*RESOURCE)
def created(spec, **_):
    return {"size": spec["size"]}


@kopf.on.update(*RESOURCE)
def updated(spec, **_):
    return {"size": spec["size"]}


@kopf.on.delete(*RESOURCE)
def deleted(name, **_):
    Path(os.environ["DELETED"]).write_text(name)
