"""Generated cases beyond single edits to built-in kinds.

Each module has `scenarios(random, size)`. A size of 1 is a whole run, and a smaller one a sample.
"""

from importlib import import_module
from pkgutil import iter_modules
from random import Random

NAMES = sorted(module.name for module in iter_modules(__path__) if not module.ispkg)


def scenarios_of(name, random_seed=0, size=1.0):
    return list(import_module(f"{__name__}.{name}").scenarios(Random(f"{name}{random_seed}"), size))


def some(random, items, size):
    """That share of them, and at least one, in their order."""
    items = list(items)
    chosen = random.sample(range(len(items)), max(1, round(len(items) * min(size, 1))))
    return [items[position] for position in sorted(chosen)]


def batches(items, length):
    return [items[start : start + length] for start in range(0, len(items), length)]
