"""Writes a kernel as a Numba module, with `x` in the innermost loop so that it vectorises."""

import ast
import hashlib
import inspect
from textwrap import indent

from deglare.gpu import cpu_primitives
from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH
from deglare.gpu.language import Kernel
from deglare.gpu.translate import call, parameters, translate

# The hash renames every module, and so drops Numba's cached code, when a primitive changes.
_PRELUDE = f"""\
# primitives {hashlib.sha256(inspect.getsource(cpu_primitives).encode()).hexdigest()}
from deglare.gpu.cpu_primitives import *
"""

# Threads claim bands of rows from `claimed` until none is left. An empty `active` means all tiles.
_ENTRY_POINT = f"""
@entry_point
def run(claimed, height, width, active, {{arguments}}):
    while True:
        band = atomic_add(claimed, 0, 1)
        top = band * {TILE_HEIGHT}
        if top >= height:
            return
        stop = 0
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
stop = min(stop, start + SPAN)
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
    *helpers, main = map(_UnsignedIndices().visit, translate(kernel))
    arguments = ", ".join(parameters(main)[2:])
    if loop := next(filter(_is_sweep, main.body), None):
        carried = _carried_by(loop, main)
        functions = _split_at(loop, main, carried)
        rows = _SWEPT_ROWS.format(
            arguments=arguments,
            allocate="\n".join(f"{name}row = span_of_floats()" for name in carried),
            carried=_as_tuple([f"{name}row[i]" for name in carried]),
        )
    else:
        functions = [ast.unparse(main)]
        rows = _PLAIN_ROWS.format(name=main.name, arguments=arguments)
    inlined = [f"@inlined\n{text}\n" for text in (*map(ast.unparse, helpers), *functions)]
    entry_point = _ENTRY_POINT.format(arguments=arguments, rows=indent(rows, " " * 12))
    return "\n".join([_PRELUDE, *inlined, entry_point])


class _UnsignedIndices(ast.NodeTransformer):
    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.slice, ast.Tuple):
            node.slice.elts = [call("to_index", index) for index in node.slice.elts]
        elif not isinstance(node.slice, ast.Constant):
            node.slice = call("to_index", node.slice)
        return node


def _is_sweep(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.For) and ast.unparse(statement.iter).startswith("sweep(")


def _carried_by(loop: ast.stmt, function: ast.FunctionDef) -> list[str]:
    """The variables that are set before the loop and changed in it."""

    def assigned(statements: list[ast.stmt]) -> set[str]:
        return {
            node.id
            for node in ast.walk(ast.Module(statements, []))
            if isinstance(node, ast.Name) and isinstance(getattr(node, "ctx", None), ast.Store)
        }

    return sorted(assigned(function.body[: function.body.index(loop)]) & assigned([loop]))


def _split_at(loop: ast.stmt, function: ast.FunctionDef, carried: list[str]) -> list[str]:
    """The kernel as four functions. Each repeats the opening, of which LLVM keeps what it needs."""
    assert isinstance(loop, ast.For)
    assert isinstance(loop.iter, ast.Call)
    position, state = function.body.index(loop), _as_tuple(carried)
    opening = [ast.unparse(statement) for statement in function.body[:position]]
    body = [ast.unparse(statement) for statement in loop.body]
    closing = [ast.unparse(statement) for statement in function.body[position + 1 :]]

    def define(name: str, extra: list[str], lines: list[str]) -> str:
        signature = ", ".join(parameters(function) + extra)
        return f"def {name}({signature}):\n" + indent("\n".join(opening + lines), "    ")

    resume, suspend = f"{state} = carried", f"return {state}"
    return [
        define("before", [], [suspend]),
        define("turns", [], [f"return {ast.unparse(loop.iter.args[0])}"]),
        define("turn", [ast.unparse(loop.target), "carried"], [resume, *body, suspend]),
        define("after", ["carried"], [resume, *closing]),
    ]


def _as_tuple(names: list[str]) -> str:
    return f"({''.join(f'{name}, ' for name in names)})"
