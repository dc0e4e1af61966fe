"""AVIF."""

import struct

import imagecodecs
from PIL.AvifImagePlugin import AvifImageFile

from deglare.app.files.colour import spread
from deglare.app.files.errors import TooLargeError, UnsupportedFileError
from deglare.app.files.picture import Picture
from deglare.app.files.readers.pillow import PillowReader

_HIGH_BIT_DEPTH, _TWELVE_BIT = 0x40, 0x20
# libavif calls a larger file corrupt.
_MOST_PIXELS = 16_384**2


class AvifReader(PillowReader):
    """Pillow reads the metadata, but would cut deep samples to 8 bits."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        width, height = struct.unpack_from(">II", data, data.index(b"ispe") + 8)
        if width * height > _MOST_PIXELS:
            raise TooLargeError(
                f"The AVIF file holds over {_MOST_PIXELS:,} pixels. Send a smaller image."
            )
        flags = data[data.index(b"av1C") + 6]
        self._bits = 12 if flags & _TWELVE_BIT else 10 if flags & _HIGH_BIT_DEPTH else 8
        super().__init__("AVIF", AvifImageFile, data, bits=self._bits, lossy=True)
        if self._bits > 8 and self.header.frames > 1:
            # imagecodecs overruns its buffer when asked for one frame of several.
            raise UnsupportedFileError(
                "The file is an AVIF sequence of more than 8 bits. Send its frames one by one."
            )

    def read(self, index: int) -> Picture:
        if self._bits == 8:
            return super().read(index)
        stored = imagecodecs.avif_decode(self._data)
        if stored.itemsize == 1:
            raise ValueError("the samples are not as deep as the header says")
        return self._picture(spread(stored, bits=self._bits), bits=16)
