"""What can be wrong with a file. No message quotes anything that the file holds."""

from deglare.gpu.errors import DeglareError
from deglare.pipelines.options import InputError


class UnsupportedFileError(DeglareError):
    """The file is not an image that deglare reads."""


class TooLargeError(DeglareError):
    """The file holds more pixels or frames than the limit allows."""


class DamagedFileError(InputError):
    """The file is empty, truncated or corrupt."""
