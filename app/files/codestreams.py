"""Compressed JPEG, JPEG-LS and JPEG 2000 data, bare or inside another file.

Each states its own size, which is what a decoder allocates, whatever the file round it says.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

JFIF, EXIF, ICC, ADOBE = 0xE0, 0xE1, 0xE2, 0xEE
BASELINE, EXTENDED, PROGRESSIVE, LOSSLESS, JPEG_LS = 0xC0, 0xC1, 0xC2, 0xC3, 0xF7
_FRAME_MARKERS = {BASELINE, EXTENDED, PROGRESSIVE, LOSSLESS, JPEG_LS, 0xC9, 0xCA}
_START_OF_SCAN = 0xDA
_MARKER_WITH_LENGTH = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_END_OF_IMAGE = re.compile(rb"\xff\xd9")
_MAX_SEGMENTS = 10_000
# Encoders write about ten scans. Each one, however short, costs a pass over the picture.
_MAX_SCANS = 200


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    channels: int
    bits: int

    @property
    def shape(self) -> tuple[int, ...]:
        plane = self.height, self.width
        return plane if self.channels == 1 else (*plane, self.channels)


def decode_into(
    decoder: Callable[..., Any], data: bytes, layout: Layout, **options: Any
) -> NDArray[Any]:
    """Run an imagecodecs decoder, which then refuses data of any size but the one expected."""
    out = np.empty(layout.shape, np.uint8 if layout.bits <= 8 else np.uint16)
    try:
        decoder(data, out=out, **options)
    except Exception:
        # libpng and libjpeg leave by longjmp, which strands a reference to the array for good.
        out.resize(0, refcheck=False)
        raise
    return out


class Jpeg:
    """The header of a JPEG or JPEG-LS stream, up to its first scan."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._segments = list(islice(self._walk(), _MAX_SEGMENTS))
        self.process, start, _ = next(s for s in self._segments if s[0] in _FRAME_MARKERS)
        bits, height, width, channels = struct.unpack_from(">BHHB", data, start)
        self.layout = Layout(width, height, channels, bits)
        self.component_names = data[start + 6 : start + 6 + 3 * channels : 3]

    def payloads(self, marker: int, prefix: bytes) -> list[bytes]:
        """Return what follows `prefix` in each application segment of this kind."""
        return [
            self._data[start + len(prefix) : end]
            for found, start, end in self._segments
            if found == marker and self._data.startswith(prefix, start)
        ]

    def decode(self, *, space: str | None = None) -> NDArray[Any]:
        """Return grey, RGB or CMYK. `space` overrides libjpeg's guess at what is stored."""
        marker, _, scan = self._segments[-1]
        # libjpeg would paint the missing part of a truncated stream grey, and say nothing.
        end = _END_OF_IMAGE.search(self._data, scan)
        if marker != _START_OF_SCAN or end is None:
            raise EOFError
        if self.process == JPEG_LS:
            return imagecodecs.jpegls_decode(self._data)
        sequential = self.process in (BASELINE, EXTENDED)
        if not sequential and self._data.count(b"\xff\xda", scan, end.start()) > _MAX_SCANS:
            raise ValueError("too many scans")
        wanted = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}[self.layout.channels]
        if self.process == LOSSLESS:
            space = wanted  # libjpeg converts no colours without loss.
        return decode_into(
            imagecodecs.jpeg8_decode,
            self._data,
            self.layout,
            colorspace=space,
            outcolorspace=wanted,
        )

    def _walk(self) -> Iterator[tuple[int, int, int]]:
        """Yield each segment's marker, and the start and end of its payload."""
        position = 2
        while found := _MARKER_WITH_LENGTH.search(self._data, position):
            (length,) = struct.unpack_from(">H", self._data, found.end())
            position = found.end() + length
            yield found[0][1], found.end() + 2, position
            if found[0][1] == _START_OF_SCAN:
                return


def jpeg2000_boxes(data: bytes) -> dict[bytes, memoryview]:
    """Return a JP2 file's boxes by type. A bare codestream is a lone `jp2c`."""
    if data.startswith(b"\xff\x4f"):
        return {b"jp2c": memoryview(data)}
    boxes: dict[bytes, memoryview] = {}
    position = 0
    for _ in range(_MAX_SEGMENTS):
        length, kind = struct.unpack_from(">I4s", data, position)
        start = position + 8
        if length == 1:
            (length,) = struct.unpack_from(">Q", data, start)
            start += 8
        end = position + length if length else len(data)
        boxes.setdefault(kind, memoryview(data)[start:end])
        if kind == b"jp2c":
            break
        position = start if kind == b"jp2h" else end
    return boxes


def jpeg2000_layout(codestream: memoryview) -> Layout:
    right, bottom, left, top, channels, depth = struct.unpack_from(">8x4I16xHB", codestream)
    return Layout(right - left, bottom - top, channels, (depth & 0x7F) + 1)
