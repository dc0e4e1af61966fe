"""The benchmarks run. Nothing here depends on how fast."""

import json

from benchmarks import frames, quality, results
from tests.devices.interpreter import run_python
from tests.pipelines.scenes import CPU

IN_MINIATURE = """
import contextlib, pathlib, sys
sys.modules.update(dict.fromkeys({hidden}))
from benchmarks import __main__, frames, results, stages, timing
from deglare.gpu.cache import cache_folder
frames.SIZES.update(dict.fromkeys(frames.SIZES, (96, 128)))
timing.SECONDS_PER_FIGURE, timing.LEAST_RUNS, timing.TURNS, stages.RUNS = 0, 1, 1, 1
if "httpx" not in {hidden}:
    from benchmarks import requests
    requests.REQUESTS.update(dict.fromkeys(requests.REQUESTS, 4))
    requests.TemporaryDirectory = lambda: contextlib.nullcontext(cache_folder())  # no first start
results.RESULTS, results.write_docs = pathlib.Path({folder!r}), lambda: None
sys.argv = ["", "--device", "cpu", "--save", "test", "--only", {sections!r}]
__main__.main()
"""


def tables_of(sections, folder, *, hidden=()):
    run = run_python(IN_MINIATURE.format(hidden=hidden, folder=str(folder), sections=sections))
    assert run.returncode == 0, run.stderr
    return json.loads((folder / "test.json").read_text())


def test_the_computing_sections_need_only_what_a_gpu_machine_has(tmp_path):
    hidden = "fastapi", "httpx", "pydantic", "psutil", "scipy", "sklearn", "skimage", "imagecodecs"
    tables = tables_of("process,stream,stages,scaling", tmp_path, hidden=hidden)
    assert set(tables) == {"process", "outputs", "stream", "stages", "holes", "memory"}


def test_the_other_sections_give_the_stored_columns(tmp_path):
    stored = json.loads((results.RESULTS / "cpu.json").read_text())
    tables = tables_of("peers,requests", tmp_path)
    assert set(tables) == {"peers", "throughput", "latency", "start"}
    for name, table in tables.items():
        assert list(table["rows"][0]) == list(stored[name]["rows"][0])


def test_the_papers_checks_favour_the_clinical_preset(monkeypatch):
    monkeypatch.setattr(quality, "SEEDS", range(4))
    rows = {row["Image"]: row for row in quality.measure(CPU, frames.Frames([], 1, []))["phantoms"]}
    peer = rows["Threshold + Telea"]
    for output in ("filled", "diffuse"):
        row = rows[f"clinical `{output}`"]
        assert row["PSNR on glare, dB"] > peer["PSNR on glare, dB"]
        assert row["CoV × input's"] < peer["CoV × input's"]
        assert row["Gradient × input's"] < 0.15
    assert rows["paper `filled`"]["Gradient × input's"] < 0.5
