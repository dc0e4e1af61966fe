"""What every reader gives: a header at once, and pictures on demand."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from deglare.app.files.errors import UnsupportedFileError

Samples = NDArray[np.uint8 | np.uint16]


@dataclass(frozen=True, kw_only=True)
class Header:
    """What a file says of itself before any pixel is decoded."""

    format: str
    """Such as "JPEG" or "DICOM"."""
    width: int
    """Of the first frame, upright. Only TIFF and HEIC frames can differ in size."""
    height: int
    frames: int
    depth: int
    """Bits that a decoded sample takes in memory: 8 or 16."""
    pixels: int
    """Of all frames together."""


@dataclass(frozen=True, kw_only=True)
class Picture:
    """One upright frame."""

    samples: Samples
    """H x W x 3 for colour, H x W x 1 for grey."""
    alpha: Samples | None = None
    """H x W, over the whole range of the samples' type, not premultiplied."""
    bits: int | None = None
    """Significant bits of 16-bit samples, where the file states them."""
    icc_profile: bytes | None = None
    orientation: int = 1
    """The EXIF orientation that has been applied."""
    lossy: bool = False

    @property
    def is_grey(self) -> bool:
        return bool(self.samples.shape[2] == 1)


class Reader(Protocol):
    """An open file. Opening parses its header and no more. One thread uses it at a time."""

    header: Header

    def read(self, index: int) -> Picture: ...


def header_of(
    name: str, size: tuple[int, int], *, frames: int = 1, bits: int = 8, orientation: int = 1
) -> Header:
    """Describe a file whose frames are all stored at `size`, which is (width, height)."""
    width, height = size[::-1] if orientation > 4 else size
    return Header(
        format=name,
        width=width,
        height=height,
        frames=frames,
        depth=8 if bits <= 8 else 16,
        pixels=width * height * frames,
    )


def picture_of(
    stored: NDArray[Any],
    *,
    bits: int | None = None,
    icc_profile: bytes | None = None,
    orientation: int = 1,
    lossy: bool = False,
) -> Picture:
    """Make a picture of a decoder's grey or RGB array, whose last channel may be alpha."""
    channels = upright(np.atleast_3d(stored), orientation)
    if channels.dtype not in (np.uint8, np.uint16) or channels.shape[2] > 4:
        raise UnsupportedFileError(
            "The image's samples are not grey or RGB in up to 16 unsigned bits. "
            "Export it as an 8- or 16-bit RGB image."
        )
    colours = 3 if channels.shape[2] >= 3 else 1
    has_alpha = channels.shape[2] > colours
    return Picture(
        samples=np.ascontiguousarray(channels[..., :colours]),
        alpha=np.ascontiguousarray(channels[..., colours]) if has_alpha else None,
        bits=bits,
        icc_profile=icc_profile,
        orientation=orientation,
        lossy=lossy,
    )


def upright(stored: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Return a view of `stored`, turned and mirrored as an EXIF orientation asks."""
    view = stored.swapaxes(0, 1) if orientation > 4 else stored
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return view[::rows, ::columns]
