"""Keeps the machine code that Numba makes of a function in deglare's cache.

Numba's own must be writable even to be read, goes stale when copied, and has no checksums.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from deglare.gpu import cache as kernel_cache
from deglare.gpu.cpu_linking import for_c_callers

_loaded: dict[str, tuple[str, Any]] = {}
"""By name, a function's symbol, and the library that keeps its code in memory."""


def native_address(name: str, function: Callable[..., Any], signature: Any) -> int:
    """Of `function`, for a C caller. `name` must change with all of it that lies outside `gpu/`."""
    with global_compiler_lock:
        if name not in _loaded:
            _loaded[name] = _load(name) or _compile(name, function, signature)
        symbol, library = _loaded[name]
        return int(library.get_pointer_to_function(symbol))


def is_kept(name: str) -> bool:
    return name in _loaded or kernel_cache.load(_entry(name)) is not None


def _load(name: str) -> tuple[str, Any] | None:
    if not (entry := kernel_cache.load(_entry(name))):
        return None
    symbol, code = pickle.loads(entry)
    return symbol, cpu_target.target_context.codegen().unserialize_library(code)


def _compile(name: str, function: Callable[..., Any], signature: Any) -> tuple[str, Any]:
    function.__qualname__ = name  # so that its symbol differs from those of other processes' code
    compiled = for_c_callers(signature)(function)
    symbol, library = compiled.native_name, compiled._library
    kernel_cache.save(_entry(name), pickle.dumps((symbol, library.serialize_using_object_code())))
    return symbol, library


def _entry(name: str) -> str:
    return f"{name}.{_toolchain()}.nbc"


@cache
def _toolchain() -> str:
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    processor = cpu_target.target_context.codegen().magic_tuple()
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(repr((versions, processor, sources)).encode()).hexdigest()[:16]
