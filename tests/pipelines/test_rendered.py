"""Rendered scenes of each kind of thing and glare, on seeds that training never draws.

Each test also switches off the stage that it is about, and checks that the scenes then fail.
"""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.ndimage import label, maximum_filter, minimum_filter

from benchmarks.ablation import switched_off
from deglare import process
from deglare.pipelines.clinical.holes import REPLACED
from deglare.pipelines.mixture import MASS, MEAN_V
from deglare.pipelines.options import OUTPUTS
from tests.pipelines.scenes import CPU, changed, dice, expose, grown, psnr, steps_of, with_light
from tests.pipelines.scenes import tissue as matte
from training.render import Shot, glare, graphics, shoot, things, tissue
from training.render.camera import Camera
from training.render.canvas import Canvas

SEEDS = range(12)
GUIDE = "The guide, for a threshold"
SPECK = 100
"""Pixels. A smaller white lesion often passes for a glint: see the known failures."""
PLAIN = {"smear": 0, "fringe": 0j, "comb": 0, "purple": 0, "latitude": 0, "haze": 0}


class Scene(NamedTuple):
    shot: Shot
    clean: np.ndarray
    """Without any specular light on the tissue."""


def scenes(*painters, palette=tissue.MUCOSA, level=0.5, overlays=(), **traits):
    def shot(seed, wet):
        c = Canvas(seed, 224)
        tissue.draw_tissue(c, palette, level=level, busy=0.3)
        for draw in painters:
            draw(c)
        camera = Camera(c)
        vars(camera).update(PLAIN | traits)
        c.glints *= wet
        c.sheen *= wet
        return shoot(c, camera, overlays)

    return [Scene(shot(seed, True), shot(seed, False).image) for seed in SEEDS]


def on_and_off(stage, measure, scenes):
    """A measure's values in each scene, with the stage and without."""

    def values():
        found = (measure(s, process(s.shot.image, outputs=OUTPUTS, device=CPU)) for s in scenes)
        return np.array([value for value in found if value is not None])

    with switched_off(stage):
        off = values()
    return values(), off


def share_erased(scene, result):
    """Of the brighter half of what must stay."""
    shot = scene.shot
    patches = label(shot.lesion)[0]
    is_speck = np.bincount(patches.ravel())[patches] < SPECK
    keep = (shot.thing | shot.lesion & ~is_speck) & ~grown(shot.hole, 2)
    if keep.sum() < 20:
        return None
    keep &= shot.image.min(axis=2) >= np.median(shot.image.min(axis=2)[keep])
    moved = np.maximum(*(abs(i - shot.image.astype(int)) for i in (result.filled, result.diffuse)))
    return (moved.max(axis=2) > 24)[keep].mean()


def decibels(output, where="hole"):
    def measure(scene, result):
        near = grown(getattr(scene.shot, where), 2)
        return psnr(getattr(result, output), scene.clean, near) if near.sum() > 50 else None

    return measure


THINGS = (
    *(things.draw_thread, things.draw_needle, things.draw_clips, things.draw_instrument),
    *(things.draw_swab, things.draw_gauze, things.draw_bag, things.draw_ring),
)


def assert_spared(draw, scenes):
    on, off = on_and_off(GUIDE, share_erased, scenes)
    assert np.count_nonzero(on > 0.3) <= AMBIGUOUS.get(draw, 0)
    assert on.mean() < off.mean() / 2
    assert np.median(on) < 0.01


AMBIGUOUS = {
    things.draw_clips: 2,
    things.draw_gauze: 2,
    graphics.draw_arrow: 1,
    tissue.draw_plaques: 2,
}
"""Of twelve scenes, in how many something is so small or burnt out that it is taken for glare."""


@pytest.mark.parametrize("draw", THINGS)
def test_a_thing_stays(draw):
    assert_spared(draw, scenes(glare.draw_specks, draw, draw, palette=tissue.ORGANS, level=0.35))


