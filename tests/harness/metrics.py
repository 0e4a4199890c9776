import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.waiting import eventually

_CALLS = "kubestage_call_duration_seconds_count"
_CLIENT = httpx.Client(trust_env=False, timeout=60)


def scrape(ready_url):
    """Every sample of a replica's metrics, given the `ready_url` that its status has."""
    text = _CLIENT.get(ready_url.replace("/readyz", "/metrics")).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(ready_url, name, **labels):
    samples = (each for each in scrape(ready_url) if each.name == name)
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


def await_shared_work(ready_urls, name=_CALLS, *, least=0.5, seconds=5, **labels):
    """Waits up to a minute for a stretch in which each replica does `least` of its fair share."""
    counts = [[total(url, name, **labels) for url in ready_urls]]

    def is_shared():
        counts.append([total(url, name, **labels) for url in ready_urls])
        served = [
            now - then for now, then in zip(counts[-1], counts[-seconds - 1 :][0], strict=True)
        ]
        assert len(counts) > seconds
        assert min(served) > max(10, least * sum(served) / len(served)), (ready_urls, served)
        return served

    return eventually(is_shared, interval=1, what="an even share of the work")
