"""Every compiled kernel against its own source, run by the interpreter in float64."""

import importlib
import pkgutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

import deglare.pipelines.stream
from benchmarks.ablation import stepwise
from deglare import Stream, process
from deglare.gpu.cpu import Cpu
from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Tiles
from deglare.gpu.language import Kernel
from deglare.pipelines.options import OUTPUTS, PRESETS
from tests.pipelines.scenes import tissue, with_light

TIPPED = 0.002
"""The share of values that float32 may round across a threshold."""
CHECKS_PER_KERNEL = 3


class Checked(Cpu):
    def __init__(self):
        super().__init__(threads=1)
        self.checks = {}

    def empty(self, shape, dtype=np.float32):
        return np.zeros(shape, dtype)

    def run(self, kernel, over, /, *arguments):
        self.checks[kernel] = self.checks.get(kernel, 0) + 1
        if self.checks[kernel] > CHECKS_PER_KERNEL:
            return super().run(kernel, over, *arguments)
        exact = [widened(argument) for argument in arguments]
        for y, x in positions(over):
            kernel.function(y, x, *exact)
        super().run(kernel, over, *arguments)
        for index, (found, expected) in enumerate(zip(arguments, exact, strict=True)):
            if isinstance(found, np.ndarray):
                slack = 1e-4 if found.dtype.kind == "f" else 1 if found.max(initial=0) > 4 else 0
                wrong = ~np.isclose(found, expected, rtol=2e-3, atol=slack)
                assert wrong.sum() <= TIPPED * np.count_nonzero(expected), (kernel.name, index)
        return None


def widened(argument):
    if not isinstance(argument, np.ndarray):
        return argument
    return argument.astype(np.float64 if argument.dtype.kind == "f" else np.int64)


def positions(over):
    for y, x in np.ndindex(over.shape if isinstance(over, Tiles) else over):
        if not isinstance(over, Tiles) or over.active[y // TILE_HEIGHT, x // TILE_WIDTH]:
            yield y, x


def every_kernel(package=deglare.pipelines):
    names = [each.name for each in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    members = (vars(importlib.import_module(name)).values() for name in names)
    return {member for values in members for member in values if isinstance(member, Kernel)}


@pytest.fixture
def busy_scene():
    """Glints, sheen, a caption and a border."""
    spots = (30, 20, 2, 3), (34, 27, 1.2, 0.6), (48, 60, 2.5, 0.15), (25, 50, 3, 2), (50, 15, 1, 1)
    image = Image.fromarray(with_light(tissue()[:64, :75], *spots))
    ImageDraw.Draw(image).text((12, 3), "10:48", "white")
    return np.pad(np.array(image), ((0, 0), (6, 0), (0, 0)), constant_values=5)


@pytest.fixture(autouse=True)
def _each_launch_through_run():
    with stepwise():
        yield


def test_every_kernel_matches_its_source_in_float64(busy_scene):
    device = Checked()
    mask, opaque = busy_scene.min(axis=2) > 170, np.ones(busy_scene.shape[:2], bool)
    mask[40:44, :9], opaque[-5:, -9:] = True, False
    for preset in PRESETS:
        result = process(busy_scene, preset=preset, outputs=OUTPUTS, device=device)
        assert result.mask.any()
        process(busy_scene, preset=preset, mask=mask, opaque=opaque, device=device)
    process(busy_scene, outputs=["mask"], opaque=~result.mask, device=device)
    process(np.tile(busy_scene[24:36], (1, 26, 1)), outputs=["filled"], device=device)  # wide cells
    stream = Stream(outputs=["filled"], device=device)
    stream.process(busy_scene)
    for kernel in every_kernel(deglare.pipelines.stream):
        device.checks.pop(kernel, None)  # a first frame has nothing to look back on
    moved = np.roll(busy_scene, (1, 2), axis=(0, 1))
    assert not np.array_equal(stream.process(moved).filled, process(moved).filled)  # no cut
    assert {kernel.name for kernel in every_kernel() - device.checks.keys()} == set()
