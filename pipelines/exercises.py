"""Small frames that between them reach every variant of every kernel, by a request's own path."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from deglare.gpu.device import Device
from deglare.gpu.language import Array
from deglare.pipelines.clinical import Clinical, ClinicalWithMask
from deglare.pipelines.compute import Inputs, Task, compute, record
from deglare.pipelines.options import DEFAULT_SENSITIVITY, DEFAULT_STRENGTH, OUTPUTS
from deglare.pipelines.paper import Paper
from deglare.pipelines.phantom import phantom
from deglare.pipelines.preset import Preset
from deglare.pipelines.stream import Streamed

LEVELS_APART = 2
"""Devices round differently; further apart than this many 8-bit levels, two values disagree."""
MOST_DISAGREEMENT = 0.002
"""The share of an output's values that may disagree: rounding can tip a pixel over a threshold."""


class Exercise(NamedTuple):
    task: Task
    inputs: Inputs


def warm_up(device: Device, *, everything: bool = True) -> None:
    """Load or compile kernels ahead of requests: all, or the default preset's for 8-bit stills."""
    chosen = list(_exercises(everything=everything))
    _compile(device, chosen)
    for exercise in chosen:
        _outputs(device, exercise)


def compile_everything(device: Device) -> None:
    """`warm_up`, without computing anything."""
    _compile(device, list(_exercises(everything=True)))


def disagreement(device: Device, cpu: Device) -> str | None:
    """How `device` differs from the CPU, if it does."""
    chosen = list(_exercises(everything=True))
    with ThreadPoolExecutor() as pool:
        list(pool.map(_compile, (device, cpu), (chosen, chosen)))
    for exercise in chosen:
        found, expected = _outputs(device, exercise), _outputs(cpu, exercise)
        for name, image in found.items():
            slack = 0 if image.dtype == np.bool_ else LEVELS_APART << 8 * (image.itemsize - 1)
            share = np.mean(np.abs(image.astype(np.int32) - expected[name]) > slack)
            if share > MOST_DISAGREEMENT:
                preset = "paper" if exercise.task.method is Paper else "clinical"
                return f"{share:.1%} of the {preset} preset's {name} differs from the CPU's"
    return None


def _exercises(*, everything: bool) -> Iterator[Exercise]:
    def of(method: type[Preset], rgb: Array, *planes: Any) -> Exercise:
        task = Task(method, OUTPUTS, 8 * rgb.itemsize, DEFAULT_SENSITIVITY, DEFAULT_STRENGTH)
        return Exercise(task, Inputs(rgb, *planes))

    scene = phantom(96, 128, glare=4)
    strip = np.tile(scene.image[32:64], (1, 17, 1))  # long enough to have wide cells
    yield from (of(Clinical, image) for image in (scene.image, strip))
    if not everything:
        return
    yield of(Clinical, strip.astype(np.uint16) * 257)
    opaque = np.ones_like(scene.mask)
    opaque[:32, :48] = False
    for image in (scene.image, scene.image.astype(np.uint16) * 257):
        yield from (of(method, image) for method in (Streamed, Paper))
        yield of(Clinical, image, None, opaque)
        yield from (of(method, image, scene.mask, opaque) for method in (ClinicalWithMask, Paper))


def _compile(device: Device, exercises: list[Exercise]) -> None:
    device.compile(record(*exercise).schedule for exercise in exercises)


def _outputs(device: Device, exercise: Exercise) -> dict[str, Array]:
    """Of a second frame, a little moved, if the method remembers the first."""
    task, inputs = exercise
    images, _, past = compute(device, task, inputs)
    if past:
        images, _, _ = compute(device, task, Inputs(np.roll(inputs.rgb, 2, axis=1), past=past))
    return images
