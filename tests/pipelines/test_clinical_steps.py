"""The clinical steps that have a standard definition, against SciPy and scikit-image."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.restoration import inpaint_biharmonic

from deglare import process
from deglare.pipelines.clinical import Clinical, guide, highlights, scene
from deglare.pipelines.clinical.holes import DISTRUSTED, open_holes
from deglare.pipelines.clinical.nearby import largest_nearby
from deglare.pipelines.clinical.thumbnail import PEAK, Thumbnail, shrink
from deglare.pipelines.clinical.tissue import estimate_tissue
from deglare.pipelines.clinical.veil import estimate_veil
from deglare.pipelines.preset import step
from tests.pipelines.scenes import (
    CPU,
    distance,
    expose,
    frame_of,
    grown,
    psnr,
    steps_of,
    tissue,
    wet,
    with_light,
)


@pytest.mark.parametrize("cell", [1, 2, 3, 9])
def test_a_cell_holds_the_mean_colour_and_the_whitest_pixel(cell):
    rgb = np.random.default_rng(0).integers(0, 256, (40, 53, 3), np.uint8)
    found = shrink(frame_of(rgb), cell).levels
    for row, column in np.ndindex(found.shape[1:]):
        block = rgb[row * cell :, column * cell :][:cell, :cell]
        assert found[:3, row, column] == pytest.approx(block.mean(axis=(0, 1)), abs=1)
        assert found[PEAK, row, column] == block.min(axis=2).max()


def test_the_view_is_the_octagon():
    rgb = wet(glare=0).image
    assert np.array_equal(steps_of(rgb).view, rgb.any(axis=2))


def test_a_dark_lumen_that_meets_the_border_is_in_view():
    rgb = wet(glare=0).image
    rgb[:100, 150:230] = 9
    assert steps_of(rgb).view[20:100, 150:230].all()


@pytest.mark.parametrize("reach", [1, 5, 6])
def test_largest_nearby_is_a_maximum_filter(reach):
    planes = np.random.default_rng(0).normal(-3, 2, (2, 37, 50)).astype(np.float32)
    (found,) = largest_nearby(CPU, planes, 1, reach=reach)
    assert found == pytest.approx(ndimage.maximum_filter(planes[1], 2 * reach + 1), abs=1e-5)


@pytest.mark.parametrize("share", [0.1, 0.6, 0.8])
def test_a_highlight_is_a_connected_component_with_its_mean_odds(share):
    """Near 0.6 they sprawl most, and threads most often meet in one."""
    rng = np.random.default_rng(0)
    bright = rng.random((290, 310)) < share
    odds = rng.uniform(-2, 2, bright.shape).astype(np.float32)
    evidence = np.full((4, *bright.shape), guide.NEVER, np.float32)
    evidence[guide.GLARE] = 3
    parts = bright * np.uint8(highlights.CLIPPED)
    judged = highlights.judge_whole(CPU, odds, parts, evidence, bright)
    labels, count = ndimage.label(bright)
    means = np.array([guide.NEVER, *ndimage.mean(odds, labels, range(1, count + 1))])
    np.testing.assert_allclose(judged[highlights.VERDICT], means[labels], atol=0.02)


@pytest.mark.parametrize(
    ("shape", "guides_odds", "is_sure"),
    [((2, 12), -1, False), ((2, 12), 1, True), ((5, 5), -1, True)],
)
def test_whiteness_alone_makes_no_bar_sure(shape, guides_odds, is_sure):
    parts = np.pad(np.full(shape, highlights.CLIPPED, np.uint8), 4)
    evidence = np.full((4, *parts.shape), guide.NEVER, np.float32)
    evidence[guide.GLARE] = guides_odds
    odds = np.full(parts.shape, 2, np.float32)
    judged = highlights.judge_whole(CPU, odds, parts, evidence, parts > 0)
    assert (judged[highlights.VERDICT, 5, 5] > highlights.SURE) == is_sure


@pytest.mark.parametrize("part", [highlights.RIM, highlights.CORE])
@pytest.mark.parametrize(
    ("side", "odds", "witnessed", "is_sure"),
    [(4, 2, False, False), (4, 2, True, True), (4, 2.6, False, True), (2, 2, False, True)],
)
def test_a_spot_needs_a_witness_or_plain_odds(part, side, odds, witnessed, is_sure):
    parts = np.pad(np.full((side, side), part, np.uint8), 4)
    evidence, witnesses = np.zeros((4, *parts.shape), np.float32), np.zeros(parts.shape, bool)
    witnesses[4, 4] = witnessed
    odds = np.full(parts.shape, odds, np.float32)
    judged = highlights.judge_whole(CPU, odds, parts, evidence, witnesses)
    assert (judged[highlights.VERDICT, 5, 5] > highlights.SURE) == is_sure


@pytest.mark.parametrize(
    ("shade", "cells", "is_replaced"), [(0.7, 2, True), (1, 2, False), (0.7, 4, False)]
)
def test_a_rim_that_the_guide_doubts_is_replaced_if_it_is_dark_and_close(shade, cells, is_replaced):
    apart = distance(tissue(), 144, 192)
    clean = np.where((apart < 9)[..., None], shade, 1) * tissue()
    steps = steps_of(with_light(clean, (144, 192, 1.5, 6)))
    evidence = steps.evidence.copy()
    evidence[guide.HOLE] = np.where(apart < 9, -1.5, guide.NEVER)
    known = evidence, steps_of(tissue()).tissue, steps.odds
    holes = open_holes(steps.frame, steps.thumbnail, *known, steps.drawn)
    edge = np.flatnonzero(steps.mask[144]).max()
    assert (holes.roles[144, edge + cells] < DISTRUSTED) == is_replaced


@pytest.mark.parametrize("size", [(1, 1), (9, 200), (14, 15), (61, 90)])
def test_the_view_lies_between_the_solid_runs_of_a_row_or_a_column(size):
    lit = np.random.default_rng(0).random(size) < 0.88

    def between_runs(line):
        text, run = line.tobytes(), b"\1" * min(scene.SOLID_RUN, len(line))
        at = np.arange(len(line))
        return (run in text) & (text.find(run) <= at) & (at < text.rfind(run) + len(run))

    expected = np.apply_along_axis(between_runs, 0, lit) | np.apply_along_axis(between_runs, 1, lit)
    thumbnail = Thumbnail(CPU, 1, np.uint8(200) * np.stack([lit] * 4))
    np.testing.assert_equal(scene.find_view(thumbnail), expected)


def veil_over(image, *, radius=14, damage=guide.NEVER, thing=None):
    """With a guide that sees light round the middle of the frame, and these odds of damage."""
    steps, lit = steps_of(image), distance(image, 144, 192) < radius
    evidence = np.full((4, *lit.shape), guide.NEVER, np.float32)
    evidence[guide.LIT, lit], evidence[guide.HOLE, lit] = 2, damage
    if thing:
        evidence[guide.THING, *thing] = 2
    known = steps.thumbnail, steps.scene, evidence, estimate_tissue(steps.thumbnail, evidence)
    return estimate_veil(steps.frame, *known, bias=0)


def test_the_veil_spares_a_spot_that_was_too_doubtful_to_fill():
    image = with_light(tissue(), (144, 192, 4, 0.15))
    assert veil_over(image)[1, 144, 192] > 0.1
    assert not veil_over(image, damage=0.5).any()


def test_the_veil_spares_a_spot_that_is_brighter_than_sheen():
    spot = with_light(tissue() // 2, (144, 192, 4, 0.35))
    assert not veil_over(spot)[:, 140:149, 188:197].any()


@pytest.mark.parametrize("white", [255, 200])
def test_the_veil_paints_no_grey_on_what_is_burnt_out(white):
    image = np.minimum(with_light(np.full_like(tissue(), white - 25), (144, 192, 8, 0.25)), white)
    assert not veil_over(image)[:, image.min(axis=2) == white].any()


def test_the_veil_spares_a_pale_nodule_whose_red_clips():
    bright = np.full_like(tissue(), (232, 140, 130))
    nodule = with_light(bright, (144, 192, 8, 0.2), lamp=(3, 1, 0.8))
    assert not veil_over(nodule)[:, 140:149, 188:197].any()


def test_the_veil_draws_no_edge_where_a_thing_bars_it():
    even = np.full_like(tissue(), (190, 120, 100))
    image = with_light(even, (144, 192, 20, 0.2))
    free, barred = (veil_over(image, radius=40, thing=at)[1] for at in (None, (144, 200)))
    share = (barred / np.maximum(free, 1e-6))[134:155, 180:205]
    assert (share.min(), share.max()) == pytest.approx((0, 1))
    assert max(np.abs(np.diff(share, axis=axis)).max() for axis in (0, 1)) < 0.2


def test_the_veil_leaves_the_tissues_hue_under_a_tinted_sheen():
    clean, tint = (tissue() / 255) ** 2.2, np.array([1, 0.85, 1])
    sheen = 0.2 * np.exp(-((distance(clean, 144, 192) / 6) ** 2))[..., None] * tint
    _, green, blue = (clean + sheen)[144, 192] - veil_over(expose(clean + sheen))[:, 144, 192]
    assert green / blue == pytest.approx(clean[144, 192, 1] / clean[144, 192, 2], rel=0.06)


def test_no_stage_changes_what_an_earlier_one_returned():
    def arrays(value):
        if isinstance(value, np.ndarray):
            return [value]
        parts = value if isinstance(value, tuple) else getattr(value, "__dict__", {}).values()
        return [array for part in parts if part is not CPU for array in arrays(part)]

    steps, seen = steps_of(wet(glare=3).image), []
    for name in (name for name, stage in vars(Clinical).items() if isinstance(stage, step)):
        seen += [(name, array, array.copy()) for array in arrays(getattr(steps, name))]
    assert len(seen) > 15
    assert [name for name, array, copy in seen if not np.array_equal(array, copy)] == []


def test_the_fill_is_as_good_as_an_exact_biharmonic_one():
    clean = wet(glare=0, border=False).image
    holes = grown(wet(glare=3).mask, 1)
    exact = 255 * inpaint_biharmonic(clean, holes, channel_axis=-1)
    filled = process(np.where(holes[..., None], np.uint8([200, 110, 90]), clean), mask=holes).filled
    assert psnr(filled, clean, holes) > psnr(exact, clean, holes) - 0.3


@pytest.mark.parametrize("radius", [3, 20, 45])
def test_the_fill_continues_a_slope(radius):
    y, x = np.indices((301, 333))
    ramp = np.rint(np.dstack([90 + 0.4 * x, 60 + 0.3 * y, 180 - 0.2 * (x + y)])).astype(np.uint8)
    hole = distance(ramp, 150, 160) < radius
    filled = process(np.where(hole[..., None], np.uint8(255), ramp), mask=hole).filled
    assert np.abs(filled.astype(int) - ramp).max() <= 1 + radius / 10
