"""JPEG."""

import imagecodecs
from PIL.JpegImagePlugin import JpegImageFile

from deglare.app.files.picture import Picture
from deglare.app.files.readers.pillow import PillowReader

END_OF_IMAGE = b"\xff\xd9"


class JpegReader(PillowReader):
    """Reads the main picture of an MPO file too: the others are previews and depth maps."""

    def __init__(self, data: bytes) -> None:
        super().__init__("JPEG", JpegImageFile, data)
        self.lossy = True

    def read(self, index: int) -> Picture:
        # imagecodecs is quicker, but paints the missing part of a truncated file grey.
        assert self.image.fp is not None
        if self.image.mode == "CMYK" or self.data.rfind(END_OF_IMAGE) < self.image.fp.tell():
            return super().read(index)
        return self.picture(imagecodecs.jpeg8_decode(self.data))
