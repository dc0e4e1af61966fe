"""Writes a kernel as a Numba module, with `x` in the innermost loop so that it vectorises."""

import ast
import struct
from textwrap import indent

from deglare.gpu.convolution import convolve
from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH
from deglare.gpu.language import Kernel
from deglare.gpu.sweeps import Sweep, find_sweep, parameters
from deglare.gpu.translate import call, translate

SPAN = 256
"""The most positions of a row that one turn of a `sweep` covers: their sums stay in cache."""

_PRELUDE = """\
from deglare.gpu.cpu_linking import inlined, without_aliasing
from deglare.gpu.cpu_primitives import *
"""

# An empty `active` means all tiles.
_ENTRY_POINT = f"""
@without_aliasing
def run_band(band, height, width, active, {{arguments}}):
    top, stop = band * {TILE_HEIGHT}, 0
    while stop < width:
        start, stop = stop, width
        if active.shape[0] > 0:
            while start < width and active[band, start // {TILE_WIDTH}] == 0:
                start += {TILE_WIDTH}
            stop = start
            while stop < width and active[band, stop // {TILE_WIDTH}] != 0:
                stop += {TILE_WIDTH}
            stop = min(stop, width)
{{rows}}
"""

_PLAIN_ROWS = f"""\
for y in range(top, min(top + {TILE_HEIGHT}, height)):
    for i in range(stop - start):
        {{name}}(y, start + i, {{arguments}})
"""

_SWEPT_ROWS = f"""\
stop = min(stop, start + {SPAN})
{{allocate}}
for y in range(top, min(top + {TILE_HEIGHT}, height)):
    for i in range(stop - start):
        {{carried}} = before(y, start + i, {{arguments}})
    for k in range(turns(y, start, {{arguments}})):
        for i in range(stop - start):
            {{carried}} = turn(y, start + i, {{arguments}}, k, ({{carried}}))
    for i in range(stop - start):
        after(y, start + i, {{arguments}}, ({{carried}}))
"""


def cpu_source(kernel: Kernel[...]) -> str:
    if kernel is convolve:
        return "from deglare.gpu.cpu_convolution import run_band"
    *helpers, main = map((adapter := _ForNumba()).visit, translate(kernel))
    arguments = ", ".join(parameters(main)[2:])
    if sweep := find_sweep(main):
        functions = _split_at(sweep, main)
        rows = _SWEPT_ROWS.format(
            arguments=arguments,
            allocate="\n".join(f"{name}row = scratch({SPAN})" for name in sweep.carried),
            carried=_as_tuple([f"{name}row[i]" for name in sweep.carried]),
        )
    else:
        functions = [ast.unparse(main)]
        rows = _PLAIN_ROWS.format(name=main.name, arguments=arguments)
    inlined = [f"@inlined\n{text}\n" for text in (*map(ast.unparse, helpers), *functions)]
    entry_point = _ENTRY_POINT.format(arguments=arguments, rows=indent(rows, " " * 8))
    return "\n".join([_PRELUDE, *adapter.constants, *inlined, entry_point])


class _ForNumba(ast.NodeTransformer):
    """Makes indices unsigned, and float literals globals, which compile faster than calls."""

    def __init__(self) -> None:
        self.constants: dict[str, None] = {}

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("float32"), [ast.Constant(float(value))]):
                name = f"float{struct.pack('>d', value).hex()}"
                self.constants[f"{name} = {ast.unparse(node)}"] = None
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.slice, ast.Tuple):
            node.slice.elts = [call("to_index", index) for index in node.slice.elts]
        elif not isinstance(node.slice, ast.Constant):
            node.slice = call("to_index", node.slice)
        return node


def _split_at(sweep: Sweep, function: ast.FunctionDef) -> list[str]:
    """The kernel as four functions. Each repeats the opening, of which LLVM keeps what it needs."""
    state = _as_tuple(sweep.carried)
    opening, body, closing = (
        list(map(ast.unparse, part)) for part in (sweep.opening, sweep.loop.body, sweep.closing)
    )

    def define(name: str, extra: list[str], lines: list[str]) -> str:
        signature = ", ".join(parameters(function) + extra)
        return f"def {name}({signature}):\n" + indent("\n".join(opening + lines), "    ")

    resume, suspend = f"{state} = carried", f"return {state}"
    return [
        define("before", [], [suspend]),
        define("turns", [], [f"return {ast.unparse(sweep.turns)}"]),
        define("turn", [ast.unparse(sweep.loop.target), "carried"], [resume, *body, suspend]),
        define("after", ["carried"], [resume, *closing]),
    ]


def _as_tuple(names: list[str]) -> str:
    return f"({''.join(f'{name}, ' for name in names)})"
