"""DICOM."""

from functools import cached_property

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import apply_color_lut

from deglare.app.files import colour
from deglare.app.files.dicom.parsing import parse
from deglare.app.files.dicom.pixel_data import (
    LOSSY_METHODS,
    TRANSFER_SYNTAXES,
    decode_compressed,
    decode_native,
)
from deglare.app.files.dicom.visible_light import check_visible_light
from deglare.app.files.errors import UnsupportedFileError
from deglare.app.files.picture import Picture, Samples, header_of, picture_of, stated_bits

_SAMPLES_PER_PIXEL = {
    "MONOCHROME1": 1,
    "MONOCHROME2": 1,
    "PALETTE COLOR": 1,
    "RGB": 3,
    "YBR_FULL": 3,
    "YBR_FULL_422": 3,
    "YBR_ICT": 3,
    "YBR_RCT": 3,
}


class DicomReader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._attributes = attributes = parse(data)
        check_visible_light(attributes)
        _check_encoding(attributes)
        palette = attributes.PhotometricInterpretation == "PALETTE COLOR"
        self.header = header_of(
            "DICOM",
            (attributes.Columns, attributes.Rows),
            frames=int(attributes.get("NumberOfFrames") or 1),
            bits=16 if palette else attributes.BitsAllocated,
        )

    def read(self, index: int) -> Picture:
        dataset = self._dataset
        syntax = dataset.file_meta.TransferSyntaxUID
        if syntax.is_compressed:
            stored, photometric = decode_compressed(dataset, self._frames[index])
        else:
            stored, photometric = decode_native(dataset, index)

        depth = min(dataset.BitsStored, 8 * stored.itemsize)
        if depth < 8 * stored.itemsize:
            stored = stored & ((1 << depth) - 1)  # The spare bits may hold an overlay.
        bits = stated_bits(depth)
        if stored.itemsize > 2:
            stored, bits = colour.to_unsigned(stored)
            depth = 16
        if photometric == "PALETTE COLOR":
            stored, bits = self._palette[stored], 8 * self._palette.itemsize
        elif photometric == "MONOCHROME1":
            stored, bits = stored ^ ((1 << depth) - 1), depth
        elif photometric.startswith("YBR"):
            stored, bits = colour.from_ycbcr(stored, bits=depth), depth
        return picture_of(
            stored, bits=bits, icc_profile=dataset.get("ICCProfile"), lossy=syntax in LOSSY_METHODS
        )

    @cached_property
    def _dataset(self) -> Dataset:
        pixel_size = self._attributes.SamplesPerPixel * self._attributes.BitsAllocated // 8
        return parse(self._data, pixel_bytes=self.header.pixels * pixel_size)

    @cached_property
    def _frames(self) -> list[bytes]:
        count = self.header.frames
        frames = list(generate_frames(self._dataset.PixelData, number_of_frames=count))
        if len(frames) != count:
            raise EOFError
        return frames

    @cached_property
    def _palette(self) -> Samples:
        indices = np.arange(1 << min(self._attributes.BitsStored, 16))
        table = apply_color_lut(indices, self._attributes)[:, :3]
        big_endian = not self._attributes.file_meta.TransferSyntaxUID.is_little_endian
        if big_endian and "RedPaletteColorLookupTableData" in self._attributes:
            table = table.byteswap()  # pydicom swaps only segmented tables.
        return colour.narrow_palette(table)


def _check_encoding(attributes: Dataset) -> None:
    syntax = attributes.file_meta.TransferSyntaxUID
    if syntax in uid.MPEGTransferSyntaxes:
        raise UnsupportedFileError(
            "The DICOM file is a video. Extract its frames, or send the study's still images."
        )
    if syntax not in TRANSFER_SYNTAXES:
        name = syntax.name if syntax.keyword else "unknown"
        raise UnsupportedFileError(
            f"The DICOM file's transfer syntax is not supported: it is {name}. "
            "Have it sent as Explicit VR Little Endian."
        )
    if (
        _SAMPLES_PER_PIXEL.get(attributes.PhotometricInterpretation) != attributes.SamplesPerPixel
        or attributes.BitsAllocated not in (8, 16, 32)
        or attributes.PixelRepresentation != 0
    ):
        raise UnsupportedFileError(
            "The DICOM file's pixels are not unsigned grey, palette, RGB or full-range YBR "
            "in 8, 16 or 32 bits. Convert it to RGB."
        )
