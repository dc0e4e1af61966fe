import zlib
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pytest
from isal import isal_zlib
from numpy.testing import assert_array_equal
from PIL import Image

from deglare import InputError
from deglare.app.files import Picture
from deglare.app.files.writers.jpeg import write_jpeg
from deglare.app.files.writers.png import write_png
from deglare.pipelines.phantom import phantom
from tests.files.samples import deepen, pixels_of, tissue


def chunks_of(png):
    position = 8
    while position < len(png):
        end = position + 8 + int.from_bytes(png[position : position + 4])
        assert zlib.crc32(png[position + 4 : end]).to_bytes(4) == png[end : end + 4]
        yield png[position + 4 : position + 8], png[position + 8 : end]
        position = end + 4


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (7, 1), (1301, 1250), (2, 800_000)], ids=str)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_is_exact(dtype, channels, size):
    stored = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (*size, channels), dtype)
    has_alpha = channels % 2 == 0
    picture = Picture(
        samples=stored[..., : channels - has_alpha], alpha=stored[..., -1] if has_alpha else None
    )
    png = write_png(picture)
    # zlib checks the checksum that was pieced together from the bands'.
    stream = zlib.decompress(b"".join(data for kind, data in chunks_of(png) if kind == b"IDAT"))
    assert len(stream) == stored.nbytes + len(stored)
    assert np.array_equal(np.atleast_3d(pixels_of(png)), stored)


def test_png_is_at_most_15_percent_larger_than_opencvs():
    image = phantom(1080, 1920).image
    assert len(write_png(Picture(samples=image))) <= 1.15 * len(cv2.imencode(".png", image)[1])


@pytest.mark.parametrize("write", [write_png, write_jpeg])
@pytest.mark.parametrize("padding", [0, 200_000])
def test_profile_is_written(write, padding):
    profile = imagecodecs.cms_profile("adobergb") + bytes(padding)
    image = Image.open(BytesIO(write(Picture(samples=tissue(), icc_profile=profile))))
    assert image.info["icc_profile"] == profile
    assert np.abs(np.asarray(image).astype(int) - tissue()).mean() < 1.5


def test_jpeg_scales_deep_samples():
    deep = write_jpeg(Picture(samples=deepen(tissue(), 10), bits=10))
    assert deep == write_jpeg(Picture(samples=tissue()))


def test_jpeg_of_grey_is_grey():
    grey = pixels_of(write_jpeg(Picture(samples=tissue()[..., :1])))
    assert np.abs(grey.astype(int) - tissue()[..., 0]).mean() < 1.5


def test_jpeg_keeps_transparent_pixels_hidden():
    alpha = np.full(tissue().shape[:2], 255, np.uint8)
    alpha[:, :32] = 0
    pixels = pixels_of(write_jpeg(Picture(samples=tissue(), alpha=alpha)))
    assert_array_equal(pixels[:, :32], 0)
    assert np.abs(pixels.astype(int) - tissue())[:, 32:].mean() < 1.5


def test_jpeg_names_its_size_limit():
    with pytest.raises(InputError, match="Ask for PNG"):
        write_jpeg(Picture(samples=np.zeros((1, 70_000, 1), np.uint8)))


def test_a_pngs_bytes_do_not_depend_on_where_the_compressor_lies_in_memory(monkeypatch):
    kept, make = [], isal_zlib.compressobj

    def at_a_new_address(*arguments, **options):
        kept.append(make(*arguments, **options))
        return kept[-1]

    monkeypatch.setattr(isal_zlib, "compressobj", at_a_new_address)
    picture = Picture(samples=phantom(64, 80, glare=2).mask[..., None] * np.uint8(255))
    assert len({write_png(picture) for _ in range(4000)}) == 1
