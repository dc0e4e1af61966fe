"""Inputs that between them reach every kernel, its edges and its degenerate paths."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH
from deglare.pipelines.options import OUTPUTS
from deglare.pipelines.phantom import phantom

SCENE = phantom(150, 203, seed=2, glare=3)
SMALL = (41, 53)


def _flat(level):
    return np.full((*SMALL, 3), level, np.uint8)


def _deep(image, bits):
    """With noise in the new bits, which a plain shift would leave empty."""
    noise = np.random.default_rng(0).integers(0, 1 << (bits - 8), image.shape, np.uint16)
    return image.astype(np.uint16) << (bits - 8) | noise


def _glints_at_the_edges(height, width):
    image = phantom(height, width, seed=1, glare=3, border=False).image
    image[0, 0] = image[-1, -1] = image[0, width // 2] = image[height // 2, -1] = 255
    return image


def _captioned():
    """Text of the least and the greatest height, up against every edge."""
    image = Image.fromarray(phantom(150, 203, seed=3, border=False).image)
    pen = ImageDraw.Draw(image)
    pen.text((0, 2), "14/03/2020 09:26:53 ID 0042-17 Scope 12\nCVP:12", "white")
    pen.text((60, 115), "X06 01:37", "white", ImageFont.load_default(30))
    return np.array(image)


def _rim(height, width):
    """The outermost pixels, whose neighbours lie outside the frame."""
    rim = np.ones((height, width), bool)
    rim[1:-1, 1:-1] = rim[height // 2, width // 2] = False
    return rim


def _wide_hole():
    hole = np.zeros_like(SCENE.mask)
    hole[20:110, 60:190] = True
    return hole


_TISSUE = phantom(*SMALL, glare=4, border=False).image
_EDGE_SIZES = [
    (1, 1),
    (1, 2 * TILE_WIDTH + 1),
    (2 * TILE_HEIGHT + 1, 1),
    (2, 3),
    *((TILE_HEIGHT + step, TILE_WIDTH + step) for step in (-1, 0, 1)),
    *((8 * TILE_HEIGHT + step, 4 * TILE_WIDTH - step) for step in (-1, 0, 1)),
    (5, 700),
]

CASES = {
    "uint8": {"rgb": SCENE.image},
    "uint16": {"rgb": _deep(SCENE.image, 16)},
    "12 bits": {"rgb": _deep(SCENE.image, 12)},
    "stated bits": {"rgb": _deep(_TISSUE, 10), "bits": 11},
    "larger than the working copies": {"rgb": phantom(450, 610, seed=4).image},
    "wide cells": {"rgb": np.tile(SCENE.image[50:99], (1, 11, 1))},
    "warm lamp": {"rgb": phantom(96, 128, seed=5, glare=3, light=(1, 0.8, 0.5)).image},
    "captions": {"rgb": _captioned()},
    "grey": {"rgb": _TISSUE[..., [1, 1, 1]]},
    "strided": {"rgb": SCENE.image[::-2, ::2]},
    "options": {"rgb": SCENE.image, "sensitivity": 0.9, "strength": 0.5},
    "whole-number options": {"rgb": _TISSUE, "sensitivity": 0, "strength": 1},
    "transparent": {"rgb": SCENE.image, "opaque": ~_wide_hole()},
    "all transparent": {"rgb": _TISSUE, "opaque": np.zeros(SMALL, bool)},
    "given mask": {"rgb": SCENE.image, "mask": SCENE.mask},
    "given mask, uint16": {"rgb": _deep(SCENE.image, 16), "mask": SCENE.mask},
    "wide hole": {"rgb": SCENE.image, "mask": _wide_hole()},
    "all masked": {"rgb": _TISSUE, "mask": np.indices(SMALL).any(axis=0)},
    "nothing masked": {"rgb": _TISSUE, "mask": np.zeros(SMALL, bool)},
    "no glare": {"rgb": SCENE.diffuse},
    "black": {"rgb": _flat(0)},
    "white": {"rgb": _flat(255)},
    "noise": {"rgb": np.random.default_rng(0).integers(0, 256, (*SMALL, 3), np.uint8)},
    **{f"{h}x{w}": {"rgb": _glints_at_the_edges(h, w)} for h, w in _EDGE_SIZES},
    **{
        f"{h}x{w}, rim masked": {"rgb": _glints_at_the_edges(h, w), "mask": _rim(h, w)}
        for h, w in _EDGE_SIZES[::3]
    },
}
for _arguments in CASES.values():
    _arguments["outputs"] = OUTPUTS
