"""Runs kernels in a process of their own, under a sanitiser."""

from deglare import process
from deglare.pipelines.options import PRESETS
from tests.devices.cases import CASES
from tests.devices.interpreter import run_python


def every_case(device):
    for name, arguments in CASES.items():
        for preset in PRESETS:
            print(f"{preset}: {name}", flush=True)
            process(**arguments, preset=preset, device=device)


def under_address_sanitiser(work):
    """Call `work(device)` on an emulated GPU, and return the finished process."""
    from tests.devices.toolchain import address_sanitiser

    script = """
import os
del os.environ["LD_PRELOAD"]  # g++ can do without
from tests.devices.emulator import EmulatedGpu
with EmulatedGpu(sanitised=True) as gpu:
    work(gpu.device)
"""
    return _run([], work, script, LD_PRELOAD=address_sanitiser(), ASAN_OPTIONS="detect_leaks=0")


def under_compute_sanitiser(work):
    """Call `work(device)` on a real GPU, and return the finished process."""
    script = """
import cupy
from deglare.gpu.cuda import Cuda
cupy.cuda.set_allocator(None)  # in the pool, one array's overrun is another's valid memory
work(Cuda())
"""
    return _run(["compute-sanitizer", "--error-exitcode=1"], work, script)


def _run(wrapper, work, script, **environment):
    script = f"from {work.__module__} import {work.__name__} as work\n{script}"
    return run_python(script, wrapper=wrapper, **environment)
