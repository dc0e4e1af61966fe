"""The promises of `deglare.process`, for both presets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

import deglare
from deglare import process
from deglare.cores import occupying_a_core
from deglare.gpu.cpu import Cpu
from deglare.pipelines.options import OUTPUTS, PRESETS
from tests.pipelines.scenes import dice, distance, tissue, wet

SCENE = wet(glare=2)
each_preset = pytest.mark.parametrize("preset", PRESETS)


class Recording(Cpu):
    def __init__(self):
        super().__init__()
        self.ran = set()

    def launch(self, kernel, arguments):
        self.ran.add(kernel.name)
        super().launch(kernel, arguments)

    def replay(self, schedule, inputs, *, fetch):
        self.ran |= {kernel.name for kernel, _ in schedule.launches()}
        return super().replay(schedule, inputs, fetch=fetch)


@each_preset
@pytest.mark.parametrize("output", OUTPUTS)
def test_an_output_is_the_same_alone_and_the_others_are_none(preset, output):
    alone = process(SCENE.image, preset=preset, outputs=[output])
    together = process(SCENE.image, preset=preset, outputs=OUTPUTS)
    assert np.array_equal(getattr(alone, output), getattr(together, output))
    assert [name for name in OUTPUTS if getattr(alone, name) is not None] == [output]


@each_preset
def test_only_what_is_asked_for_is_computed(preset):
    def kernels_for(*outputs):
        device = Recording()
        process(SCENE.image, preset=preset, outputs=outputs, device=device)
        return device.ran

    assert kernels_for("mask") < kernels_for("filled") < kernels_for("filled", "diffuse")
    assert "posterior_mean" in kernels_for("diffuse") - kernels_for("filled")


@each_preset
@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("size", [(1, 1), (1, 40), (33, 1), (90, 120)])
def test_a_flat_frame_comes_back_as_it_is(preset, level, size):
    flat = np.full((*size, 3), level, np.uint8)
    result = process(flat, preset=preset)
    assert not result.mask.any()
    assert np.array_equal(result.filled, flat)
    assert np.array_equal(result.diffuse, flat)
    assert np.isfinite(np.hstack(list(result.stats.values()))).all()


@pytest.mark.parametrize("output", ["filled", "diffuse", "repaired"])
def test_a_mask_that_leaves_nothing_to_fill_from_is_refused(output):
    with pytest.raises(deglare.InputError, match="nothing to fill from"):
        process(tissue(), mask=np.ones((288, 384), bool), outputs=[output])


def test_a_mask_that_leaves_only_dark_pixels_is_filled_from_them():
    mask = distance(tissue(), 140, 190) < 60
    assert (process(np.where(mask[..., None], tissue(), np.uint8(5)), mask=mask).filled == 5).all()


@each_preset
@pytest.mark.parametrize("mask", [None, SCENE.mask], ids=["found", "given"])
def test_the_mask_is_where_the_probability_is_128_or_more(preset, mask):
    result = process(SCENE.image, preset=preset, mask=mask, outputs=["mask", "probability"])
    assert (result.probability.dtype, result.probability.shape) == (np.uint8, SCENE.mask.shape)
    assert np.array_equal(result.mask, result.probability >= 128)
    is_soft = preset == "clinical" and mask is None
    assert len(np.unique(result.probability)) > 100 if is_soft else result.probability.max() == 255


@each_preset
def test_a_grey_frame_gets_a_mask_and_a_grey_fill(preset):
    grey = SCENE.image[..., [1, 1, 1]]
    result = process(grey, preset=preset)
    assert result.mask[grey[..., 0] == 255].mean() > 0.8
    assert result.filled[result.mask].mean() < grey[result.mask].mean() - 10
    assert not np.ptp(result.filled, axis=2).any()


@each_preset
def test_exactly_a_given_mask_is_filled_wherever_it_lies(preset):
    mask = (distance(SCENE.image, 140, 200) < 9) | (distance(SCENE.image, 8, 8) < 6)
    marked = np.where(mask[..., None], np.uint8([255, 255, 255]), SCENE.image)
    result = process(marked, preset=preset, mask=mask, outputs=OUTPUTS)
    assert np.array_equal(result.mask, mask)
    assert np.array_equal(result.repaired, mask)
    assert np.array_equal((result.filled != marked).any(axis=2), mask)
    assert np.array_equal(result.diffuse[~mask], marked[~mask])
    assert result.filled[8, 8].max() == 0  # the border's black, not tissue


@each_preset
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_deeper_copy_gives_the_same_result_at_its_depth(preset, bits):
    unit = (2**bits - 1) / 255
    deep = process(np.rint(SCENE.image * unit).astype(np.uint16), preset=preset)
    usual = process(SCENE.image, preset=preset)
    assert (deep.stats["bits"], deep.filled.dtype) == (bits, np.uint16)
    assert dice(deep.mask, usual.mask) > 0.98
    assert np.abs(deep.filled / unit - usual.filled).mean() < 0.1


@each_preset
def test_specular_is_the_input_minus_diffuse_and_overlay_outlines_the_mask(preset):
    result = process(SCENE.image, preset=preset, outputs=OUTPUTS)
    assert np.array_equal(result.specular, np.maximum(SCENE.image.astype(int) - result.diffuse, 0))
    line = (result.overlay != SCENE.image).any(axis=2)
    assert (result.overlay[line] == (0, 255, 0)).all()
    assert not line[result.mask].any()
    assert line[:, 1:][result.mask[:, :-1] & ~result.mask[:, 1:]].all()


@each_preset
def test_threads_and_earlier_frames_change_no_byte(preset):
    images = [wet(height=500, width=700, seed=seed, glare=3).image for seed in range(3)]
    expected = [process(image, preset=preset, device=Cpu(threads=1)) for image in images]
    device = Cpu(threads=4)
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda image: process(image, preset=preset, device=device), images * 3)
    for a, b in zip(found, expected * 3, strict=True):
        assert a.stats == b.stats
        np.testing.assert_equal([a.mask, a.diffuse, a.filled], [b.mask, b.diffuse, b.filled])


def test_the_input_may_be_read_only_or_strided_and_is_not_changed():
    view = SCENE.image.copy()[::-1, ::2]
    view.flags.writeable = False
    assert np.array_equal(process(view).filled, process(view.copy()).filled)
    assert np.array_equal(view, SCENE.image[::-1, ::2])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rgb": SCENE.image[None]}, "height x width, with up to 4 channels"),
        ({"rgb": SCENE.image[:0]}, "height x width, with up to 4 channels"),
        ({"rgb": "frame.png"}, "not a str"),
        ({"rgb": SCENE.image.astype(np.int32)}, "floats from 0 to 1, not int32"),
        ({"rgb": SCENE.image * 1.0}, "from 0 to 1, not from 0 to 255"),
        ({"rgb": SCENE.image / 255 - 0.5}, "from 0 to 1, not from -0.5"),
        ({"rgb": np.where(SCENE.image == 255, np.nan, 0.5)}, "not from nan"),
        ({"rgb": SCENE.image / 255, "bits": 12}, "floats cannot have bits"),
        ({"mask": SCENE.image[..., 0]}, "mask > 127"),
        ({"mask": np.dstack([SCENE.mask] * 4)}, "partly transparent"),
        ({"mask": SCENE.mask.T}, "shape"),
        ({"preset": "fast"}, "clinical, paper"),
        ({"outputs": ["depth"]}, "mask, diffuse"),
        ({"outputs": []}, "one or more"),
        ({"sensitivity": 2}, "from 0 to 1"),
        ({"strength": float("nan")}, "from 0 to 1"),
        ({"device": "tpu"}, "auto, cuda, cpu"),
        ({"rgb": SCENE.image * np.uint16(16), "bits": 10}, "need 12 bits"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises(deglare.InputError, match=cause):
        process(**{"rgb": SCENE.image} | arguments)


def test_a_frame_is_spread_over_threads_only_while_cores_are_spare():
    def threads_started(*jobs):
        before, device = set(threading.enumerate()), Cpu(threads=2)
        with ExitStack() as stack:
            for job in jobs:
                stack.enter_context(job)
            process(SCENE.image, device=device)
        return len(set(threading.enumerate()) - before)

    assert threads_started(occupying_a_core()) == 1
    assert threads_started(occupying_a_core(), occupying_a_core()) == 0
    assert threads_started() == 1
