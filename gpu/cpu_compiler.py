"""Has Numba compile kernels. It compiles one at a time, so many are shared among processes."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from deglare.gpu import cache as kernel_cache
from deglare.gpu.cpu_cache import is_kept
from deglare.gpu.cpu_entry import Variant, address_of
from deglare.gpu.progress import follow

MOST_PROCESSES = 4
"""Each takes about 250 MB."""
KERNELS_A_PROCESS = 8
"""Fewer would not repay its start."""


def compile_ahead(variants: Iterable[Variant], *, cores: int) -> None:
    variants = dict.fromkeys(variants)
    missing = [variant for variant in variants if not is_kept(variant.symbol)]
    processes = min(cores, MOST_PROCESSES, len(missing) // KERNELS_A_PROCESS)
    if processes > 1 and kernel_cache.is_writable():
        _share_out(missing, processes)
    for variant in variants:
        address_of(variant)


def _share_out(variants: list[Variant], processes: int) -> None:
    """They only fill the cache, so whatever one of them fails at is compiled here afterwards.

    Not `multiprocessing`, which would run the caller's script again.
    """
    compile_all = partial(
        subprocess.run,
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
    )
    # Neighbours share helpers. Each pair of processes works from two ends until they meet.
    orders = []
    for k in range(processes):
        start = (k + k % 2) * len(variants) // processes
        turned = variants[start:] + variants[:start]
        orders.append(pickle.dumps(turned[::-1] if k % 2 else turned))

    def count_kept() -> int:
        return sum(is_kept(variant.symbol) for variant in variants)

    with ThreadPoolExecutor(processes) as pool:
        work = [pool.submit(compile_all, input=order) for order in orders]
        follow(work, count_kept, of=len(variants), target="CPU")


if __name__ == "__main__":
    gc.set_threshold(50_000)  # Numba makes so many objects that collecting would take much time
    parent = os.getppid()
    for order in pickle.load(sys.stdin.buffer):
        if os.getppid() == parent and not is_kept(order.symbol):  # unless the parent was stopped
            address_of(order)
    os._exit(0)  # freeing all that Numba made would take a second
