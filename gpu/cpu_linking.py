"""Compiles the functions that a kernel is made of, with no more of Numba's work than they need.

Left to itself, Numba would optimise each of them and make machine code of it, and then do both
again in each caller.
"""

from collections.abc import Hashable
from functools import partial
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import njit
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager

_OPTIONS = {"fastmath": True, "error_model": "numpy", "_nrt": False}

_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.ReconstructSSA,
    untyped_passes.GenericRewrites,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _ForLinking(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into other code."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # it is never loaded, so has nowhere to set

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Linked(JITCodeLibrary):  # type: ignore[misc]
    """Code that becomes machine code, with all that is linked into it."""

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_interleaving = False  # or a turn would take more positions than a tile has
        options.loop_vectorization, options.slp_vectorization = True, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Part(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        self.state.library = _ForLinking(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
        passes = PassManager("part")
        for each in _PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _WithoutAliasing(_Part):
    """Promises that no array is written under two names; LLVM gives up checking beyond a few."""

    def define_pipelines(self) -> list[Any]:
        self.state.flags.noalias = True
        return super().define_pipelines()


_part = partial(njit, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
without_aliasing = _part(pipeline_class=_WithoutAliasing)
_helpers: dict[Hashable, Any] = {}


def inlined(function: Any) -> Any:
    """Each kernel's module repeats its helpers. Equal ones are compiled once."""
    code = function.__code__.replace(co_firstlineno=1)
    key = code, *map(function.__globals__.get, code.co_names)
    return _helpers.setdefault(key, _part(pipeline_class=_Part, forceinline=True)(function))
