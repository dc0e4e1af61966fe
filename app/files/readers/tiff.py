"""TIFF."""

import math
from dataclasses import replace
from io import BytesIO
from itertools import islice

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from deglare.app.files import colour
from deglare.app.files.codestreams import Jpeg
from deglare.app.files.errors import UnsupportedFileError
from deglare.app.files.picture import (
    MAX_FRAMES,
    Picture,
    Samples,
    header_of_frames,
    picture_of,
    stated_bits,
    upright_size,
)
from deglare.app.files.readers.exif import valid_orientation

_COLOURS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
# Those whose output can be held to the size that the header gives.
_COMPRESSIONS = {
    COMPRESSION.NONE,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.CCITTFAX3,
    COMPRESSION.CCITTFAX4,
    COMPRESSION.CCITTRLE,
    COMPRESSION.DEFLATE,
    COMPRESSION.JPEG,
    COMPRESSION.LZMA,
    COMPRESSION.LZW,
    COMPRESSION.PACKBITS,
    COMPRESSION.ZSTD,
}
_LARGEST_SPARE_TILE = 2048 * 2048


class TiffReader:
    """Each page is a frame, except thumbnails."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        # Vendors' extensions would have tifffile parse their metadata and regroup the pages.
        file = TiffFile(BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False)
        pages = [page.aspage() for page in islice(file.pages, MAX_FRAMES + 1)]
        if len(pages) <= MAX_FRAMES:
            _check_last(file)
            pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
        if file.is_dng:
            raise UnsupportedFileError(
                "The file is a camera's raw image. Export it as TIFF or PNG."
            )
        for page in pages:
            _check_supported(page)
        self._pages = pages
        self.header = header_of_frames(
            "TIFF",
            [upright_size((p.imagewidth, p.imagelength), _orientation(p)) for p in pages],
            bits=max(16 if p.photometric == PHOTOMETRIC.PALETTE else _bits(p) for p in pages),
        )

    def read(self, index: int) -> Picture:
        page = self._pages[index]
        self._check_segments(page)
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        stored = np.dstack(list(planes)) if len(planes) > 1 else planes[0]
        bits = stated_bits(_bits(page))
        if stored.dtype == np.bool_:
            stored = stored.astype(np.uint8)
        elif stored.dtype not in (np.uint8, np.uint16):
            stored, bits = colour.to_unsigned(stored)

        count = _COLOURS[PHOTOMETRIC(page.photometric)]
        channels, bits = _grey_or_rgb(page, stored[..., :count], bits)
        if _has_alpha(page, count):
            channels = np.dstack((channels, stored[..., count].astype(channels.dtype)))
            if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
                channels = colour.unpremultiply(channels)
        picture = picture_of(
            channels,
            bits=bits,
            icc_profile=page.iccprofile,
            orientation=_orientation(page),
            lossy=page.compression == COMPRESSION.JPEG,
        )
        # Some cameras give their sensor's depth this way. Other programs put the peak here.
        white = np.max(page.tags.valueof("MaxSampleValue", 0))
        if picture.samples.dtype == np.uint16 and white in (255, 1023, 4095, 16383):
            fits = picture.samples.max() <= white
            return replace(picture, bits=int(white).bit_length()) if fits else picture
        return picture

    def _check_segments(self, page: TiffPage) -> None:
        """tifffile would fill a missing strip with black, and trust a JPEG strip's own size."""
        if len(page.dataoffsets) < math.prod(page.chunked):
            raise EOFError
        for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
            if not (start and length) or start + length > len(self._data):
                raise EOFError
            if page.compression == COMPRESSION.JPEG:
                layout = Jpeg(self._data[start : start + length]).layout
                if math.prod(layout.shape) > 4 * math.prod(page.chunks):
                    raise ValueError("a strip is larger than its place")


def _check_last(file: TiffFile) -> None:
    """tifffile ends the list of pages quietly where the file is cut off."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise EOFError


def _check_supported(page: TiffPage) -> None:
    count = _COLOURS.get(page.photometric)  # type: ignore[call-overload]
    if (
        count is None
        or page.imagedepth != 1
        or not count <= page.samplesperpixel <= max(count + 1, 4)
    ):
        raise UnsupportedFileError(
            "The TIFF file is not a grey, palette, RGB, YCbCr, Lab or CMYK picture. "
            "Export it as RGB."
        )
    subsampled = page.photometric == PHOTOMETRIC.YCBCR and page.is_subsampled
    if page.compression not in _COMPRESSIONS or (
        subsampled and page.compression != COMPRESSION.JPEG
    ):
        raise UnsupportedFileError(
            "The TIFF file's compression is not supported. Save it as RGB with LZW or Deflate."
        )
    tile = page.tilewidth * page.tilelength * page.tiledepth
    if tile > max(2 * page.imagewidth * page.imagelength, _LARGEST_SPARE_TILE):
        raise ValueError("a tile is far larger than the picture")


def _grey_or_rgb(page: TiffPage, stored: Samples, bits: int | None) -> tuple[Samples, int | None]:
    depth = bits or 8 * stored.itemsize
    match page.photometric:
        case PHOTOMETRIC.MINISWHITE:
            return stored ^ stored.dtype.type((1 << depth) - 1), depth
        case PHOTOMETRIC.PALETTE:
            table = colour.narrow_palette(np.asarray(page.colormap).T)
            return table[stored[..., 0]], 8 * table.itemsize
        case PHOTOMETRIC.SEPARATED:
            return colour.from_cmyk(stored, icc_profile=page.iccprofile), depth
        case PHOTOMETRIC.CIELAB:
            return colour.from_lab(stored), depth
        case PHOTOMETRIC.YCBCR if page.compression != COMPRESSION.JPEG or page.planarconfig != 1:
            return colour.from_ycbcr(stored, bits=depth), depth
    return stored, bits


def _has_alpha(page: TiffPage, colours: int) -> bool:
    # OpenCV writes alpha without saying what the extra sample is.
    return page.samplesperpixel > colours and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,)


def _bits(page: TiffPage) -> int:
    return int(np.max(page.bitspersample))


def _orientation(page: TiffPage) -> int:
    return valid_orientation(page.tags.valueof("Orientation"))
