"""Runs the manual's examples, and holds its tables to the code."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
from prometheus_client.parser import text_string_to_metric_families

from deglare.app.service.queries import ProcessQuery
from deglare.app.settings import Settings
from tests.files.samples import dicom_file, image_file, pixels_of

DOCS = Path(__file__).parents[2] / "docs"


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / "api.md").read_text(), re.DOTALL)


def table(page, heading=""):
    """The second cell of each row under `heading`, by the code in its first."""
    text = (DOCS / page).read_text()
    if heading:
        text = text.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^\| `([^`]+)` \| ?(.*?) ?\|", text, re.MULTILINE))


@pytest.fixture
def run_example(server, rgb, tmp_path):
    marks = np.zeros(rgb.shape[:2], np.uint8)
    marks[30:40, 30:40] = 255
    (tmp_path / "frame.jpg").write_bytes(image_file(rgb, "JPEG", quality=95))
    (tmp_path / "marks.png").write_bytes(image_file(marks))
    (tmp_path / "scan.dcm").write_bytes(dicom_file(rgb))

    def run(command, language):
        (example,) = examples(language)
        script = example.replace("http://127.0.0.1:8000", server.url)
        env = os.environ | {"KEY": "key", "no_proxy": "*"}
        return subprocess.check_output([*command, script], cwd=tmp_path, env=env, text=True)

    return run


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_examples(run_example, tmp_path, rgb):
    run_example(["sh", "-ec"], "sh")
    frame = pixels_of((tmp_path / "frame.jpg").read_bytes())
    changed = (pixels_of((tmp_path / "marks-filled.png").read_bytes()) != frame).any(axis=2)
    assert changed.sum() == changed[30:40, 30:40].sum() > 0
    assert (tmp_path / "diffuse.jpg").read_bytes().startswith(b"\xff\xd8")
    with zipfile.ZipFile(tmp_path / "outputs.zip") as archive:
        assert archive.read("filled.png") == (tmp_path / "filled.png").read_bytes()
    assert pydicom.dcmread(tmp_path / "filled.dcm").pixel_array.shape == rgb.shape


def test_the_python_example(run_example, tmp_path):
    printed = run_example([sys.executable, "-c"], "python")
    mask = pixels_of((tmp_path / "mask.png").read_bytes())
    assert printed == f"{np.mean(mask > 0):.1%} glare\n"


def test_the_sample_replies_and_the_statistics_are_real(client, png):
    result, problem = map(json.loads, examples("json"))
    for preset in ("clinical", "paper"):
        real = client.post(f"/v1/process?preset={preset}", content=png).json()
        assert list(real) == list(result)
        assert set(real["stats"]) <= set(table("api.md", "Replies of `/v1/process`"))
    assert client.post("/v1/mask?sensitivity=2").json()["detail"] == problem["detail"]


def test_every_option_is_listed():
    assert set(table("api.md", "Options")) == set(ProcessQuery.model_fields)


def test_every_setting_is_listed_with_its_default():
    def shown(field):
        if field.default_factory:
            return "computed"
        return "none" if field.default in (None, ()) else f"`{field.default}`".lower()

    fields = Settings.model_fields
    assert table("settings.md") == {f"DEGLARE_{k.upper()}": shown(f) for k, f in fields.items()}


def test_every_metric_is_listed(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    served = {family.name for family in families if family.name.startswith("deglare")}
    assert {name.removesuffix("_total") for name in table("operations.md", "Metrics")} == served
