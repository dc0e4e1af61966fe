"""The README and the manual hold together, and their examples run."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks.results import ROOT, with_tables
from deglare.pipelines.phantom import phantom
from tests.pipelines.scenes import frame_of
from tests.service.servers import environment, serving

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README.read_text()
    ] == []


@each_page
def test_tables_show_the_stored_results(page):
    assert with_tables(page.read_text()) == page.read_text()
    assert "-->\n\n<!-- end -->" not in page.read_text()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_first_curl_prints_what_the_readme_shows(tmp_path):
    lines = example("README.md", "console").splitlines()
    script = "\n".join(line.removeprefix("$ ") for line in lines if line.startswith("$"))
    with serving() as server:
        command = ["sh", "-ec", script.replace("http://127.0.0.1:8000", server.url)]
        env = environment() | {"no_proxy": "*"}
        printed = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    shown = [line.partition("…")[0] for line in lines if not line.startswith("$")]
    for line, start in zip(printed.splitlines(), shown, strict=True):
        assert line.startswith(start)
    with Image.open(tmp_path / "filled.png") as filled:
        assert filled.size == (960, 720)


def test_the_python_example(tmp_path):
    Image.fromarray(phantom().image).save(tmp_path / "frame.jpg")
    command = [sys.executable, "-c", example("docs/python.md", "python")]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert re.fullmatch(r"[0-2]\.\d% glare, on the (cpu|cuda)\n", printed)
    assert (tmp_path / "filled.png").exists()


def test_the_example_kernel(tmp_path, monkeypatch):
    imports = "from deglare.pipelines.frame import *\nfrom deglare.gpu.language import *\n"
    (tmp_path / "example_kernel.py").write_text(imports + example("docs/architecture.md", "python"))
    monkeypatch.syspath_prepend(tmp_path)
    from example_kernel import find_clipped

    image = phantom().image
    assert np.array_equal(find_clipped(frame_of(image)), image.min(axis=2) >= 250)
