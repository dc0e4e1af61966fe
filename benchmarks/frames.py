"""The frames that are timed: phantoms, and any real ones that the command names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from deglare.pipelines.phantom import phantom

Image: TypeAlias = NDArray[np.uint8]

SIZES = {"384x288": (288, 384), "1080p": (1080, 1920), "4K": (2160, 3840), "13 MP": (3096, 4128)}
GLARE = {"little": 0.5, "heavy": 4}
SEED = 11
"""No constant was chosen on this scene."""


@cache
def scene(size: str, glare: str) -> Image:
    return phantom(*SIZES[size], seed=SEED, glare=GLARE[glare]).image


@dataclass(frozen=True)
class Frames:
    folders: list[Path]
    every: int
    files: list[Path]

    def sets(self) -> Iterator[tuple[str, list[Image]]]:
        if self.folders:
            for size in ("384x288", "1080p"):
                yield self.typical(size)
        for path in self.files:
            yield path.stem, [_read(path)]
        for size in SIZES:
            for glare in GLARE:
                yield f"Phantom, {size}, {glare} glare", [scene(size, glare)]

    def typical(self, size: str) -> tuple[str, list[Image]]:
        """The real frames at this size, or else both phantoms."""
        if not self.folders:
            return f"Phantoms, {size}", [scene(size, glare) for glare in GLARE]
        paths = [
            path for folder in self.folders for path in sorted(folder.iterdir())[:: self.every]
        ]
        width_first = SIZES[size][::-1]
        images = [cv2.resize(_read(p), width_first, interpolation=cv2.INTER_CUBIC) for p in paths]
        return f"{len(images)} real frames, {size}", images


def _read(path: Path) -> Image:
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if image is None:
        raise SystemExit(f"OpenCV cannot read {path}. Name folders that hold only images.")
    return image