@pytest.mark.parametrize("draw", [graphics.draw_text, graphics.draw_panel, graphics.draw_arrow])
def test_what_is_drawn_over_the_picture_stays(draw):
    assert_spared(draw, scenes(glare.draw_specks, overlays=[draw] * 3))


@pytest.mark.parametrize("draw", [tissue.draw_plaques, tissue.draw_lesion])
def test_a_pale_lesion_stays(draw):
    bright = {"level": 0.8, "white": np.float32(255)}
    assert_spared(draw, scenes(draw, glare.draw_specks, palette=tissue.CERVIX, **bright))


def test_soft_white_spots_are_erased_less_for_having_no_witness():
    def share_changed(scene, result):
        spots = scene.shot.lesion & ~grown(scene.shot.hole, 2)
        return changed(scene.shot.image, result.filled)[spots].mean()

    bright = {"level": 0.8, "white": np.float32(255)}
    spotted = scenes(tissue.draw_dots, glare.draw_specks, palette=tissue.CERVIX, **bright)
    on, off = on_and_off("Witnesses", share_changed, spotted)
    assert on.mean() < 0.9 * off.mean()


def test_an_overexposed_wall_is_not_glare():
    on, off = on_and_off(GUIDE, lambda _, result: result.mask.mean(), scenes(tissue.overexpose))
    assert on.mean() < 0.005
    assert off.mean() > 0.02


GLARE = (
    *(glare.draw_film, glare.draw_specks, glare.draw_domes, glare.draw_streak, glare.draw_bead),
    *(glare.draw_glow, glare.draw_patch, glare.draw_pool, glare.draw_bubbles),
)


BARS = glare.draw_streak, glare.draw_bead


@pytest.mark.parametrize("draw", BARS)
def test_glare_that_may_be_left_for_looking_like_a_clip_is_still_masked(draw):
    def overlap(scene, result):
        return dice(result.mask, scene.shot.glare)

    on, off = on_and_off(GUIDE, overlap, scenes(draw, draw, white=np.float32(190)))
    assert off.mean() + 0.1 < on.mean() > 0.65


@pytest.mark.parametrize("draw", [draw for draw in GLARE if draw not in BARS])
def test_glare_goes(draw):
    on, off = on_and_off(GUIDE, decibels("filled"), scenes(draw, draw))
    assert off.mean() + 1.5 < on.mean() > 24


