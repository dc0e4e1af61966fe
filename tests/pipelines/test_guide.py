"""The guide's kernels against plain NumPy, and what it is trained on against what it is shown."""

from unittest.mock import patch

import numpy as np
import pytest
from scipy import signal

from deglare.gpu.cpu import Cpu
from deglare.pipelines.clinical import network
from deglare.pipelines.clinical.guide import consult_guide
from deglare.pipelines.clinical.thumbnail import Thumbnail, shrink
from tests.pipelines.scenes import frame_of, wet
from training import examples
from training.render import render


def evidence_of(levels):
    return consult_guide(Thumbnail(Cpu(), 1, levels), np.ones(levels.shape[1:], bool))


def in_fours(planes):
    """Each 2x2 on two axes of its own, with zeros to make up an odd size."""
    count, height, width = planes.shape
    even = np.pad(planes, ((0, 0), (0, height % 2), (0, width % 2)))
    return even.reshape(count, even.shape[1] // 2, 2, even.shape[2] // 2, 2)


def plain_evidence(levels):
    def layer(name, planes):
        rows = network.stored_weights()[name].astype(float)
        padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)))
        sums = [signal.correlate(padded, row[:-1].reshape(-1, 3, 3), "valid")[0] for row in rows]
        return np.maximum(sums + rows[:, -1, None, None], -np.inf if name == "head" else 0)

    seen = levels / 255
    seen[3] -= seen[:3].min(axis=0)
    fours = in_fours(seen).transpose(0, 2, 4, 1, 3)
    planes, skips = fours.reshape(16, *fours.shape[3:]), []
    for depth in range(5):
        planes = in_fours(planes).max(axis=(2, 4)) if depth else planes
        for name in sorted(n for n in network.stored_weights() if n.startswith(f"down.{depth}")):
            planes = layer(name, planes)
        skips.append(planes)
    for index, skip in enumerate(skips[-2::-1]):
        enlarged = planes.repeat(2, 1).repeat(2, 2)[:, : skip.shape[1], : skip.shape[2]]
        planes = layer(f"up.{index}", skip + enlarged)
    said = layer("head", planes).reshape(fours.shape).transpose(0, 3, 1, 4, 2)
    return said.reshape(4, 2 * said.shape[1], -1)[:, : levels.shape[1], : levels.shape[2]]


@pytest.mark.parametrize("size", [(1, 1), (3, 70), (64, 64), (101, 134)])
def test_the_kernels_compute_the_network(size):
    levels = shrink(frame_of(wet(height=2 * size[0], width=2 * size[1], glare=4).image), 2).levels
    np.testing.assert_allclose(evidence_of(levels), plain_evidence(levels), atol=2e-3)


def test_exported_weights_give_what_pytorch_does():
    torch = pytest.importorskip("torch", reason="needs the training group")
    from training.network import Network

    torch.manual_seed(0)
    model, levels = Network(), shrink(frame_of(wet(glare=4).image), 2).levels
    seen = torch.from_numpy(levels)[None] / 255
    with torch.no_grad():
        for _ in range(30):  # so that the normalisation has something to fold
            model(seen)
        expected = model.eval()(seen)[0].numpy()
    uncached = network._layers.__wrapped__
    with patch.multiple(network, stored_weights=model.arrays, _layers=uncached):
        np.testing.assert_allclose(evidence_of(levels), expected, atol=0.05)


def test_the_weights_are_under_500_kb():
    assert sum(layer.nbytes for layer in network.stored_weights().values()) < 500_000


def test_training_shrinks_a_scene_as_the_product_does():
    shots = {len(shot.image): shot for shot in (render(s, examples.CELLS) for s in range(12))}
    assert len(shots) > 1
    for side, shot in shots.items():
        expected = shrink(frame_of(shot.image), side // examples.CELLS).levels
        assert np.abs(examples.in_cells(shot)[:4].astype(int) - expected).max() <= 1


def test_a_seed_gives_one_scene():
    np.testing.assert_equal(render(3, 96), render(3, 96))
    assert not np.array_equal(render(3, 96).image, render(4, 96).image)
