"""Decodes one frame of Pixel Data, in any supported transfer syntax."""

import math
import struct
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from deglare.app.files import codestreams
from deglare.app.files.codestreams import Jpeg, Layout

JPEG_PROGRESSIVE = uid.UID("1.2.840.10008.1.2.4.55")  # Retired, but old archives hold it.
TRANSFER_SYNTAXES = {
    JPEG_PROGRESSIVE,
    *uid.UncompressedTransferSyntaxes,
    *uid.RLETransferSyntaxes,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}
# The transfer syntaxes that may lose detail, and the standard's term for each method.
LOSSY_METHODS = {
    uid.JPEGBaseline8Bit: "ISO_10918_1",
    uid.JPEGExtended12Bit: "ISO_10918_1",
    JPEG_PROGRESSIVE: "ISO_10918_1",
    uid.JPEGLSNearLossless: "ISO_14495_1",
    uid.JPEG2000: "ISO_15444_1",
    uid.JPEG2000MC: "ISO_15444_1",
    uid.HTJ2K: "ISO_15444_15",
}

Decoded = tuple[NDArray[Any], str]
"""Samples, and their photometric interpretation, which a decoder may have changed."""


def decode_native(dataset: Dataset, index: int) -> Decoded:
    frame_bytes = math.prod(_layout(dataset).shape) * dataset.BitsAllocated // 8
    excess = len(dataset.PixelData) - frame_bytes * int(dataset.get("NumberOfFrames") or 1)
    if excess >= max(frame_bytes, 2):  # One byte may be padding.
        raise ValueError("there are more frames than Number of Frames says")
    decoder = get_decoder(dataset.file_meta.TransferSyntaxUID)
    options = as_pixel_options(
        dataset, planar_configuration=dataset.get("PlanarConfiguration") or 0
    )
    stored, _ = decoder.as_array(dataset, index=index, raw=True, **options)
    native = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    return native, dataset.PhotometricInterpretation


def decode_compressed(dataset: Dataset, frame: bytes) -> Decoded:
    syntax = dataset.file_meta.TransferSyntaxUID
    expected = _layout(dataset)
    photometric = dataset.PhotometricInterpretation
    if syntax in uid.RLETransferSyntaxes:
        return _decode_rle(frame, expected), photometric
    if syntax in uid.JPEG2000TransferSyntaxes:
        return _decode_jpeg2000(frame, expected, photometric)
    return _decode_jpeg(frame, expected, photometric)


def _layout(dataset: Dataset) -> Layout:
    return Layout(dataset.Columns, dataset.Rows, dataset.SamplesPerPixel, dataset.BitsAllocated)


def _decode_rle(frame: bytes, layout: Layout) -> NDArray[Any]:
    """Each segment is one byte of one channel in PackBits, most significant byte first."""
    count, *starts = struct.unpack_from("<16I", frame)
    width = layout.bits // 8
    if count != layout.channels * width:
        raise ValueError("wrong number of segments")
    size = layout.width * layout.height
    interleaved = np.empty((size, count), np.uint8)
    bounds = zip(starts[:count], [*starts[1:count], len(frame)], strict=True)
    for segment, (start, end) in enumerate(bounds):
        # Some writers pad a segment's pixels to an even length.
        plane = imagecodecs.packbits_decode(frame[start:end], out=size + 128)
        interleaved[:, segment] = np.frombuffer(plane, np.uint8, size)
    return interleaved.view(f">u{width}").astype(f"u{width}", copy=False).reshape(layout.shape)


def _decode_jpeg(frame: bytes, expected: Layout, photometric: str) -> Decoded:
    jpeg = Jpeg(frame)
    _check_size(jpeg.layout, expected)
    if expected.channels == 1 or jpeg.process in (codestreams.LOSSLESS, codestreams.JPEG_LS):
        stored = jpeg.decode()
        planar = stored.shape != expected.shape
        return np.moveaxis(stored, 0, 2) if planar else stored, photometric
    # The stream knows better than the attribute, where it names its colour space.
    named = (
        jpeg.payloads(codestreams.JFIF, b"JFIF")
        or jpeg.payloads(codestreams.ADOBE, b"Adobe")
        or jpeg.component_names == b"RGB"
    )
    return jpeg.decode(space=None if named else "RGB" if photometric == "RGB" else "YCbCr"), "RGB"


def _decode_jpeg2000(frame: bytes, expected: Layout, photometric: str) -> Decoded:
    codestream = codestreams.jpeg2000_boxes(frame)[b"jp2c"]
    _check_size(codestreams.jpeg2000_layout(codestream), expected)
    stored = imagecodecs.jpeg2k_decode(bytes(codestream))
    # The decoder undoes the stream's own colour transform.
    return stored, "RGB" if photometric in ("YBR_RCT", "YBR_ICT") else photometric


def _check_size(found: Layout, expected: Layout) -> None:
    if found.shape != expected.shape:
        raise ValueError("the compressed frame is not of the size that the attributes give")
