"""Fills holes with what earlier frames saw there, as far as the tissue around bears that out.

The memory is the last filled frame, so what glare covers is handed on until it shows again.
"""

from math import sqrt
from typing import NamedTuple

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH
from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.guide import THING
from deglare.pipelines.clinical.holes import IGNORED, Holes, share_replaced
from deglare.pipelines.clinical.light import white_excess
from deglare.pipelines.clinical.thumbnail import BLUE, GREEN, RED, interpolated
from deglare.pipelines.clinical.tissue import tissue_at
from deglare.pipelines.frame import Colour, Frame, colour_at, mix, store_colour, value_at
from deglare.pipelines.stream.blocks import BLOCK, motion_at, nearest, shade_of, whole_and_part
from deglare.pipelines.stream.likeness import CONTRAST, MISFIT, Likeness, goes_on

BARRED, GUESSED, SEEN = 0.0, 0.7, 1.0
"""What a cell of the memory is worth. A guess keeps this share of the guess before it, which
steadies the smooth fill."""
LIFETIME = 25.0
"""After so many frames under glare, what was seen counts as a guess, and fades."""
DOUBT = 0.7
"""The memory and the smooth fill count equally where this share of the misfit is the contrast.
Unrelated tissue misfits by twice the contrast or more, and must count for little."""
NOISE = 0.005
STIR = 0.05
"""A cell whose gain differs from its block's by this, and its contrast, is moving on its own."""
PALE = 0.12
"""What stays this much whiter than its tissue may be glare that was missed. Lent to the next
frame's hole, it would look like a plaque."""


class Memory(NamedTuple):
    pixels: Array
    worth: Array
    """Of each cell."""


def borrow(
    frame: Frame,
    holes: Holes,
    filled: Array,
    earlier: Memory,
    *,
    cell: int,
    evidence: Array,
    tissue: Array,
    motion: Array,
    likeness: Likeness,
) -> Memory:
    """Improve the smooth fill, in place, and return the next frame's memory."""
    device, cells = frame.device, earlier.worth.shape
    memory, trust = Memory(device.copy(filled), device.empty(cells)), device.empty((1, *cells))
    where = filled, frame.white, evidence, tissue, holes.roles, holes.tiles.active, cell, motion
    device.run(weigh_memory, cells, *where, *likeness, earlier.worth, memory.worth, trust)
    known = frame.pixels, frame.white, holes.roles, cell, motion, likeness.blocks, trust
    device.run(borrow_pixels, holes.tiles, *known, earlier.pixels, filled, memory.pixels)
    return memory


@inline
def clearance(worth: Array, y: int, x: int) -> float:
    """0 beside a barred cell or the frame's edge, and a half one cell further off."""
    distance = 3
    for dy in range(-2, 3):
        for dx in range(-2, 3):
            if value_at(worth, y + dy, x + dx) == BARRED:
                distance = min(distance, max(abs(dy), abs(dx), 1))
    return 0.5 * float(distance - 1)


@inline
def stirs(gains: Array, blocks: Array, y: int, x: int) -> bool:
    """Finds what the guide has missed: a thread or a bubble that moves, a glint that twinkles."""
    row, column = y // BLOCK, x // BLOCK
    usual = blocks[RED, row, column], blocks[GREEN, row, column], blocks[BLUE, row, column]
    most = STIR + sqrt(blocks[CONTRAST, row, column])
    return float(gains[y, x]) != 0.0 and abs(float(gains[y, x]) - shade_of(usual)) > most


@kernel(cost=6)
def weigh_memory(
    y: int,
    x: int,
    filled: Array,
    white: float,
    evidence: Array,
    tissue: Array,
    roles: Array,
    active: Array,
    cell: int,
    motion: Array,
    gains: Array,
    blocks: Array,
    votes: Array,
    earlier: Array,
    worth: Array,
    trust: Array,
) -> None:
    """How far each cell trusts the memory, and what it will be worth to the next frame."""
    middle_y = min(y * cell + (cell >> 1), roles.shape[0] - 1)
    middle_x = min(x * cell + (cell >> 1), roles.shape[1] - 1)
    role = int(roles[middle_y, middle_x])
    own, trusted = GUESSED if role < 0 else SEEN, 0.0
    paler = white_excess(colour_at(filled, white, middle_y, middle_x), tissue_at(tissue, y, x))
    if role == IGNORED or evidence[THING, y, x] > 0.0 or paler > PALE:
        own = float(BARRED)
    elif goes_on(votes):
        if role > 0 and stirs(gains, blocks, y, x):
            own = float(BARRED)
        elif active[middle_y // TILE_HEIGHT, middle_x // TILE_WIDTH] != 0:
            down, across = motion_at(motion, 1, y, x)
            was_y, was_x = y + nearest(down), x + nearest(across)
            own = max(own, value_at(earlier, was_y, was_x) - (SEEN - GUESSED) / LIFETIME)
            contrast = interpolated(blocks, CONTRAST, BLOCK, y, x) + NOISE * NOISE
            doubt = DOUBT * interpolated(blocks, MISFIT, BLOCK, y, x) / contrast
            fit = 1.0 / (1.0 + doubt * doubt)
            trusted = fit * clearance(earlier, was_y, was_x) * (1.0 if own > GUESSED else GUESSED)
    worth[y, x], trust[0, y, x] = own, trusted


@inline
def along_row(pixels: Array, white: float, y: int, x: int, across: float) -> Colour:
    return mix(colour_at(pixels, white, y, x), colour_at(pixels, white, y, x + 1), across)


@kernel(cost=20)
def borrow_pixels(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    roles: Array,
    cell: int,
    motion: Array,
    blocks: Array,
    trust: Array,
    earlier: Array,
    filled: Array,
    memory: Array,
) -> None:
    """A rim is replaced in part. The memory takes all of it, so that no skirt is handed on."""
    if roles[y, x] >= 0:
        return
    trusted = interpolated(trust, 0, cell, y, x)
    dy, dx = motion_at(motion, cell, y, x)
    top, down = whole_and_part(float(y) + dy)
    left, across = whole_and_part(float(x) + dx)
    if trusted > 0.0 and 0 <= top < roles.shape[0] - 1 and 0 <= left < roles.shape[1] - 1:
        upper = along_row(earlier, white, top, left, across)
        r, g, b = mix(upper, along_row(earlier, white, top + 1, left, across), down)
        r += interpolated(blocks, RED, BLOCK * cell, y, x)
        g += interpolated(blocks, GREEN, BLOCK * cell, y, x)
        b += interpolated(blocks, BLUE, BLOCK * cell, y, x)
        smooth = colour_at(filled, white, y, x)
        borrowed = mix(colour_at(pixels, white, y, x), (r, g, b), share_replaced(int(roles[y, x])))
        store_colour(memory, white, y, x, mix(smooth, (r, g, b), trusted))
        store_colour(filled, white, y, x, mix(smooth, borrowed, trusted))
