"""Chooses a device, and lets a GPU serve only once it has matched the CPU."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from deglare.gpu.cpu import Cpu
from deglare.gpu.device import Device
from deglare.gpu.errors import DeviceUnavailableError
from deglare.pipelines.options import OUTPUTS, PRESETS, DeviceName, InputError
from deglare.pipelines.phantom import phantom
from deglare.pipelines.process import Result, process

LEVELS_APART = 2
"""Devices round differently; further apart than this many 8-bit levels, two values disagree."""
MOST_DISAGREEMENT = 0.002
"""The share of an output's values that may disagree: rounding can tip a pixel over a threshold."""

_REMEDY = (
    "A GPU needs an NVIDIA driver and the cuda12 or cuda13 extra, whichever `nvidia-smi` names: "
    "run `pip install '.[cuda13]'` in a clone."
)


class Choice(NamedTuple):
    device: Device
    reason: str


@cache
def choose_device(name: DeviceName) -> Choice:
    """`auto` falls back to the CPU; `cuda` raises `DeviceUnavailableError` instead."""
    if name == "cpu":
        return Choice(Cpu(), "The CPU was asked for.")
    if name not in ("auto", "cuda"):
        raise InputError(f"Unknown device {name!r}. Choose from auto, cuda, cpu.")
    if name == "auto":
        try:
            return choose_device("cuda")
        except DeviceUnavailableError as error:
            return Choice(choose_device("cpu").device, str(error))
    try:
        gpu = open_gpu()
    except Exception as error:  # a missing package, library or driver each raises its own kind
        raise DeviceUnavailableError(f"No usable GPU ({_cause(error)}). {_REMEDY}") from error
    try:
        fault = self_check(gpu)
    except Exception as error:
        raise DeviceUnavailableError(f"The GPU failed its self-check: {_cause(error)}.") from error
    if fault:
        raise DeviceUnavailableError(f"The GPU failed its self-check: {fault}.")
    return Choice(gpu, "The GPU matched the CPU on a phantom.")


def open_gpu() -> Device:
    from deglare.gpu.cuda import Cuda  # CuPy is optional

    return Cuda()


def self_check(device: Device) -> str | None:
    """How `device` differs from the CPU on a phantom, if it does."""
    cpu = choose_device("cpu").device
    for found, expected in zip(_exercise(device), _exercise(cpu), strict=True):
        for name in OUTPUTS:
            a, b = (getattr(result, name).astype(np.int32) for result in (found, expected))
            is_mask = a.ndim == 2
            slack = 0 if is_mask else LEVELS_APART << (8 if found.stats["bits"] == 16 else 0)
            share = np.mean(np.abs(a - b) > slack)
            if share > MOST_DISAGREEMENT:
                return f"{share:.1%} of the {found.preset} preset's {name} differs from the CPU's"
    return None


def warm_up(device: Device) -> None:
    """Load or compile every variant of every kernel, so that no request has to."""
    for _ in _exercise(device):
        pass


def _exercise(device: Device) -> Iterator[Result]:
    scene = phantom(96, 128, glare=4)
    opaque = np.ones_like(scene.mask)
    opaque[:32, :48] = False
    for image in (scene.image, scene.image.astype(np.uint16) * 257):
        for preset in PRESETS:
            run = partial(process, image, preset=preset, outputs=OUTPUTS, device=device)
            yield run()
            yield run(mask=scene.mask, opaque=opaque)
    strip = np.tile(scene.image[32:64], (1, 9, 1))  # wide enough to be shrunk
    yield process(strip, outputs=OUTPUTS, device=device)


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0].rstrip('.')}"
