"""JPEG 2000, high-throughput included, as a JP2 file or a bare codestream."""

import imagecodecs

from deglare.app.files.codestreams import jpeg2000_boxes, jpeg2000_layout
from deglare.app.files.colour import from_cmyk
from deglare.app.files.errors import UnsupportedFileError
from deglare.app.files.picture import Picture, header_of, picture_of, stated_bits

_ICC_METHODS = b"\2", b"\3"
_CMYK = b"\0\0\0\x0c"


class Jpeg2000Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._boxes = jpeg2000_boxes(data)
        self._layout = layout = jpeg2000_layout(self._boxes[b"jp2c"])
        if layout.channels > 4 or layout.bits > 16:
            raise UnsupportedFileError(
                "The JPEG 2000 file has more than four channels or 16 bits. Export it as RGB."
            )
        self.header = header_of("JPEG 2000", (layout.width, layout.height), bits=layout.bits)

    def read(self, index: int) -> Picture:
        colour = bytes(self._boxes.get(b"colr", b""))
        icc_profile = colour[3:] if colour.startswith(_ICC_METHODS) else None
        inked = colour[3:] == _CMYK or (icc_profile or b"")[16:20] == b"CMYK"
        indexed = b"pclr" in self._boxes
        # Given the whole file, the decoder would apply the profile, and so change the samples.
        bare = (icc_profile or inked) and not indexed
        stored = imagecodecs.jpeg2k_decode(bytes(self._boxes[b"jp2c"]) if bare else self._data)
        if inked:
            stored = from_cmyk(stored, icc_profile=icc_profile)
        if indexed:
            return picture_of(stored)
        return picture_of(stored, bits=stated_bits(self._layout.bits), icc_profile=icc_profile)
