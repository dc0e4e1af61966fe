"""Reads the image files that hospitals have, and writes PNG, JPEG and DICOM, all in memory."""

from deglare.app.files.errors import DamagedFileError, TooLargeError, UnsupportedFileError
from deglare.app.files.formats import FORMATS
from deglare.app.files.image_file import MAX_PIXELS, ImageFile, check_size, probe
from deglare.app.files.picture import Header, Picture

__all__ = [
    "FORMATS",
    "MAX_PIXELS",
    "DamagedFileError",
    "Header",
    "ImageFile",
    "Picture",
    "TooLargeError",
    "UnsupportedFileError",
    "check_size",
    "probe",
]
