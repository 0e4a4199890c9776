"""Write and watch at a steady rate, and fail if any stage's memory is still growing at the end."""

import argparse
import asyncio
import statistics
import sys
import tempfile
from collections import Counter, defaultdict

import psutil

from kubestage import STAGES
from tests.chaos.workload import Workload, client_session
from tests.harness import start_kubestage

SAMPLES = 120
MEBIBYTE = 1 << 20


def quarters(samples):
    size = len(samples) // 4
    return [statistics.median(samples[n * size : (n + 1) * size]) for n in range(4)]


def keeps_growing(samples):
    """Caches fill at first. A leak still adds over 1 % and 1 MiB in each later quarter."""
    _, second, third, fourth = quarters(samples)
    noise = max(MEBIBYTE, second / 100)
    return third - second > noise and fourth - third > noise


async def soak(cluster, seconds):
    replicas = [each for each in cluster.replicas() if each["stage"] in STAGES]
    processes = {each["stage"]: psutil.Process(each["pid"]) for each in replicas}
    memory, answers = defaultdict(list), Counter()
    async with client_session(cluster.pki) as session:
        workload = Workload(session, lambda: [cluster.url], seed=1, patience=60, watch_seconds=5)
        async with workload.running(watchers=10):
            for sample in range(1, SAMPLES + 1):
                await asyncio.sleep(seconds / SAMPLES)
                for stage, process in processes.items():
                    memory[stage].append(process.memory_info().rss)
                answers.update(each.code for each in workload.forget())
                if sample % 10 == 0:
                    sizes = (f"{name} {each[-1] / MEBIBYTE:.0f}" for name, each in memory.items())
                    print(f"{answers.total()} requests; MiB: {', '.join(sizes)}", flush=True)
    return memory, answers


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    seconds = 60 * parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as directory, start_kubestage(directory, traced=True) as up:
        memory, answers = asyncio.run(soak(up, seconds))
    print(f"\nAnswers: {dict(answers.most_common())}\nMedian MiB in each quarter of the run:")
    for stage, samples in memory.items():
        sizes = "".join(f"{size / MEBIBYTE:8.1f}" for size in quarters(samples))
        print(f"{stage:18}{sizes}  {'GROWING' if keeps_growing(samples) else 'level'}")
    failed = any(code == 0 or code >= 500 for code in answers)
    return 1 if failed or any(map(keeps_growing, memory.values())) else 0


if __name__ == "__main__":
    sys.exit(main())
