"""The fallback: kernels compiled by Numba, on NumPy arrays, over the idle cores."""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import starmap
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from deglare.cores import spare_cores
from deglare.gpu.cpu_arena import ALIGNMENT, lay_out
from deglare.gpu.cpu_compiler import compile_ahead
from deglare.gpu.cpu_entry import Launch, variant_of
from deglare.gpu.cpu_program import ADVANCE, Program, Run
from deglare.gpu.device import Device, Shape
from deglare.gpu.host_memory import HostPool
from deglare.gpu.language import Array, Kernel, kernel
from deglare.gpu.schedule import Buffer, Schedule, Step

WORK_PER_THREAD = 200_000  # positions x cost; waking a thread for less loses time
MOST_THREADS = 8
"""On one frame. Those that wait for the others spin."""

_BYTE = np.dtype(np.uint8)
_ALL_TILES = np.empty((0, 0), _BYTE)


class _Plan(NamedTuple):
    program: Program
    work: int
    offsets: dict[int, int]
    """In the arena, by slot."""
    arena_bytes: int


_plans: WeakKeyDictionary[Schedule, _Plan] = WeakKeyDictionary()


class Cpu(Device):
    """Nothing is ever queued: a launch returns when its kernel is done."""

    name = "cpu"

    def __init__(self, *, threads: int = numba.config.NUMBA_NUM_THREADS) -> None:
        self.description = f"Numba {numba.__version__} on NumPy arrays, {threads} threads"
        self._threads = threads
        # Not prange: Numba's default threading layer aborts when two requests overlap.
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1), "deglare-kernel")
        self._pool = HostPool()
        self._fresh = True

    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        return self._pool.empty(shape, dtype)

    def clear(self, array: Array) -> None:
        array.fill(0)

    def copy_into(self, target: Array, source: Array) -> None:
        np.copyto(target, source)

    def holds(self, array: object) -> bool:
        return isinstance(array, np.ndarray)

    def upload(self, array: NDArray[Any]) -> Array:
        return array if array.flags.c_contiguous and array.flags.aligned else self.copy(array)

    def download(self, *arrays: Array) -> list[NDArray[Any]]:
        return list(arrays)

    def launch(self, kernel: Kernel[...], arguments: list[Any]) -> None:
        work, active = int(arguments[0]) * int(arguments[1]) * kernel.cost, arguments[2]
        if active is not None and work >= 2 * WORK_PER_THREAD:
            work = work * int(np.count_nonzero(active)) // active.size
        if not all(each.flags.c_contiguous for each in arguments if isinstance(each, np.ndarray)):
            raise TypeError(f"{kernel.name} takes contiguous arrays, not a view")
        self._run(Program([_as_launch(Step(kernel, tuple(arguments)))]), {}, work, [*arguments])

    def compile(self, schedules: Iterable[Schedule]) -> None:
        self._fresh = False
        launches = (_as_launch(step) for schedule in schedules for step in schedule.steps)
        compile_ahead([ADVANCE, *starmap(variant_of, launches)], cores=self._threads)

    def replay(
        self, schedule: Schedule, inputs: Mapping[str, Array], *, fetch: Collection[str]
    ) -> dict[str, Array]:
        if self._fresh:  # later schedules share most of the first one's kernels
            self.compile([schedule])
        plan = _plans.get(schedule) or _plans.setdefault(schedule, _planned(schedule))
        arena = self.empty((plan.arena_bytes + ALIGNMENT,), _BYTE)
        outputs = {name: self.empty(*buffer[1:]) for name, buffer in schedule.outputs.items()}
        arrays = {each.slot: self.upload(inputs[name]) for name, each in schedule.inputs.items()}
        arrays |= {each.slot: outputs[name] for name, each in schedule.outputs.items()}
        base = -(-arena.ctypes.data // ALIGNMENT) * ALIGNMENT
        addresses = {slot: base + offset for slot, offset in plan.offsets.items()}
        addresses |= {slot: array.ctypes.data for slot, array in arrays.items()}
        self._run(plan.program, addresses, plan.work, [schedule, arena, arrays])
        return outputs

    def _run(self, program: Program, addresses: dict[int, int], work: int, held: list[Any]) -> None:
        """`held` owns all the memory that the program uses."""
        spare = min(spare_cores(self._threads), work // WORK_PER_THREAD - 1, MOST_THREADS - 1)
        threads = 1 + max(spare, 0)
        run = program.start(addresses, threads)
        for thread in range(1, threads):
            self._helpers.submit(_take_part, run, thread, held)
        _take_part(run, 0, held)
        held.clear()  # a helper that is still on its way out touches none of it


def _take_part(run: Run, thread: int, _held: object) -> None:
    """Each thread holds the memory, so that it outlasts the work if the caller is interrupted."""
    run.take_part(thread)


def _planned(schedule: Schedule) -> _Plan:
    constants = schedule.constants

    def known(value: Any) -> Any:
        return (
            value.among(constants) if type(value) is Buffer and value.slot in constants else value
        )

    launches = [(each, tuple(map(known, rest))) for each, rest in map(_as_launch, schedule.steps)]
    work = sum(height * width * each.cost for each, (height, width, *_) in launches)
    kept = {buffer.slot for buffer in schedule.outputs.values()}
    offsets, size = lay_out(schedule.steps, {buffer.slot for buffer in schedule.scratch} - kept)
    return _Plan(Program(launches), work, offsets, size)


def _as_launch(step: Step) -> Launch:
    action, arguments = step
    if isinstance(action, Kernel):
        height, width, active, *rest = arguments
        return action, (int(height), int(width), _ALL_TILES if active is None else active, *rest)
    _, (*rows, last), dtype = arguments[0]
    grid = prod(rows), last * dtype.itemsize
    as_bytes = (Buffer(buffer.slot, grid, _BYTE) for buffer in arguments)
    return clear_bytes if action == "clear" else copy_bytes, (*grid, _ALL_TILES, *as_bytes)


@kernel()
def clear_bytes(y: int, x: int, target: Array) -> None:
    target[y, x] = 0


@kernel()
def copy_bytes(y: int, x: int, target: Array, source: Array) -> None:
    target[y, x] = source[y, x]
