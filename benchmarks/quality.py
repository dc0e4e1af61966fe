"""The papers' own checks, on phantoms: PSNR, coefficient of variation, and gradients."""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.frames import Frames, Image
from benchmarks.recipe import recipe
from benchmarks.results import Row, Tables
from deglare import process
from deglare.gpu.device import Device
from deglare.pipelines.options import PRESETS
from deglare.pipelines.phantom import Phantom, phantom

SEEDS = range(20, 30)
LEAST_AREA = 20
BOX_MARGIN = 5


def measure(device: Device, _: Frames) -> Tables:
    figures: dict[str, list[tuple[float, ...]]] = {}
    for seed in SEEDS:
        scene = phantom(576, 768, seed=seed)
        for name, image in _images(scene, device):
            figures.setdefault(name, []).append(_figures(scene, image))
    titles = "PSNR, dB", "PSNR on glare, dB", "CoV × input's", "Gradient × input's"
    rows: list[Row] = [
        {"Image": name} | dict(zip(titles, np.mean(values, axis=0).tolist(), strict=True))
        for name, values in figures.items()
    ]
    return {"phantoms": rows}


def _images(scene: Phantom, device: Device) -> Iterator[tuple[str, Image]]:
    yield "Input", scene.image
    yield "Threshold + Telea", recipe(scene.image)
    for preset in PRESETS:
        result = process(scene.image, preset=preset, device=device)
        yield f"{preset} `filled`", result.filled
        yield f"{preset} `diffuse`", result.diffuse


def _figures(scene: Phantom, image: Image) -> tuple[float, ...]:
    glare = scene.mask
    return (
        cv2.PSNR(image, scene.diffuse),
        cv2.PSNR(image[glare], scene.diffuse[glare]),
        _variation(image, scene) / _variation(scene.image, scene),
        _gradient(image)[glare].mean() / _gradient(scene.image)[glare].mean(),
    )


def _variation(image: Image, scene: Phantom) -> float:
    """The mean over boxes round each highlight."""
    boxes = cv2.connectedComponentsWithStats(scene.mask.astype(np.uint8))[2][1:]
    padded = np.pad(image.mean(axis=2), BOX_MARGIN, mode="edge")
    crops = [
        padded[y : y + height + 2 * BOX_MARGIN, x : x + width + 2 * BOX_MARGIN]
        for x, y, width, height, area in boxes
        if area >= LEAST_AREA
    ]
    return float(np.mean([crop.std() / max(crop.mean(), 1) for crop in crops]))


def _gradient(image: Image) -> np.ndarray:
    return np.hypot(*np.gradient(image.mean(axis=2)))
