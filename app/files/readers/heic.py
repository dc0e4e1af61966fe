"""HEIC, as phones save it."""

import numpy as np
import pi_heif

from deglare.app.files.colour import spread, unpremultiply
from deglare.app.files.picture import Picture, header_of_frames, picture_of


class HeicReader:
    """libheif turns each picture upright, so the EXIF orientation must not be applied again."""

    def __init__(self, data: bytes) -> None:
        self._images = list(pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False))
        self.header = header_of_frames(
            "HEIC",
            [image.size for image in self._images],
            bits=max(image.info["bit_depth"] for image in self._images),
        )

    def read(self, index: int) -> Picture:
        image = self._images[index]
        stored = spread(np.array(image), bits=image.info["bit_depth"])
        if image.premultiplied_alpha:
            stored = unpremultiply(stored)
        return picture_of(
            stored,
            bits=8 * stored.itemsize,
            icc_profile=image.info.get("icc_profile"),
            lossy=True,
        )
