"""A layer against NumPy's sums. Each device has its own way to them."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from deglare.gpu.convolution import GROUP, Channels, Layer, apply_layer
from deglare.gpu.device import cells_across


def on(device, planes):
    groups = planes.reshape(-1, GROUP, *planes.shape[1:]).transpose(2, 0, 3, 1)
    values = device.upload(groups.astype(np.float32).ravel())
    return Channels(values, planes.shape[1:], len(planes) // GROUP)


def planes_of(device, channels):
    (values,), (height, width) = device.download(channels.values), channels.shape
    groups = values.reshape(height, -1, width, GROUP).transpose(1, 3, 0, 2)
    return groups.reshape(-1, height, width)


@pytest.mark.parametrize("size", [(1, 1), (2, 7), (5, 4), (9, 10), (22, 53)])
@pytest.mark.parametrize(("inputs", "outputs"), [(8, 40), (48, 16)])
def test_a_layer_its_pooling_and_its_enlargement(device, size, inputs, outputs):
    rng, (height, width) = np.random.default_rng(0), size
    source, taps = rng.normal(size=(inputs, *size)), rng.normal(size=(outputs, inputs, 3, 3)) / 9
    biases, fine = rng.normal(size=outputs), rng.normal(size=(outputs, 2 * height - 1, 2 * width))
    windows = sliding_window_view(np.pad(source, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
    expected = np.maximum(np.einsum("iyxab,oiab->oyx", windows, taps) + biases[:, None, None], 0)
    even = np.pad(expected, ((0, 0), (0, height % 2), (0, width % 2)))
    halved = cells_across(size, 2, 2)

    coarser, finer = Channels.empty(device, halved, outputs // GROUP), on(device, fine)
    layer = Layer.of(taps, biases, floor=0.0)
    result = apply_layer(device, layer, on(device, source), coarser=coarser, finer=finer)

    for found, wanted in (
        (result, expected),
        (coarser, even.reshape(outputs, halved[0], 2, halved[1], 2).max(axis=(2, 4))),
        (finer, fine + expected.repeat(2, 1).repeat(2, 2)[:, :-1]),
    ):
        np.testing.assert_allclose(planes_of(device, found), wanted, atol=2e-4)
