import numpy as np
import pytest

from deglare.pipelines.options import InputError
from deglare.pipelines.phantom import GAMMA, MASK_RISE, phantom


def linear(levels):
    return (levels / 255) ** GAMMA


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (37, 53), (2, 40_000)])
def test_any_size_gives_rgb_images_and_a_mask(size):
    image, diffuse, mask = phantom(*size)
    assert image.shape == diffuse.shape == (*size, 3)
    assert image.dtype == diffuse.dtype == np.uint8
    assert (mask.shape, mask.dtype) == (size, bool)


def test_the_seed_decides_the_scene():
    assert np.array_equal(phantom(seed=1).image, phantom(seed=1).image)
    assert np.abs(phantom(seed=1).image.astype(int) - phantom(seed=2).image).mean() > 10


def test_a_larger_frame_shows_the_same_scene():
    small, large = phantom(144, 192), phantom(3 * 144, 5 * 192)
    same_centres = np.s_[1::3, 2::5]
    assert np.abs(large.image[same_centres].astype(int) - small.image).mean() < 1
    assert (large.mask[same_centres] != small.mask).sum() < 0.05 * small.mask.sum()


def test_glare_only_adds_light_and_the_mask_marks_it():
    image, diffuse, mask = phantom()
    rise = (image.astype(int) - diffuse).max(axis=2)
    assert (image >= diffuse).all()
    assert np.array_equal(mask, rise >= MASK_RISE)
    assert (image[mask] == 255).all(axis=1).mean() > 0.2  # clipped glints
    assert (rise[~mask] > 4).sum() > 0.3 * mask.sum()  # dim sheen


def test_glare_scales_the_highlights_and_leaves_the_tissue():
    none, usual, heavy = (
        [phantom(144, 192, seed=seed, glare=glare) for seed in range(8)] for glare in (0, 1, 4)
    )
    for dry, wet in zip(none, heavy, strict=True):
        assert not dry.mask.any()
        assert np.array_equal(dry.image, wet.diffuse)
    assert 0.007 < np.mean([frame.mask for frame in usual]) < 0.014
    assert np.mean([frame.mask for frame in heavy]) > 0.03


def test_specular_light_has_the_colour_of_the_lamp():
    light = np.array([1, 0.8, 0.5])
    image, diffuse, mask = phantom(light=light, glare=4)
    unclipped = mask & (image < 255).all(axis=2)
    added = (linear(image) - linear(diffuse))[unclipped].sum(axis=0)
    assert added / added[0] == pytest.approx(light, abs=0.01)


def test_the_border_is_black_and_optional():
    framed, full = phantom(), phantom(border=False)
    outside = ~framed.image.any(axis=2)
    assert outside[[0, -1]].all()
    assert outside[:, [0, -1]].all()
    assert not framed.mask[outside].any()
    assert full.image.any(axis=2).all()
    assert np.array_equal(framed.image[~outside], full.image[~outside])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"height": 0}, "1x1"),
        ({"glare": -1}, "glare"),
        ({"glare": np.nan}, "glare"),
        ({"light": (1, 1)}, "light"),
        ({"light": (1, -1, 1)}, "light"),
    ],
)
def test_impossible_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        phantom(**options)
