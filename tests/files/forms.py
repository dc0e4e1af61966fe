"""One picture in every form that a user might save it in."""

import zlib
from functools import cache, partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from pydicom import uid

from tests.files import samples
from tests.files.samples import deepen, image_file, png_chunk, tiff_file, tissue

RGB = tissue()
HEIC = Path(__file__).parent / "heic"

# With fixed UIDs, so that seeded mutations fall on the same bytes in every run.
dicom_file = partial(
    samples.dicom_file,
    SOPInstanceUID="2.25.3",
    SeriesInstanceUID="2.25.2",
    StudyInstanceUID="2.25.1",
)


def interlaced_png(pixels):
    passes = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)
    rows = [row for y, x, dy, dx in (*passes, (1, 0, 2, 1)) for row in pixels[y::dy, x::dx]]
    plain = image_file(pixels)
    return b"".join(
        [
            plain[:8],
            png_chunk(b"IHDR", plain[16:28] + b"\1"),
            png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))),
            png_chunk(b"IEND", b""),
        ]
    )


def planar_dicom(pixels, **options):
    return dicom_file(
        pixels, PlanarConfiguration=1, PixelData=np.moveaxis(pixels, 2, 0).tobytes(), **options
    )


def without_file_meta(data):
    return data[144 + int.from_bytes(data[140:144], "little") :]


def opaque(pixels):
    return np.dstack([pixels, np.full_like(pixels[..., 0], np.iinfo(pixels.dtype).max)])


LOSSLESS = {
    "png": lambda: image_file(RGB),
    "png-interlaced": lambda: interlaced_png(RGB),
    "png-alpha": lambda: image_file(RGB, mode="RGBA"),
    "bmp": lambda: image_file(RGB, "BMP"),
    "webp": lambda: image_file(RGB, "WEBP", lossless=True),
    "avif": lambda: imagecodecs.avif_encode(RGB, 100, speed=10),
    "jp2": lambda: image_file(RGB, "JPEG2000"),
    "j2k": lambda: image_file(RGB, "JPEG2000", no_jp2=True),
    "htj2k": lambda: imagecodecs.htj2k_encode(RGB, reversible=True),
    "jpeg-ls": lambda: imagecodecs.jpegls_encode(RGB),
    "tiff": lambda: tiff_file(RGB),
    "tiff-lzw": lambda: image_file(RGB, "TIFF", compression="tiff_lzw"),
    "tiff-packbits": lambda: image_file(RGB, "TIFF", compression="packbits"),
    "tiff-tiled": lambda: tiff_file(RGB, tile=(32, 32), compression="zlib", predictor=True),
    "tiff-planar": lambda: tiff_file(np.moveaxis(RGB, 2, 0), planarconfig="separate"),
    "tiff-opencv-alpha": lambda: cv2.imencode(".tif", opaque(RGB[..., ::-1]))[1],
    "tiff-cmyk": lambda: image_file(RGB, "TIFF", mode="CMYK"),
    "dicom": lambda: dicom_file(RGB),
    "dicom-planar": lambda: planar_dicom(RGB),
    "dicom-no-preamble": lambda: dicom_file(RGB)[132:],
    "dicom-no-meta": lambda: without_file_meta(dicom_file(RGB, syntax=uid.ImplicitVRLittleEndian)),
    "dicom-no-planar-configuration": lambda: dicom_file(RGB, PlanarConfiguration=None),
    **{
        f"dicom-{syntax.keyword}": lambda syntax=syntax: dicom_file(RGB, syntax=syntax)
        for syntax in (
            uid.ImplicitVRLittleEndian,
            uid.ExplicitVRBigEndian,
            uid.DeflatedExplicitVRLittleEndian,
            uid.RLELossless,
            uid.JPEGLosslessSV1,
            uid.JPEGLSLossless,
            uid.JPEG2000Lossless,
            uid.HTJ2KLossless,
        )
    },
}

