"""JPEG."""

import imagecodecs

from deglare.app.files.picture import Picture

QUALITY = 95


def write_jpeg(picture: Picture) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(picture.samples, QUALITY, subsampling="444"))
