"""Switches for the clinical preset's stages, on the CPU. The scorecard and the tests use them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from unittest.mock import patch

import numpy as np

from deglare.gpu.device import Device
from deglare.gpu.language import Array
from deglare.pipelines import clinical, compute
from deglare.pipelines.clinical import guide, mixture, veil
from deglare.pipelines.clinical.highlights import APART
from deglare.pipelines.clinical.scene import Scene
from deglare.pipelines.clinical.thumbnail import PEAK, Thumbnail
from deglare.pipelines.mixture import MASS

Switch = Callable[[], AbstractContextManager[object]]


def _amending(module: object, name: str, amend: Callable[[Array], object]) -> Switch:
    """Let a stage run, and then change its result in place."""
    stage = getattr(module, name)

    def amended(*arguments: object, **options: object) -> Array:
        result = stage(*arguments, **options)
        amend(result)
        return result

    return lambda: patch.object(module, name, amended)


def _threshold(thumbnail: Thumbnail, view: Array) -> Array:
    """Evidence from whiteness alone, even at 200 levels."""
    evidence = np.empty((4, *thumbnail.shape), np.float32)
    evidence[:] = np.where(view, (thumbnail.levels[PEAK] - np.float32(200)) / 8, guide.NEVER)
    evidence[guide.THING] = np.where(view, guide.NEVER, -guide.NEVER)
    return evidence


def _cell_by_cell(_: Device, odds: Array, parts: Array, *_cells: Array) -> Array:
    return np.stack([odds, np.where(parts == APART, np.float32(guide.NEVER), odds)])


def _uncorrected(
    thumbnail: Thumbnail, scene: Scene, evidence: Array, tissue: Array, *, bias: float
) -> Array:
    """The guide's own odds, with the usual parts, so that highlights are still judged whole."""
    with patch.object(mixture, "judge_whole") as judge:
        mixture.weigh_cells(thumbnail, scene, evidence, tissue, bias=bias)
    _, _, parts, _, witnesses = judge.call_args.args
    odds = evidence[guide.GLARE] + np.float32(mixture.CAUTION + bias)
    return mixture.judge_whole(thumbnail.device, odds, parts, evidence, witnesses)


def stepwise() -> AbstractContextManager[object]:
    """No step is recorded or replayed, so each has real arrays to work on."""
    return patch.object(compute, "replayable", lambda *_: None)


@contextmanager
def switched_off(name: str) -> Iterator[None]:
    with stepwise(), SWITCHES[name]():
        yield


SWITCHES: dict[str, Switch] = {
    "The guide, for a threshold": lambda: patch.object(clinical, "consult_guide", _threshold),
    "The mixture": lambda: patch.object(clinical, "weigh_cells", _uncorrected),
    "EM, for the usual ratio": _amending(mixture, "fit_mixture", lambda m: m[:, MASS].fill(0)),
    "Whole highlights": lambda: patch.object(mixture, "judge_whole", _cell_by_cell),
    "Witnesses": _amending(mixture, "find_witnesses", lambda witnesses: witnesses.fill(True)),
    "Rims": _amending(clinical, "consult_guide", lambda e: e[guide.HOLE].fill(guide.NEVER)),
    "The lamp's colour": _amending(mixture, "weigh_lamp", lambda lamp: lamp.fill(0)),
    "The veil": _amending(clinical, "estimate_veil", lambda light: light.fill(0)),
    "Λmax, for the plain excess": _amending(veil, "estimate_lambda_max", lambda a: a.fill(1 / 3)),
}