CAMERAS = {
    "dim": {"white": np.float32(190)},
    "sharpened": {"sharpening": 1.5},
    "outlined": {"latitude": 4, "outline": 2},
    "fringed": {"fringe": 2j},
    "purple": {"purple": 0.25},
    "interlaced": {"comb": 3},
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_glare_goes_as_each_camera_shows_it(camera):
    stage = GUIDE if camera in ("dim", "purple", "interlaced") else "Rims"
    on, off = on_and_off(stage, decibels("filled"), scenes(glare.draw_domes, **CAMERAS[camera]))
    assert off.mean() < on.mean() > 26


@pytest.mark.parametrize("traits", CAMERAS.values(), ids=CAMERAS)
def test_no_fill_holds_a_colour_that_the_tissue_around_it_lacks(traits):
    def share_foreign(scene, result):
        low, high = (f(scene.clean, (15, 15, 1)) for f in (minimum_filter, maximum_filter))
        foreign = (result.filled < low - 20.0) | (result.filled > high + 20.0)
        painted = changed(scene.shot.image, result.filled)
        return foreign.any(axis=2)[painted].mean() if painted.any() else None

    on, off = on_and_off(GUIDE, share_foreign, scenes(glare.draw_domes, **traits))
    assert on.mean() < min(off.mean() / 2, 0.05 if "comb" in traits else 0.03)


def test_the_dark_halo_outside_a_callers_mask_stains_no_fill():
    stained = []
    for shot, clean in scenes(glare.draw_specks, glare.draw_domes, **CAMERAS["outlined"]):
        filled = process(shot.image, mask=shot.glare).filled
        stained += list((clean.mean(axis=2) - filled.mean(axis=2))[shot.glare] > 40)
    assert np.mean(stained) < 0.05


def test_the_mixture_draws_a_better_mask_than_the_guide_alone():
    def overlap(scene, result):
        return dice(result.mask, scene.shot.glare)

    on, off = on_and_off("The mixture", overlap, scenes(glare.draw_patch, glare.draw_pool))
    assert on.mean() > off.mean()


def test_em_learns_how_bright_this_frames_glare_is():
    def glare_rise(power):
        image = with_light(
            matte(), *((y, x, 1.8, power) for y in (70, 130, 200) for x in range(60, 330, 37))
        )
        mixture = steps_of(image).scene.mixture[2:]
        return np.average(mixture[:, MEAN_V], weights=mixture[:, MASS])

    assert glare_rise(0.3) + 0.2 < glare_rise(4)


def test_sheen_is_subtracted():
    on, off = on_and_off("The veil", decibels("diffuse", "lit"), scenes(glare.draw_sheen))
    assert on.mean() > off.mean() + 1


def test_lambda_max_keeps_the_shading_that_the_plain_excess_takes_for_light():
    ridges = 1 + 0.07 * np.sin(np.indices((288, 384)).sum(axis=0) / 2)
    clean = expose((matte() / 255) ** 2.2 * ridges[..., None])
    image = with_light(clean, *((y, x, 11, 0.15) for y in (70, 210) for x in (70, 190, 310)))
    lit = changed(clean, image)
    with switched_off("Λmax, for the plain excess"):
        plain = process(image).diffuse
    assert psnr(process(image).diffuse, clean, lit) > psnr(plain, clean, lit) + 1


def test_a_highlight_is_masked_whole_or_left_whole():
    def halfway(scene, _):
        masked = process(scene.shot.image, sensitivity=0.1).mask  # so that many are doubtful
        labels, count = label(scene.shot.image.min(axis=2) > 0.93 * scene.shot.image.max())
        shares = np.array([masked[labels == k].mean() for k in range(1, count + 1)])
        return np.minimum(shares, 1 - shares) @ np.bincount(labels.ravel())[1:]

    wide = scenes(glare.draw_pool, glare.draw_bead, things.draw_needle, palette=tissue.ORGANS)
    on, off = on_and_off("Whole highlights", halfway, wide)
    assert on.sum() < 0.7 * off.sum()


def test_sensitivity_moves_the_balance_both_ways():
    mixed = scenes(*GLARE[1:5], tissue.draw_plaques, things.draw_clips, palette=tissue.ORGANS)
    found, harmed = [], []
    for sensitivity in (0, 0.5, 1):
        results = [process(s.shot.image, sensitivity=sensitivity) for s in mixed]
        moved = [changed(s.shot.image, r.filled) for s, r in zip(mixed, results, strict=True)]
        found.append(np.mean([m[s.shot.glare].mean() for s, m in zip(mixed, moved, strict=True)]))
        harmed.append(np.mean([m & ~s.shot.hole for s, m in zip(mixed, moved, strict=True)]))
    assert found[0] + 0.1 < found[1] < found[2] - 0.01
    assert 1.5 * harmed[0] < harmed[1] < harmed[2] / 1.5


def test_glare_that_is_found_and_left_is_counted():
    counted = 0
    for scene in scenes(glare.draw_specks, glare.draw_bead, things.draw_needle):
        steps = steps_of(scene.shot.image)
        left = steps.mask & (steps.holes.roles != REPLACED)
        stats = process(scene.shot.image).stats
        assert stats["unrepaired_fraction"] == pytest.approx(left.mean())
        assert not (steps.mask & ~left & ~steps.repaired).any()
        counted += left.sum()
    assert counted > 0
