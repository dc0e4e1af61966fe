"""How the CPU lays a schedule out in memory, and shares it among threads."""

from concurrent.futures import ThreadPoolExecutor, wait
from itertools import combinations

import numpy as np
import pytest

from deglare.gpu.cpu_arena import ALIGNMENT, lay_out
from deglare.gpu.cpu_program import Program
from deglare.gpu.device import TILE_HEIGHT
from deglare.gpu.language import kernel
from deglare.gpu.schedule import Buffer, Step


@kernel()
def add_upside_down(y, x, source, target):
    target[y, x] += source[source.shape[0] - 1 - y, x]


def test_buffers_share_memory_only_if_their_lives_never_meet():
    rng = np.random.default_rng(0)
    buffers = [Buffer(slot, (int(rng.integers(1, 999)),), np.dtype("u1")) for slot in range(60)]
    lives = [range(slot, slot + rng.integers(1, 9)) for slot in range(60)]
    steps = [
        Step("clear", tuple(b for b in buffers if index in (lives[b.slot][0], lives[b.slot][-1])))
        for index in range(70)
    ]
    offsets, size = lay_out(steps, range(60))
    spans = [set(range(offsets[b.slot], offsets[b.slot] + b.nbytes)) for b in buffers]
    for one, other in combinations(range(60), 2):
        assert not (set(lives[one]) & set(lives[other]) and spans[one] & spans[other])
    assert not any(offset % ALIGNMENT for offset in offsets.values())
    assert max(map(max, spans)) < size < sum(b.nbytes for b in buffers) / 4


def shuttle(launches, threads):
    """A run in which each launch needs the bands of the one before, from the far end."""
    shape = 9 * TILE_HEIGHT + 3, 50
    arrays = [np.random.default_rng(k).integers(0, 9, shape, np.int32) for k in range(2)]
    expected, program = [array.copy() for array in arrays], []
    for k in range(launches):
        expected[1 - k % 2] += expected[k % 2][::-1]
        pair = arrays[k % 2], arrays[1 - k % 2]
        program.append((add_upside_down, (*shape, np.empty((0, 0), np.uint8), *pair)))
    return Program(program).start({}, threads), arrays, expected


@pytest.mark.parametrize("present", [[0], [3], [0, 1, 2, 3, 4]])
def test_a_program_is_done_once_and_in_order_by_whichever_threads_turn_up(present):
    run, arrays, expected = shuttle(2000, threads=5)
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(run.take_part, present))
    run.take_part(1)  # too late
    np.testing.assert_equal(arrays, expected)


def test_a_thread_waits_for_a_band_that_another_has_claimed():
    run, _arrays, _ = shuttle(2, threads=2)
    finished, _, claimed_by_the_other = np.frombuffer(run.counters, np.int64).reshape(3, -1)
    claimed_by_the_other[0] = 1
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(run.take_part, 0)
        while finished[0] < 9:
            wait([first], timeout=0.01)
        waited = wait([first], timeout=0.1).not_done and finished[1] == 0
        finished[0] += 1
    assert waited
    assert finished[1] == 10


def test_a_view_is_refused(cpu):
    array = np.zeros((4, 8), np.int32)
    with pytest.raises(TypeError, match="add_upside_down takes contiguous arrays"):
        cpu.run(add_upside_down, (4, 4), array[:, ::2], array[:, :4].copy())
