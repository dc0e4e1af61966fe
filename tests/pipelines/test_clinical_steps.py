"""The clinical steps that have a standard definition, against SciPy and scikit-image."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.restoration import inpaint_biharmonic

from deglare import process
from deglare.pipelines.clinical import Clinical, filters
from deglare.pipelines.clinical.patches import find_patches
from deglare.pipelines.clinical.thumbnail import MARGIN, PEAK, TYPICAL_VIEW, WHITENESS, shrink
from tests.pipelines.scenes import distance, frame_of, grown, psnr, tissue, wet

SIDE = round(TYPICAL_VIEW)  # so that a length in cells is what it says
VIEW = np.s_[..., MARGIN : MARGIN + SIDE, MARGIN : MARGIN + SIDE]


def steps_of(rgb):
    return Clinical(frame_of(rgb), given_mask=None, sensitivity=0.5, strength=1.0)


@pytest.fixture(scope="module")
def thumbnail():
    return steps_of(tissue(SIDE, SIDE)).thumbnail


@pytest.mark.parametrize("cell", [1, 2, 3, 9])
def test_a_cell_holds_the_mean_colour_and_the_whitest_pixel(cell):
    rgb = np.random.default_rng(0).integers(0, 256, (40, 53, 3), np.uint8)
    frame = frame_of(rgb)
    found = shrink(frame, frame.pixels, cell)
    for row, column in np.ndindex(found.shape[1:]):
        block = rgb[row * cell :, column * cell :][:cell, :cell]
        assert found[:3, row, column] == pytest.approx(block.mean(axis=(0, 1)), abs=1)
        assert found[PEAK, row, column] == block.min(axis=2).max()


def test_the_view_is_the_octagon():
    rgb = wet(glare=0).image
    levels = steps_of(rgb).thumbnail.levels[PEAK, MARGIN:, MARGIN:][:288, :384]
    assert np.array_equal(levels > 0, rgb.any(axis=2))


def test_blur_is_gaussian(thumbnail):
    plane = thumbnail.levels[WHITENESS]
    expected = ndimage.gaussian_filter(plane.astype(float), 4, truncate=2.5)
    found = filters.blur(thumbnail, plane, sigma=4.0)
    np.testing.assert_allclose(found[VIEW], expected[VIEW], rtol=1e-4)


def test_largest_nearby_is_a_maximum_filter(thumbnail):
    plane = thumbnail.levels[WHITENESS]
    found = filters.largest_nearby(thumbnail, plane, reach=6.0)
    assert np.array_equal(found[VIEW], ndimage.maximum_filter(plane, 13)[VIEW])


def test_the_median_is_of_nine_samples_along_then_across(thumbnail):
    line = np.arange(17) % 2 == 0
    expected = ndimage.median_filter(thumbnail.levels[:3], footprint=line[None, None, :])
    expected = ndimage.median_filter(expected, footprint=line[None, :, None])
    found = filters.median(thumbnail, thumbnail.levels, spacing=2.0)
    assert np.array_equal(found[VIEW][:, 8:-8, 8:-8], expected[VIEW][:, 8:-8, 8:-8])


@pytest.mark.parametrize("share", [0.1, 0.42, 0.7])
def test_patches_are_the_connected_components(thumbnail, share):
    """Near 0.42 they sprawl most, and threads most often meet in one."""
    wide = np.full((3, *thumbnail.tiles.shape), 255, np.uint8)
    white = np.zeros(wide.shape[1:], bool)
    white[VIEW] = np.random.default_rng(0).random((SIDE, SIDE)) < share
    wide[:, white] = 0
    labels, count = ndimage.label(white, np.ones((3, 3)))
    first_cells = ndimage.minimum(
        np.arange(white.size).reshape(white.shape), labels, range(count + 1)
    )
    parents = find_patches(thumbnail, wide).parents
    for _ in range(20):
        parents = parents[parents]
    assert np.array_equal(parents.reshape(white.shape), np.array(first_cells)[labels] * white)


def test_the_fill_is_as_good_as_an_exact_biharmonic_one():
    clean = wet(glare=0, border=False).image
    holes = grown(wet(glare=3).mask, 1)
    exact = 255 * inpaint_biharmonic(clean, holes, channel_axis=-1)
    filled = process(np.where(holes[..., None], np.uint8(255), clean), mask=holes).filled
    assert psnr(filled, clean, holes) > psnr(exact, clean, holes) - 0.3


@pytest.mark.parametrize("radius", [3, 20, 45])
def test_the_fill_continues_a_slope(radius):
    y, x = np.indices((301, 333))
    ramp = np.rint(np.dstack([90 + 0.4 * x, 60 + 0.3 * y, 180 - 0.2 * (x + y)])).astype(np.uint8)
    hole = distance(ramp, 150, 160) < radius
    filled = process(np.where(hole[..., None], np.uint8(255), ramp), mask=hole).filled
    assert np.abs(filled.astype(int) - ramp).max() <= 1 + radius / 10
