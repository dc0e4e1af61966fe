"""PNG."""

import imagecodecs
from PIL.PngImagePlugin import PngImageFile

from deglare.app.files.picture import Picture
from deglare.app.files.readers.pillow import PillowReader


class PngReader(PillowReader):
    def __init__(self, data: bytes) -> None:
        super().__init__("PNG", PngImageFile, data, bits=data[24])

    def read(self, index: int) -> Picture:
        if self.header.frames > 1:
            return super().read(index)
        return self.picture(imagecodecs.png_decode(self.data))
