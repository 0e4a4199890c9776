"""Plugins that act only on ConfigMaps with certain names."""

import time

from kubestage.admission import mutating, validating


@mutating("configmaps")
async def stamp(request):
    if request.name == "python-stamp":
        request.object["data"] = {"by": request.user["username"]}
        request.warnings.append("stamped")


@validating("configmaps", name="Faulty")
def faulty(request):
    if request.name == "python-raise":
        raise KeyError("oops")
    if request.name == "python-exit":
        raise SystemExit


@validating("secrets", timeout=3)
async def sleepy(request):
    if request.name == "python-hang":
        time.sleep(600)
