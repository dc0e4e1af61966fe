"""No pipeline may depend on what memory held or on the order of threads, or leave its arrays."""

import gc
import shutil

import numpy as np
import pytest

from benchmarks.ablation import stepwise
from deglare import process
from deglare.gpu.cpu import Cpu
from deglare.pipelines.options import PRESETS
from tests.devices.cases import CASES
from tests.devices.checks import assert_identical, assert_repeatable, outputs_of
from tests.devices.sanitised import every_case, under_address_sanitiser, under_compute_sanitiser


@pytest.mark.emulated
@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("case", CASES)
def test_results_ignore_old_memory_and_thread_order(warm_gpu, preset, case):
    def compute():
        result = process(**CASES[case], preset=preset, device=warm_gpu.device)
        return outputs_of(result) | result.stats

    with stepwise():  # so that every array is newly allocated
        assert_repeatable(warm_gpu, compute)


class Littered(Cpu):
    def __init__(self, byte):
        super().__init__()
        self._byte = byte

    def empty(self, shape, dtype=np.float32):
        array = super().empty(shape, dtype)
        array.view(np.uint8).fill(self._byte)
        return array


@pytest.mark.parametrize("case", CASES)
def test_the_cpu_ignores_what_its_arena_held(case):
    """Bytes of 255 make NaNs, which its compiler is told never to expect."""
    assert_identical(*(process(**CASES[case], device=Littered(byte)) for byte in (0, 255)))


@pytest.mark.emulated
@pytest.mark.parametrize("preset", PRESETS)
def test_a_frame_frees_its_memory_without_the_garbage_collector(warm_gpu, preset):
    process(**CASES["uint8"], preset=preset, device=warm_gpu.device)  # its graph is kept
    gc.collect()
    gc.disable()  # it is blind to GPU memory, so it may not come before that runs out
    try:
        before = warm_gpu.memory
        process(**CASES["uint8"], preset=preset, device=warm_gpu.device)
        assert warm_gpu.memory == before
    finally:
        gc.enable()


@pytest.mark.emulated
@pytest.mark.usefixtures("emulator")
def test_address_sanitiser_finds_nothing():
    run = under_address_sanitiser(every_case)
    assert run.returncode == 0, f"{run.stdout.splitlines()[-1:]}\n{run.stderr}"
    assert len(run.stdout.splitlines()) == len(CASES) * len(PRESETS)


@pytest.mark.gpu
@pytest.mark.usefixtures("real_cuda")
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_compute_sanitiser_finds_nothing():
    run = under_compute_sanitiser(every_case)
    assert run.returncode == 0, run.stdout + run.stderr
