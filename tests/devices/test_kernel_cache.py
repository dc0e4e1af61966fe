"""Compiled kernels outlive a process, and never outlive their source."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from deglare.gpu import cache
from tests.devices.interpreter import run_python

HELPER = """
from deglare.gpu.language import inline
STEP = {step}

@inline
def grown(value):
    return value {operator} STEP
"""

KERNEL = """
from deglare.gpu.language import kernel
from helper import grown

@kernel()
def grow(y, x, value, out):
    out[y, x] = grown(value)
"""

RUN = """
import sys
import numpy as np
sys.dont_write_bytecode = True  # Python's own cache misses an edit within the same second
sys.path.insert(0, {folder!r})
from growing import grow
{opening}
out = device.empty((1, 1), np.int32)
device.run(grow, (1, 1), 10, out)
print(device.download(out)[0].item())
"""

READ_ONLY = """
import os, sys

def refuse(event, arguments):
    writes = event == "os.mkdir" or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and str(arguments[0]).startswith({folder!r}):
        raise OSError(30, "Read-only file system")

sys.addaudithook(refuse)
"""

# Intermediate code goes through the same cache as a kernel, but needs no driver to be loaded.
CUPY = """
import os
import deglare.gpu.cuda
from cupy.cuda import compiler

compiler._get_arch_for_options_for_nvrtc = lambda arch: ("-arch=sm_75", "cubin")
compiler._preprocess = lambda *arguments: ""

def build():
    return compiler._compile_module_with_cache("__device__ void f() {}", arch="75", to_ltoir=True)

first = build()
compiler._compile_using_nvrtc_no_warning = None
print("CUPY_CACHE_DIR" in os.environ, build() == first)
"""

OPENINGS = {
    "cpu": "from deglare.gpu.cpu import Cpu; device = Cpu()",
    "real_cuda": "from deglare.gpu.cuda import Cuda; device = Cuda()",
    "emulator": (
        "from tests.devices.emulator import EmulatedGpu; device = EmulatedGpu().__enter__().device"
    ),
}


@pytest.fixture
def start(tmp_path):
    """Starts a process that runs a kernel whose helper lies in another file."""

    def start(opening="cpu", **environment):
        script = RUN.format(folder=str(tmp_path), opening=OPENINGS[opening])
        return run_python(script, **{"DEGLARE_CACHE_DIR": str(tmp_path / "cache")} | environment)

    (tmp_path / "growing.py").write_text(KERNEL)
    (tmp_path / "helper.py").write_text(HELPER.format(step=2, operator="+"))
    return start


def printed(run):
    assert run.returncode == 0, run.stderr
    return int(run.stdout)


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "opening",
    [
        "cpu",
        pytest.param("emulator", marks=pytest.mark.emulated),
        pytest.param("real_cuda", marks=pytest.mark.gpu),
    ],
)
def test_a_restart_compiles_only_when_a_helper_has_changed(request, start, tmp_path, opening):
    request.getfixturevalue(opening)
    assert printed(start(opening)) == 12
    cached = files_in(tmp_path / "cache")
    assert {path.suffix for path in cached} & {".nbc", ".cubin", ".so"}

    assert printed(start(opening)) == 12
    assert files_in(tmp_path / "cache") == cached

    (tmp_path / "helper.py").write_text(HELPER.format(step=3, operator="+"))
    assert printed(start(opening)) == 13
    (tmp_path / "helper.py").write_text(HELPER.format(step=3, operator="*"))
    assert printed(start(opening)) == 30


def test_processes_may_fill_one_cache_at_once(start):
    with ThreadPoolExecutor(3) as pool:
        assert [printed(run) for run in pool.map(start, ["cpu"] * 3)] == [12] * 3
    assert printed(start()) == 12


def test_a_copied_cache_is_read_without_a_write(start, tmp_path):
    """Root may write anywhere, so an audit hook stands in for a read-only mount."""
    assert printed(start()) == 12
    copy = shutil.copytree(tmp_path / "cache", tmp_path / "copy", copy_function=shutil.copyfile)
    (tmp_path / "growing.py").write_text(KERNEL + READ_ONLY.format(folder=str(copy)))
    run = start(DEGLARE_CACHE_DIR=str(copy))
    assert (printed(run), run.stderr) == (12, "")


def test_a_damaged_entry_is_compiled_again(start, tmp_path):
    assert printed(start()) == 12
    (entry,) = (tmp_path / "cache").glob("*grow*")
    entry.write_bytes(entry.read_bytes()[:1000])
    run = start()
    assert (printed(run), run.stderr) == (12, "")
    assert entry.stat().st_size > 1000


def test_no_damage_to_an_entry_goes_unnoticed(tmp_path, monkeypatch):
    monkeypatch.setenv("DEGLARE_CACHE_DIR", str(folder := tmp_path / "cache"))
    cache.save("one", b"machine code")
    cache.save("other", b"other code")
    assert folder.stat().st_mode & 0o777 == 0o700  # its files are run as code
    assert cache.load("one") == b"machine code"
    whole = (folder / "one").read_bytes()
    flipped = (whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(len(whole)))
    for damaged in b"", whole[:-1], bytes(len(whole)), (folder / "other").read_bytes(), *flipped:
        (folder / "one").write_bytes(damaged)
        assert cache.load("one") is None


def test_a_cache_that_cannot_be_made_names_its_setting(start, tmp_path):
    run = start(DEGLARE_CACHE_DIR=str(tmp_path / "helper.py" / "cache"))
    assert printed(run) == 12
    assert "(Not a directory), so each start compiles again. Set DEGLARE_CACHE_DIR" in run.stderr


@pytest.mark.emulated
@pytest.mark.usefixtures("emulator")
def test_cupy_keeps_its_kernels_in_our_cache_and_needs_no_home(tmp_path):
    (tmp_path / "home").touch()  # not even root can make a folder in a file
    folder = tmp_path / "cache"
    run = run_python(CUPY, HOME=str(tmp_path / "home"), DEGLARE_CACHE_DIR=str(folder))
    assert run.stdout.split() == ["False", "True"], run.stderr
    assert [path.suffix for path in folder.iterdir()] == [".ltoir"]
