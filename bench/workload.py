"""A seeded graph of tasks with their working times, and the least time that it can take."""

import random

from loops import Needs
from standin import AUDIT_SHARE


def workload(seed: int, tasks: int, median: float) -> tuple[Needs, dict[int, float]]:
    rng = random.Random(seed)
    needs: Needs = {}
    for unit in range(1, tasks + 1):
        earlier = range(max(1, unit - 12), unit)
        needs[unit] = sorted(rng.sample(earlier, min(len(earlier), rng.choice([0, 1, 1, 2]))))
    return needs, {unit: median * rng.lognormvariate(0, 0.6) for unit in needs}


def lower_bound(needs: Needs, seconds: dict[int, float], jobs: int, suite: float) -> float:
    finish: dict[int, float] = {}
    for unit, others in needs.items():
        finish[unit] = seconds[unit] + max((finish[other] for other in others), default=0)
    work = sum(seconds.values()) * (1 + AUDIT_SHARE if suite else 1)
    return max(*finish.values(), work / jobs) + 2 * suite
