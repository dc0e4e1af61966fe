"""What decides a GPU's speed and can be counted without one."""

import numpy as np
import pytest

from benchmarks import card, frames, timing
from deglare import Stream, process
from deglare.pipelines.options import OUTPUTS, PRESETS
from deglare.pipelines.phantom import phantom
from tests.devices.cases import CASES, SCENE
from tests.devices.checks import outputs_of

pytestmark = pytest.mark.emulated

MOST_LAUNCHES = 135
MOST_WAITS = 3
MOST_ACCESSES = 1000
"""Of array elements, by one thread. All the others wait for it."""
LONGER = {"run_convolution_convolve": 3000, "run_mixture_expect": 2100}
"""Loops of 48 channels and 64 bins, whatever the frame."""
LARGE = {"1080p": (1080, 1920), "1080p, given mask": (1080, 1920), "4K": (2160, 3840)}
SMALL_TRANSFER = 4096  # bytes: flags, counts and tables, where an image here takes over 30,000


def images_moved(gpu, kind):
    return [event for event in gpu.of_kind(kind) if event.bytes > SMALL_TRANSFER]


def long_threads(gpu):
    return {
        event.variant.name: event.most_accesses
        for event in gpu.of_kind("launch")
        if event.most_accesses > LONGER.get(event.variant.name, MOST_ACCESSES)
    }


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_kernels_compile_without_float64_or_spills(warm_gpu, architecture):
    codes = [(variant.name, variant.machine_code(architecture)) for variant in warm_gpu.variants]
    assert codes
    assert not [name for name, code in codes if code.float64_instructions], "float64"
    assert not [name for name, code in codes if code.spilled_bytes], "spills"
    assert not [name for name, code in codes if code.stack_bytes], "local memory"


@pytest.mark.parametrize(
    "case", ["uint8", "uint16", "no glare", "white", "wide hole", "all masked", "1x1", *LARGE]
)
def test_the_default_preset_keeps_to_its_launches_and_waits(warm_gpu, case):
    if case in LARGE:
        scene = phantom(*LARGE[case], glare=4)
        rgb, mask = scene.image, scene.mask if "mask" in case else None
    else:
        rgb, mask = CASES[case]["rgb"], CASES[case].get("mask")
    process(rgb, mask=mask, device=warm_gpu.device)
    launches, waits = len(warm_gpu.of_kind("launch")), len(warm_gpu.of_kind("wait"))
    assert 0 < launches <= MOST_LAUNCHES
    assert 0 < waits <= MOST_WAITS
    assert not long_threads(warm_gpu)


@pytest.mark.parametrize("preset", PRESETS)
def test_video_leaves_no_thread_with_thousands_of_steps(warm_gpu, preset):
    stream = Stream(preset=preset, outputs=OUTPUTS, device=warm_gpu.device)
    for pan in (0, 3):
        stream.process(np.roll(np.tile(SCENE.image, (3, 6, 1)), pan, axis=1))
    assert warm_gpu.of_kind("launch")
    assert not long_threads(warm_gpu)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("outputs", [OUTPUTS, ("filled",)])
def test_a_frame_goes_up_once_and_comes_down_once(warm_gpu, preset, outputs):
    result = process(SCENE.image, preset=preset, outputs=outputs, device=warm_gpu.device)

    assert [event.bytes for event in images_moved(warm_gpu, "upload")] == [SCENE.image.nbytes]
    downloads = images_moved(warm_gpu, "download")
    assert sorted(event.bytes for event in downloads) == sorted(
        image.nbytes for image in outputs_of(result).values()
    )
    last_stage = warm_gpu.events[warm_gpu.events.index(downloads[0]) :]
    assert {event.kind for event in last_stage} == {"download", "wait"}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_frame_on_the_gpu_never_visits_the_host(warm_gpu, preset):
    rgb = warm_gpu.device.upload(SCENE.image)
    warm_gpu.events.clear()
    process(rgb, preset=preset, outputs=OUTPUTS, device=warm_gpu.device)
    assert warm_gpu.of_kind("launch")
    assert not images_moved(warm_gpu, "upload")
    assert not images_moved(warm_gpu, "download")


def test_the_gpu_benchmark_runs(warm_gpu, monkeypatch):
    monkeypatch.setattr(frames, "SIZES", dict.fromkeys(frames.SIZES, (24, 32)))
    monkeypatch.setattr(frames, "scene", lambda *_: SCENE.image)
    monkeypatch.setattr(timing, "SECONDS_PER_FIGURE", 0)
    monkeypatch.setattr(timing, "LEAST_RUNS", 1)
    rows = card.measure(warm_gpu.device, frames.Frames([], 1, []))["card"]
    assert [row["Frames"] for row in rows] == [f"Phantoms, {s}" for s in ("384x288", "1080p", "4K")]
