"""Draws the README's picture: `python -m benchmarks.picture`."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.results import ROOT
from deglare import process
from deglare.pipelines.phantom import phantom


def main() -> None:
    image = phantom(540, 720, seed=5, glare=1.5).image
    picture = Image.fromarray(np.hstack([image, process(image).filled]))
    for left, title in ((0, "Before"), (image.shape[1], "After")):
        ImageDraw.Draw(picture).text((left + 14, 12), title, "white", ImageFont.load_default(24))
    picture.save(ROOT / "docs/before-after.jpg", quality=90, subsampling=0)


if __name__ == "__main__":
    main()
