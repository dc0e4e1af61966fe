"""JPEG."""

from deglare.app.files import codestreams
from deglare.app.files.colour import from_cmyk
from deglare.app.files.errors import UnsupportedFileError
from deglare.app.files.picture import Picture, header_of, picture_of, stated_bits
from deglare.app.files.readers.exif import exif_orientation


class JpegReader:
    """Reads only the main picture of an MPO file: the others are previews or a second view."""

    def __init__(self, data: bytes) -> None:
        self._jpeg = codestreams.Jpeg(data)
        layout = self._jpeg.layout
        if layout.channels not in (1, 3, 4):
            raise UnsupportedFileError("The JPEG file is not grey, colour or CMYK.")
        exif = self._jpeg.payloads(codestreams.EXIF, b"Exif\0\0")
        self._orientation = exif_orientation(exif[0] if exif else None)
        self.header = header_of(
            "JPEG", (layout.width, layout.height), bits=layout.bits, orientation=self._orientation
        )

    def read(self, index: int) -> Picture:
        stored = self._jpeg.decode()
        # Each piece starts with its own number and the count of pieces.
        pieces = sorted(self._jpeg.payloads(codestreams.ICC, b"ICC_PROFILE\0"))
        icc_profile = b"".join(piece[2:] for piece in pieces)
        if self._jpeg.layout.channels == 4:
            stored = from_cmyk(~stored, icc_profile=icc_profile)  # JPEG's inks are inverted.
        return picture_of(
            stored,
            bits=stated_bits(self._jpeg.layout.bits),
            icc_profile=icc_profile,
            orientation=self._orientation,
            lossy=self._jpeg.process not in (codestreams.LOSSLESS, codestreams.JPEG_LS),
        )
