"""Timing things, and summing the times up."""

import math
import time
from collections.abc import Callable, Iterable

Figures = dict[str, float]


def spread(label: str, seconds: Iterable[float]) -> Figures:
    """The median, the 99th percentile and the largest, by nearest rank, in milliseconds."""
    ordered = sorted(seconds)
    ranks = {"p50": 0.5, "p99": 0.99, "max": 1}
    return {
        f"{label}_{name}_ms": ordered[math.ceil(rank * len(ordered)) - 1] * 1000
        for name, rank in ranks.items()
    }


def timed(action: Callable[[int], object], count: int) -> list[float]:
    durations = []
    for index in range(count):
        began = time.perf_counter()
        action(index)
        durations.append(time.perf_counter() - began)
    return durations


def sleep_until(at: float) -> None:
    time.sleep(max(0, at - time.time()))
