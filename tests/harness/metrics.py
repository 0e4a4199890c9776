import httpx
from prometheus_client.parser import text_string_to_metric_families


def scrape(ready_url):
    """Every sample of a replica's metrics, given the `ready_url` that its status has."""
    text = httpx.get(ready_url.replace("/readyz", "/metrics"), trust_env=False, timeout=60).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]
