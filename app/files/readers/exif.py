"""The one EXIF tag that matters here."""

from contextlib import suppress

from PIL import ExifTags, Image


def exif_orientation(exif: bytes | None) -> int:
    """Return 1 to 8. As in viewers, missing or corrupt EXIF leaves a picture as it is stored."""
    if exif:
        with suppress(Exception):
            tags = Image.Exif()
            tags.load(exif)
            return valid_orientation(tags.get(ExifTags.Base.Orientation))
    return 1


def valid_orientation(value: object) -> int:
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else 1
