"""Compiled kernels outlive a process, and never outlive their source."""

from concurrent.futures import ThreadPoolExecutor

import pytest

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

OPENINGS = {
    "cpu": "from deglare.gpu.cpu import Cpu; device = Cpu()",
    "real_cuda": "from deglare.gpu.cuda import Cuda; device = Cuda()",
    "emulator": (
        "from tests.devices.emulator import EmulatedGpu; device = EmulatedGpu().__enter__().device"
    ),
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a process that runs a kernel whose helper lies in another file."""

    monkeypatch.delenv("CUPY_CACHE_DIR", raising=False)  # set by any import of the CUDA device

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


def test_a_cache_that_cannot_be_written_names_its_setting(start, tmp_path):
    run = start(DEGLARE_CACHE_DIR=str(tmp_path / "helper.py" / "cache"))
    assert "Set DEGLARE_CACHE_DIR to a writable folder" in run.stderr


@pytest.mark.emulated
@pytest.mark.usefixtures("emulator")
def test_cupy_needs_no_writable_home(tmp_path, monkeypatch):
    monkeypatch.delenv("CUPY_CACHE_DIR")
    (tmp_path / "home").touch()  # not even root can make a folder in a file
    cache = tmp_path / "cache"
    run = run_python(
        "import deglare.gpu.cuda", HOME=str(tmp_path / "home"), DEGLARE_CACHE_DIR=str(cache)
    )
    assert run.returncode == 0, run.stderr
    assert (cache / "cupy").is_dir()
    assert cache.stat().st_mode & 0o777 == 0o700  # its files are run as code
