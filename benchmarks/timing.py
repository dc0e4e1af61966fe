"""The one rule by which everything is timed."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean, median
from time import perf_counter
from typing import TypeVar

Input = TypeVar("Input")

SECONDS_PER_FIGURE = 1.0
LEAST_RUNS = 3


def milliseconds(call: Callable[[], object], *, share: float = 1) -> float:
    """The median of repeated calls, after one that warms up, in this share of a figure's time."""
    call()
    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < share * SECONDS_PER_FIGURE:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return 1000 * median(times)


def mean_milliseconds(call: Callable[[Input], object], inputs: Sequence[Input]) -> float:
    return mean(milliseconds(partial(call, each), share=1 / len(inputs)) for each in inputs)
