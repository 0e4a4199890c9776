"""Addresses, each with its Service's namespace and name, and node ports, each in a tuple."""

import base64


def held_by(services):
    held = set()
    for service in services:
        metadata, spec = service["metadata"], service["spec"]
        addresses = set(spec.get("clusterIPs", ())) - {"None"}
        held |= {(address, metadata["namespace"], metadata["name"]) for address in addresses}
        ports = [port.get("nodePort") for port in spec.get("ports", ())]
        held |= {(port,) for port in (*ports, spec.get("healthCheckNodePort")) if port}
    return frozenset(held)


def recorded_in(ip_addresses, bitmaps):
    recorded = set()
    for record in ip_addresses:
        parent = record["spec"]["parentRef"]
        recorded.add((record["metadata"]["name"], parent["namespace"], parent["name"]))
    for bitmap in bitmaps:
        first = int(bitmap["range"].partition("-")[0])
        bits = int.from_bytes(base64.b64decode(bitmap.get("data") or ""))
        recorded |= {(first + at,) for at in range(bits.bit_length()) if bits >> at & 1}
    return frozenset(recorded)