# Each with the depth of its values.
DEEP = {
    "png-10": (10, lambda: imagecodecs.png_encode(deepen(RGB, 10))),
    "png-16": (16, lambda: imagecodecs.png_encode(deepen(RGB, 16))),
    "png-12-alpha": (12, lambda: imagecodecs.png_encode(opaque(deepen(RGB, 12)))),
    "tiff-12": (12, lambda: tiff_file(deepen(RGB, 12))),
    "tiff-16-big-endian": (16, lambda: tiff_file(deepen(RGB, 16), byteorder=">")),
    "tiff-16-planar": (
        16,
        lambda: tiff_file(np.moveaxis(deepen(RGB, 16), 2, 0), planarconfig="separate"),
    ),
    "tiff-float": (16, lambda: tiff_file(RGB.astype(np.float32) / 255)),
    "tiff-float-255": (16, lambda: tiff_file(RGB.astype(np.float64))),
    "tiff-int32": (12, lambda: tiff_file(deepen(RGB, 12).astype(np.int32))),
    "tiff-uint32": (16, lambda: tiff_file(RGB * np.uint32(0x01010101))),
    "jp2-12": (12, lambda: imagecodecs.jpeg2k_encode(deepen(RGB, 12), bitspersample=12)),
    **{
        f"dicom-12-{syntax.keyword}": (
            12,
            lambda syntax=syntax: dicom_file(deepen(RGB, 12), syntax=syntax, BitsStored=12),
        )
        for syntax in (
            uid.ExplicitVRLittleEndian,
            uid.ExplicitVRBigEndian,
            uid.RLELossless,
            uid.JPEGLosslessSV1,
            uid.JPEGLSLossless,
            uid.JPEG2000Lossless,
        )
    },
}

LOSSY = {
    "jpeg": lambda: image_file(RGB, "JPEG", quality=95),
    "jpeg-progressive": lambda: image_file(RGB, "JPEG", quality=95, progressive=True),
    "jpeg-cmyk": lambda: image_file(RGB, "JPEG", quality=95, mode="CMYK"),
    "jpeg-rgb": lambda: image_file(RGB, "JPEG", quality=95, keep_rgb=True),
    "jpeg-12": lambda: imagecodecs.jpeg8_encode(deepen(RGB, 12), 95, bitspersample=12),
    "mpo": lambda: image_file([RGB, tissue(seed=1)], "MPO", quality=95),
    "png-palette": lambda: image_file(RGB, "PNG", palette=True),
    "tiff-palette": lambda: image_file(RGB, "TIFF", palette=True),
    "gif": lambda: image_file(RGB, "GIF"),
    "webp-lossy": lambda: image_file(RGB, "WEBP", quality=95),
    "avif-lossy": lambda: image_file(RGB, "AVIF", quality=95, speed=10),
    "avif-10": lambda: imagecodecs.avif_encode(deepen(RGB, 10), 95, speed=10, bitspersample=10),
    "tiff-jpeg": lambda: tiff_file(RGB, compression="jpeg", compressionargs={"level": 95}),
    "tiff-jpeg-rgb": lambda: image_file(RGB, "TIFF", compression="jpeg", quality=95),
    "tiff-jpeg-cmyk": lambda: image_file(RGB, "TIFF", mode="CMYK", compression="jpeg", quality=95),
    "tiff-ycbcr": lambda: image_file(RGB, "TIFF", mode="YCbCr"),
    "tiff-lab": lambda: image_file(RGB, "TIFF", mode="LAB"),
    "dicom-jpeg": lambda: dicom_file(RGB, syntax=uid.JPEGBaseline8Bit),
    "dicom-ybr": lambda: dicom_file(RGB, ybr=True),
    "dicom-ybr-rle": lambda: dicom_file(RGB, ybr=True, syntax=uid.RLELossless),
    "dicom-ybr-jpeg-lossless": lambda: dicom_file(RGB, ybr=True, syntax=uid.JPEGLosslessSV1),
}

FRAMES = [tissue(seed=seed) for seed in range(3)]
SEVERAL_FRAMES = {
    "tiff-pages": lambda: tiff_file(*FRAMES),
    "apng": lambda: image_file(FRAMES),
    "webp-animated": lambda: image_file(FRAMES, "WEBP", lossless=True),
    "avif-sequence": lambda: imagecodecs.avif_encode(np.stack(FRAMES), 100, speed=10),
    "dicom-frames": lambda: dicom_file(FRAMES),
    "dicom-frames-rle": lambda: dicom_file(FRAMES, syntax=uid.RLELossless),
    "dicom-frames-jpeg-ls": lambda: dicom_file(FRAMES, syntax=uid.JPEGLSLossless),
}

ALL = {
    **LOSSLESS,
    **{name: build for name, (_, build) in DEEP.items()},
    **LOSSY,
    **SEVERAL_FRAMES,
    "gif-animated": lambda: image_file(FRAMES, "GIF"),
    "heic": (HEIC / "turned.heic").read_bytes,
    "heic-deep": (HEIC / "deep_pair.heic").read_bytes,
}


@cache
def form(name):
    return bytes(ALL[name]())


def mutated(data, chance):
    """Change a few bytes, mostly in the headers at either end."""
    changed = bytearray(data)
    for _ in range(chance.choice([1, 2, 4])):
        reach = min(chance.choice([64, 300, 1200, len(data)]), len(data))
        position = chance.randrange(reach) * chance.choice([1, 1, 1, -1])
        changed[position] = chance.choice([0, 1, 127, 255, chance.randrange(256)])
    return bytes(changed)
