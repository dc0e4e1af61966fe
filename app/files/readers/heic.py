"""HEIC, as phones save it."""

import _pi_heif
import numpy as np
from pi_heif.heif import BaseImage

from deglare.app.files.colour import spread, unpremultiply
from deglare.app.files.picture import Picture, header_of_frames, picture_of

# In the order of `load_file`'s arguments, which cannot be named.
_DECODING = {
    "threads": 4,
    "reduce_to_8_bits": False,
    "bgr": False,
    "remove_stride": True,
    "shift_to_16_bits": False,
    "preferred_decoder": "",
    "disable_security_limits": False,
}


class HeicReader:
    """libheif turns each picture upright, so the EXIF orientation must not be applied again."""

    def __init__(self, data: bytes) -> None:
        # `open_heif` also reads all metadata, and crashes the process if a name is not UTF-8.
        self._images = _pi_heif.load_file(data, *_DECODING.values())
        self.header = header_of_frames(
            "HEIC",
            [image.size_mode[0] for image in self._images],
            bits=max(image.bit_depth for image in self._images),
        )

    def read(self, index: int) -> Picture:
        handle = self._images[index]
        image = BaseImage(handle)
        stored = spread(np.array(image), bits=handle.bit_depth)
        if image.mode.startswith(("RGBa", "La")):
            stored = unpremultiply(stored)
        profile = handle.color_profile or {}
        return picture_of(
            stored, bits=8 * stored.itemsize, icc_profile=profile.get("data"), lossy=True
        )
