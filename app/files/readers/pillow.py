"""Formats that Pillow reads without loss, and the header parsing that other readers share."""

from contextlib import suppress
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from deglare.app.files.picture import Picture, header_of, picture_of


class PillowReader:
    """Opens a file with one of Pillow's plugins.

    `Image.open` is passed over because it applies a pixel limit of its own, and reports no size.
    """

    def __init__(
        self, name: str, plugin: type[ImageFile.ImageFile], data: bytes, *, bits: int = 8
    ) -> None:
        self.data = data
        self.image = plugin(BytesIO(data))
        self.icc_profile: bytes | None = self.image.info.get("icc_profile")
        self.orientation = _orientation(self.image)
        self.lossy = False
        self.header = header_of(
            name,
            self.image.size,
            frames=getattr(self.image, "n_frames", 1),
            bits=bits,
            orientation=self.orientation,
        )

    def read(self, index: int) -> Picture:
        self.image.seek(index)
        mode = "L" if self.image.mode in ("1", "L", "LA") else "RGB"
        if self.image.has_transparency_data:
            mode += "A"
        return self.picture(np.array(self.image.convert(mode)))

    def picture(self, stored: np.ndarray, *, bits: int | None = None) -> Picture:
        return picture_of(
            stored,
            bits=bits,
            icc_profile=self.icc_profile,
            orientation=self.orientation,
            lossy=self.lossy,
        )


def _orientation(image: Image.Image) -> int:
    # Viewers show a picture whose EXIF is corrupt as it is stored.
    with suppress(Exception):
        # The PNG plugin's own getexif would decode the pixels.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        if orientation in range(1, 9):
            return int(orientation)
    return 1
