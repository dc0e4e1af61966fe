"""The clinical preset leaves alone what is not glare. Every scene also holds glare, which goes."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from deglare import process
from deglare.pipelines.options import OUTPUTS
from tests.pipelines.scenes import (
    changed,
    distance,
    expose,
    grown,
    painted,
    sharpened,
    tissue,
    wet,
    with_light,
)

CLEAN = tissue()
GLINT = 250, 340, 3, 3


def assert_spared(rgb, keep, *, most=0.0):
    glossy = with_light(rgb, GLINT)
    result = process(glossy)
    assert result.mask[GLINT[:2]]
    for name in ("filled", "diffuse"):
        assert changed(glossy, getattr(result, name))[keep].mean() <= most, name
    return result


def drawn(rgb, draw):
    image = Image.fromarray(rgb)
    draw(ImageDraw.Draw(image))
    return np.array(image), changed(rgb, np.array(image))


@pytest.mark.parametrize("seed", range(4))
def test_a_frame_without_glare_has_no_glare_component_and_is_unchanged(seed):
    result = process(tissue(seed=seed))
    assert result.stats["glare_components"] == 0
    assert not result.mask.any()
    assert np.array_equal(result.filled, tissue(seed=seed))
    assert np.array_equal(result.diffuse, tissue(seed=seed))


@pytest.mark.parametrize("seed", range(4))
def test_folds_without_glare_are_not_taken_for_it(seed):
    matte = wet(seed=seed, glare=0).image
    assert changed(matte, process(matte).diffuse).mean() < 0.001


@pytest.mark.parametrize("radius", [7, 14, 40])
@pytest.mark.parametrize("opacity", [0.5, 0.8])
def test_an_acetowhite_lesion_stays(radius, opacity):
    lesion = distance(CLEAN, 130, 170, stretch=1.4) < radius
    assert_spared(painted(CLEAN, lesion, (202, 190, 192), opacity=opacity, blur=1.5), lesion)


@pytest.mark.parametrize("radius", [3, 5, 8])
def test_a_small_creamy_plaque_stays(radius):
    plaque = distance(CLEAN, 130, 170, stretch=1.3) < radius
    assert_spared(painted(CLEAN, plaque, (218, 202, 168), opacity=0.7, blur=1.5), plaque)


def test_a_vessel_among_sharp_glints_stays_in_a_large_frame():
    clean = np.array(Image.fromarray(CLEAN).resize((1920, 1080)))
    vessel = np.zeros(clean.shape[:2], bool)
    vessel[539:542, 760:1160] = True
    glints = [(540 + 11 * (-1) ** k, 800 + 17 * k, 2.5, 5) for k in range(20)]
    glossy = sharpened(with_light(painted(clean, vessel, (110, 30, 35), blur=0.7), *glints))
    filled = process(glossy).filled
    assert filled[520:560, 780:1140].min(axis=2).max() < 150
    assert changed(glossy, filled)[vessel].mean() < 0.05


def test_a_glint_on_a_lesion_goes_without_the_lesion():
    lesion = distance(CLEAN, 130, 170) < 22
    pale = painted(CLEAN, lesion, (202, 190, 192), opacity=0.7, blur=1.5)
    away = lesion & (distance(CLEAN, 130, 175) > 9)
    assert assert_spared(with_light(pale, (130, 175, 2.5, 3)), away, most=0.02).mask[130, 175]


def test_the_border_and_its_caption_stay_bit_identical_and_feed_no_fill():
    framed = CLEAN.copy()
    framed[:, :90] = np.random.default_rng(0).integers(12, 20, (288, 90, 1))
    framed, _ = drawn(framed, lambda pen: pen.text((4, 20), "ID 0042-17\n14/03/2020", "white"))
    glossy = with_light(framed, (150, 95, 3, 3))
    glossy[:, :90] = framed[:, :90]
    result = process(glossy)
    assert result.mask[150, 95]
    for image in (result.filled, result.diffuse):
        assert np.array_equal(image[:, :90], framed[:, :90])
        assert np.abs(image[145:156, 92:100].astype(int) - CLEAN[145:156, 92:100]).mean() < 5


def test_the_bright_line_that_sharpening_draws_along_the_border_stays():
    view = distance(CLEAN, 144, 230) < 170
    framed = sharpened(painted(CLEAN, ~view, 4, blur=0.7), amount=1)
    assert_spared(framed, grown(~view, 4), most=0.002)


@pytest.mark.parametrize("size", [9, 14, 20])
@pytest.mark.parametrize("colour", [(255, 255, 255), (205, 205, 205), (240, 240, 130)])
def test_text_over_tissue_stays(size, colour):
    font = ImageFont.load_default(size)
    assert_spared(*drawn(CLEAN, lambda pen: pen.text((20, 30), "14/03/2020\nCVP:12", colour, font)))


@pytest.mark.parametrize("colour", [(255, 255, 0), (0, 255, 255), (0, 255, 0)])
def test_an_arrow_that_points_at_a_glint_stays(colour):
    assert_spared(*drawn(CLEAN, lambda pen: pen.line([(280, 200), (334, 246)], colour, 3)))


@pytest.mark.parametrize("level", [190, 255])
def test_an_instrument_keeps_its_narrow_jaws(level):
    def forceps(pen):
        pen.line([(0, 60), (150, 120)], (level,) * 3, 34)
        pen.line([(146, 112), (215, 120)], (level,) * 3, 7)
        pen.line([(142, 126), (200, 165)], (level,) * 3, 7)

    rgb, steel = drawn(CLEAN, forceps)
    assert_spared(sharpened(painted(rgb, steel, level), amount=0.7), steel, most=0.01)


@pytest.mark.parametrize("width", [2, 4])
def test_a_dull_thread_or_wire_stays(width):
    assert_spared(*drawn(CLEAN, lambda pen: pen.line([(150, 120), (180, 145)], (205,) * 3, width)))


def test_gauze_keeps_its_weave():
    y, x = np.indices(CLEAN.shape[:2])
    pad = distance(CLEAN, 120, 150, stretch=1.3) < 50
    threads = pad & (((x + y // 3) % 6 < 3) | ((y - x // 3) % 6 < 3))
    gauze = painted(painted(CLEAN, pad, (150, 110, 100)), threads, (215, 205, 195), blur=0.6)
    assert_spared(gauze, pad, most=0.03)


def test_lobules_of_fat_stay():
    centres = np.random.default_rng(0).uniform((60, 80), (190, 260), (40, 2))
    fat = sum(distance(CLEAN, y, x) < 7 for y, x in centres) > 0
    assert_spared(painted(CLEAN, fat, (215, 180, 125), blur=1.2), fat, most=0.01)


@pytest.mark.parametrize("radius", [45, 70])
def test_a_wall_that_burns_out_stays_and_is_not_counted_as_glare(radius):
    nearness = 1 + 12 * np.exp(-((distance(CLEAN, 130, 130) / radius) ** 2))
    burnt = expose((CLEAN / 255) ** 2.2 * nearness[..., None])
    result = assert_spared(burnt, nearness > 2)
    assert result.stats["unrepaired_fraction"] < 0.0001


@pytest.mark.parametrize("seed", range(3))
def test_outside_repaired_both_images_equal_the_input(seed):
    image = wet(seed=seed, glare=3).image
    result = process(image, outputs=OUTPUTS)
    assert (result.mask & ~result.repaired).mean() <= result.stats["unrepaired_fraction"]
    assert result.repaired.mean() == pytest.approx(result.stats["repaired_fraction"])
    assert result.repaired.mean() < 0.3
    assert np.array_equal(result.filled[~result.repaired], image[~result.repaired])
    assert np.array_equal(result.diffuse[~result.repaired], image[~result.repaired])
