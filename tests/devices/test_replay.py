"""A recorded schedule gives what its steps would, and carries nothing from frame to frame."""

from unittest.mock import patch

import numpy as np
import pytest

from benchmarks.ablation import stepwise
from deglare import process
from deglare.gpu.language import kernel
from deglare.gpu.recorder import Recorder
from deglare.pipelines.phantom import phantom
from tests.devices.cases import CASES, SCENE
from tests.devices.checks import assert_identical, outputs_of


@pytest.fixture
def emulated_cuda(warm_gpu):
    return warm_gpu.device


@kernel()
def increment(y, x, source, target):
    target[y, x] = source[y, x] + 1.0


@pytest.mark.parametrize("case", ["uint8", "uint16", "transparent", "wide hole", "no glare", "1x1"])
def test_a_replay_after_other_frames_gives_the_bytes_of_a_first_run(device, case):
    arguments = CASES[case]
    with stepwise():
        expected = process(**arguments, device=device)
    rgb = arguments["rgb"]
    other = phantom(*rgb.shape[:2], seed=9, glare=6).image.astype(rgb.dtype) * (rgb.itemsize**8)
    for earlier in (other, np.full_like(rgb, np.iinfo(rgb.dtype).max)):
        process(**arguments | {"rgb": earlier, "bits": expected.stats["bits"]}, device=device)
        assert_identical(process(**arguments, device=device), expected)


def test_a_result_is_not_changed_by_later_frames(device):
    large = np.tile(SCENE.image, (2, 2, 1))  # so that its memory is pooled
    for rgb in (large, device.upload(large)):
        images = list(outputs_of(process(rgb, device=device)).values())
        before = [image.copy() for image in device.download(*images)]
        process(rgb[::-1], device=device)
        np.testing.assert_equal(device.download(*images), before)


def test_no_output_shares_memory(cpu):
    recorder = Recorder((("start", (2, 3), np.dtype(np.float32)),))
    last = start = recorder.inputs["start"]
    for _ in range(9):
        source, last = last, recorder.empty((2, 3))
        recorder.run(increment, (2, 3), source, last)
    schedule = recorder.schedule({"same": start, "one": last, "two": last})

    given = np.zeros((2, 3), np.float32)
    same, one, two = cpu.replay(schedule, {"start": given}, fetch=()).values()
    assert [array.mean() for array in (given, same, one, two)] == [0, 0, 9, 9]
    assert not np.shares_memory(same, given)
    assert not np.shares_memory(one, two)


@pytest.mark.emulated
def test_a_second_frame_is_one_graph_one_wait_and_no_allocation(warm_gpu):
    process(SCENE.image, device=warm_gpu.device)
    warm_gpu.events.clear()
    with patch.object(warm_gpu, "memory_limit", 0):
        process(SCENE.diffuse, device=warm_gpu.device)
    assert [len(warm_gpu.of_kind(kind)) for kind in ("upload", "graph", "wait")] == [1, 1, 1]


@pytest.mark.emulated
def test_idle_graphs_keep_to_their_memory_and_give_way_to_a_frame(warm_gpu):
    device, bound = warm_gpu.device, 12_000_000
    device._idle.clear()
    constants = warm_gpu.memory
    with patch("deglare.gpu.cuda_graphs.MOST_IDLE_BYTES", bound):
        for rows in range(60, 70):
            process(SCENE.image[:rows], device=device)
    assert bound / 2 < warm_gpu.memory - constants <= bound
    with patch.object(warm_gpu, "memory_limit", warm_gpu.memory):
        process(SCENE.image[:70], device=device)


def test_a_large_frame_goes_up_in_pieces_and_kept_results_pin_only_so_much(cuda):
    from deglare.gpu import cuda_transfers

    array = np.random.default_rng(0).integers(0, 256, (1001, 700, 3), np.uint8)[::-1]
    transfers, target = cuda_transfers.Transfers(), cuda.empty(array.shape, array.dtype)
    with patch.multiple(cuda_transfers, PIECE_BYTES=300_000, MOST_PINNED_BYTES=7_000_000):
        _staged = transfers.send(target, array)
        kept = [transfers.receive([target])[0] for _ in range(5)]
    np.testing.assert_equal(kept, [array] * 5)
    assert len(transfers._pinned) == 3
