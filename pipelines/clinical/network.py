"""Runs the guide's U-Net. `training/network.py` is the same in PyTorch, and writes the weights."""

from functools import cache
from importlib.resources import files
from itertools import pairwise

import numpy as np

from deglare.gpu.convolution import GROUP, Channels, Layer, apply_layer
from deglare.gpu.device import Device, cells_across
from deglare.gpu.language import Array

UNRECTIFIED = -1e30
BY_CORNER = np.arange(16).reshape(4, 4).T.ravel()
"""The network takes and gives four planes, with 2x2 cells folded into each. With its channels in
this order, their memory is simply rows of cells, each of four values."""


def run_network(device: Device, cells: Array) -> Array:
    """From and to an even number of rows, each of an even number of cells, each of four values."""
    height, width = cells.shape[0], cells.shape[1] // 4
    channels = Channels(cells.reshape(4 * height * width), (height // 2, width // 2), 2)
    skips: list[Channels] = []
    layers = _layers()
    for name, following in pairwise([*layers, ""]):
        layer, source = layers[name], channels
        if following.startswith("up"):
            channels = skips.pop()
            apply_layer(device, layer, source, finer=channels)
        elif following.endswith(".0"):
            halved = cells_across(source.shape, 2, 2)
            channels = Channels.empty(device, halved, len(layer.biases) // GROUP)
            skips.append(apply_layer(device, layer, source, coarser=channels))
        else:
            channels = apply_layer(device, layer, source)
    return channels.values.reshape(*cells.shape)


@cache
def stored_weights() -> dict[str, Array]:
    """In the order of use. A layer has a row for each output: its 3x3 taps, then its bias."""
    with (files(__package__) / "guide.npz").open("rb") as file:
        return dict(np.load(file))


@cache
def _layers() -> dict[str, Layer]:
    return {name: _layer(name, rows) for name, rows in stored_weights().items()}


def _layer(name: str, rows: Array) -> Layer:
    taps, biases = rows[:, :-1].reshape(len(rows), -1, 3, 3), rows[:, -1]
    if name == "head":
        return Layer.of(taps[BY_CORNER], biases[BY_CORNER], floor=UNRECTIFIED)
    return Layer.of(taps[:, BY_CORNER] if name == "down.0.0" else taps, biases, floor=0.0)
