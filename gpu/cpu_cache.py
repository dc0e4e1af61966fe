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
from deglare.gpu.cpu_linking import Linked

_loaded: dict[str, Any] = {}
"""By a function's name, the library that keeps its code in memory."""


def native_address(name: str, define: Callable[[Linked], None]) -> int:
    """Of the function that `define` adds to a library.

    Its `name` must change with all of it that lies outside `gpu/`.
    """
    with global_compiler_lock:
        if name not in _loaded:
            _loaded[name] = _load(name) or _compile(name, define)
        return int(_loaded[name].get_pointer_to_function(name))


def is_kept(name: str) -> bool:
    return name in _loaded or kernel_cache.load(_entry(name)) is not None


def _load(name: str) -> Any:
    entry = kernel_cache.load(_entry(name))
    return entry and cpu_target.target_context.codegen().unserialize_library(pickle.loads(entry))


def _compile(name: str, define: Callable[[Linked], None]) -> Linked:
    library = Linked(cpu_target.target_context.codegen(), name)
    library.enable_object_caching()
    define(library)
    library.finalize()
    kernel_cache.save(_entry(name), pickle.dumps(library.serialize_using_object_code()))
    return library


def _entry(name: str) -> str:
    return f"{name}.{_toolchain()}.nbc"


@cache
def _toolchain() -> str:
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    processor = cpu_target.target_context.codegen().magic_tuple()
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(repr((versions, processor, sources)).encode()).hexdigest()[:16]
