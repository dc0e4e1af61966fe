"""Launches as a table of machine words, which threads work through without the interpreter.

Most kernels take less time than waking a thread does. So each thread is woken once for a whole
program, claims bands of rows from one launch after another, and spins while others finish theirs.
"""

# mypy: disable-error-code="untyped-decorator"

import sys
import time
from array import array
from collections.abc import Iterable, Mapping
from ctypes import CFUNCTYPE, c_ssize_t, c_void_p
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from deglare.gpu.cpu_entry import BAND_FUNCTION, Launch, Variant, address_of, variant_of
from deglare.gpu.cpu_linking import inlined
from deglare.gpu.cpu_primitives import Emitter, atomic_add, element
from deglare.gpu.device import TILE_HEIGHT
from deglare.gpu.language import Array
from deglare.gpu.schedule import Buffer

Words: TypeAlias = "array[int]"

MOST_SPINS = 500_000
"""About a fifth of a millisecond. A thread that is awaited for longer probably has no core."""
ADVANCE = Variant(
    "advance", f"from {__name__} import advance as run_band", ((np.dtype(np.int64), 1),) * 3
)
_LINE = 16  # words after a row of counters, so that no two rows share a cache line


class Program:
    """A launch is its function's address, its number of bands, and then its arguments.

    Whoever gives it an array must keep that alive. A `Buffer` gets its address at each start.
    """

    def __init__(self, launches: Iterable[Launch]) -> None:
        self._words, self._starts = array("q"), array("q")
        self._places: list[int] = []
        words = self._words
        for kernel, arguments in launches:
            self._starts.append(len(words))
            words.extend(
                (address_of(variant_of(kernel, arguments)), -(-arguments[0] // TILE_HEIGHT))
            )
            for value in arguments:
                if type(value) is Buffer:
                    self._places.append(len(words))
                    words.extend((value.slot, *value.shape))
                elif type(value) is np.float32:
                    words.append(int.from_bytes(value.data, sys.byteorder))
                elif isinstance(value, np.ndarray):
                    words.extend((value.ctypes.data, *value.shape))
                else:
                    words.append(value)

    def start(self, addresses: Mapping[int, int], threads: int) -> "Run":
        """`addresses` are by slot."""
        words = self._words[:]
        for place in self._places:
            words[place] = addresses[words[place]]
        counters = array("q", [0]) * ((1 + threads) * (len(self._starts) + _LINE))
        return Run(words, self._starts, counters)


class Run(NamedTuple):
    words: Words
    starts: Words
    counters: Words
    """For each launch, the finished bands; then, in a row for each thread's share, the claimed.
    The last of all is set when the program is done."""

    def take_part(self, thread: int) -> None:
        arguments = array("q", [word for each in self for word in each.buffer_info()])
        native, address = _native_advance(), arguments.buffer_info()[0]
        native(thread, address)
        while not self.counters[-1]:
            time.sleep(0)
            native(thread, address)


@cache
def _native_advance() -> Any:
    """ctypes lets go of the interpreter's lock for a call."""
    return CFUNCTYPE(None, c_ssize_t, c_void_p)(address_of(ADVANCE))


@intrinsic
def _call(_: Any, words: Any, start: Any, band: Any) -> Emitter:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        launch = element(context, builder, words, *values[:2])
        function = builder.inttoptr(builder.load(launch), BAND_FUNCTION.as_pointer())
        builder.call(function, [values[2], builder.gep(launch, [ir.IntType(64)(2)])])
        builder.fence("release")

    return types.none(words, types.intp, types.intp), emit


@intrinsic
def _acquire(_: Any, counters: Any, index: Any) -> Emitter:
    """Reads a counter, and with it all that was stored before it was raised."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = element(context, builder, counters, *values)
        return builder.load_atomic(address, "acquire", 8, typ=ir.IntType(64))

    return types.int64(counters, types.intp), emit


@inlined
def advance(thread: int, words: Array, starts: Array, counters: Array) -> None:
    """Until the program is done, or a wait has grown long.

    A thread starts on its own share of the bands, whose rows it has in its cache.
    """
    row = len(starts) + _LINE
    shares = len(counters) // row - 1
    for launch in range(len(starts)):
        bands, done = words[starts[launch] + 1], 0
        for turn in range(thread, thread + shares):
            share = turn % shares
            while True:
                band = share * bands // shares + atomic_add(counters, (1 + share) * row + launch, 1)
                if band >= (share + 1) * bands // shares:
                    break
                _call(words, starts[launch], band)
                done += 1
        atomic_add(counters, launch, done)
        for _ in range(MOST_SPINS):
            if _acquire(counters, launch) == bands:
                break
        else:
            return
    counters[-1] = 1
