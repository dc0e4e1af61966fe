"""Writes a kernel as a `cupyx.jit` module, with one GPU thread per position."""

import ast

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH
from deglare.gpu.language import Kernel
from deglare.gpu.translate import parameters, translate

BLOCK = TILE_WIDTH * TILE_HEIGHT

_PRELUDE = """\
from cupy import absolute as magnitude, exp, log, sqrt
from cupyx.jit import atomic_add, atomic_max, blockIdx, rawkernel, threadIdx
from numpy import float32, float32 as to_float, int32 as to_int

sweep = range

@rawkernel(device=True)
def smaller(a, b):
    return a if a < b else b

@rawkernel(device=True)
def larger(a, b):
    return a if a > b else b
"""

# A block is a tile, so an idle one exits whole. Blocks are numbered along x alone, because the
# grid's y stops at 65,535. `tiled` is 0 where `active` is a placeholder.
_ENTRY_POINT = f"""
@rawkernel()
def run(height, width, tiled, active, {{arguments}}):
    across = (width + {TILE_WIDTH - 1}) // {TILE_WIDTH}
    row = to_int(blockIdx.x) // across
    column = to_int(blockIdx.x) - row * across
    if tiled != 0:
        if active[row, column] == 0:
            return
    y = row * {TILE_HEIGHT} + to_int(threadIdx.x) // {TILE_WIDTH}
    x = column * {TILE_WIDTH} + to_int(threadIdx.x) % {TILE_WIDTH}
    if y < height and x < width:
        {{name}}(y, x, {{arguments}})
"""


def cuda_source(kernel: Kernel[...]) -> str:
    functions = translate(kernel)
    main = functions[-1]
    entry_point = _ENTRY_POINT.format(name=main.name, arguments=", ".join(parameters(main)[2:]))
    inlined = [f"@rawkernel(device=True)\n{ast.unparse(function)}\n" for function in functions]
    return "\n".join([_PRELUDE, *inlined, entry_point])
