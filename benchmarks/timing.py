"""The one rule by which everything is timed."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean, median
from time import perf_counter
from typing import TypeVar

import numpy as np

Input = TypeVar("Input")

SECONDS_PER_FIGURE = 1.0
LEAST_RUNS = 3
TURNS = 5


def milliseconds(call: Callable[[], object], *, share: float = 1, runs: int | None = None) -> float:
    """The median of repeated calls, after one that warms up, in this share of a figure's time."""
    call()
    times: list[float] = []
    while len(times) < (runs or LEAST_RUNS) or sum(times) < share * SECONDS_PER_FIGURE:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return 1000 * median(times)


def in_turns(calls: Sequence[Callable[[Input], object]], inputs: Sequence[Input]) -> list[float]:
    """Each call's `mean_milliseconds`. They take turns, so that all meet the same drift."""
    share = 1 / (len(inputs) * TURNS)
    times = [
        [
            [milliseconds(partial(call, each), share=share, runs=1) for call in calls]
            for _ in range(TURNS)
        ]
        for each in inputs
    ]
    return [float(each) for each in np.median(times, axis=1).mean(axis=0)]


def mean_milliseconds(call: Callable[[Input], object], inputs: Sequence[Input]) -> float:
    return mean(milliseconds(partial(call, each), share=1 / len(inputs)) for each in inputs)
