"""A second run into the same folder: what it skips, makes again, and refuses to touch."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import deglare
from deglare.app.batch import ledger
from tests.batch.runs import contents, expected, picture, put, report, rows, run
from tests.files.samples import image_file, tiff_file, tissue


def test_a_second_run_computes_nothing_and_reports_everything(archive, out, computed):
    run(archive, "--out", out)
    first = rows(out)
    computed.clear()
    assert "2 already done" in run(archive, "--out", out)
    assert not computed
    assert rows(out) == first


def test_copies_of_both_folders_need_no_work(archive, out, tmp_path, computed):
    run(archive, "--out", out)
    for folder in archive, out:
        shutil.copytree(folder, tmp_path / "new" / folder.name, copy_function=shutil.copy)
    computed.clear()
    assert "2 already done" in run(tmp_path / "new/archive", "--out", tmp_path / "new/out")
    assert not computed
    assert len(rows(tmp_path / "new/out")) == 2


def test_a_changed_input_is_noticed_though_its_size_and_time_are_not(archive, out, computed):
    source = put(archive / "c.bmp", image_file(tissue(seed=1), "BMP"))
    run(archive, "--out", out)
    before = source.stat()
    source.write_bytes(image_file(tissue(seed=2), "BMP"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    computed.clear()
    assert "c.bmp has changed" in run(archive, "--out", out)
    assert computed == [source.read_bytes()]
    assert contents(out) == expected(contents(archive))


def test_no_result_of_an_inputs_old_bytes_stays(tmp_path, out):
    source = put(tmp_path / "a.tif", tiff_file(tissue(seed=1), tissue(seed=2)))
    run(source, "--out", out, "--outputs", "filled,overlay")
    source.write_bytes(tiff_file(tissue(seed=3)))
    run(source, "--out", out, "--outputs", "filled")
    assert contents(out) == expected({"a.tif": source.read_bytes()}, outputs=["filled"])


def test_an_input_that_has_gone_bad_keeps_its_results(archive, out):
    run(archive, "--out", out)
    results = contents(out)
    (archive / "a.png").write_bytes(b"")
    run(archive, "--out", out, status=1)
    assert contents(out) == results


def test_each_output_follows_the_options_it_was_last_made_with(archive, out):
    inputs = contents(archive)
    run(archive, "--out", out)
    assert "2 done" in run(archive, "--out", out, "--outputs", "diffuse", "--strength", "0.25")
    weak = expected(inputs, outputs=["diffuse"], strength=0.25)
    assert contents(out) == expected(inputs) | weak != expected(inputs)
    assert "2 already done" in run(archive, "--out", out, "--outputs", "mask")
    assert "2 done" in run(archive, "--out", out)
    assert contents(out) == expected(inputs)


def test_another_version_computes_again(archive, out, monkeypatch):
    run(archive, "--out", out)
    monkeypatch.setattr(deglare, "__version__", "99.0")
    assert "2 done" in run(archive, "--out", out)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: os.truncate(path, 50)])
def test_a_deleted_or_truncated_output_is_made_again(archive, out, harm):
    run(archive, "--out", out)
    harm(out / "a.png.filled.png")
    assert "1 done, 1 already done" in run(archive, "--out", out)
    assert contents(out) == expected(contents(archive))


def test_an_edited_output_is_never_replaced(archive, out):
    run(archive, "--out", out)
    put(out / "a.png.mask.png", picture(9))
    assert "is in the way" in run(archive, "--out", out, "--preset", "paper", status=1)
    assert (out / "a.png.mask.png").read_bytes() == picture(9)


@pytest.mark.parametrize("linked", [False, True])
def test_a_users_file_under_an_outputs_name_is_never_replaced(archive, linked):
    if linked:
        (archive / "a.png.filled.png").symlink_to("a.png")
    else:
        put(archive / "a.png.filled.png", picture(9))
    before = contents(archive)
    run(archive, "--out", archive, status=1)
    assert report(archive)["a.png"] == "failed"
    assert contents(archive).items() >= before.items()
    assert not (archive / "a.png.mask.png").exists()


def test_a_users_own_report_is_never_replaced(archive):
    put(archive / "report.csv", b"patient,finding\n")
    assert "is in the way" in run(archive, "--out", archive, status=3)
    assert (archive / "report.csv").read_bytes() == b"patient,finding\n"


@pytest.mark.parametrize("outputs", ["filled", "overlay"])
def test_another_input_cannot_take_a_name_that_has_results(archive, out, tmp_path, outputs):
    run(archive, "--out", out)
    results = contents(out)
    other = put(tmp_path / "other/a.png", picture(9))
    assert str(archive / "a.png") in run(other, "--out", out, "--outputs", outputs, status=1)
    assert contents(out) == results
    statuses = {row["source"]: row["status"] for row in rows(out)}
    assert (statuses[str(archive / "a.png")], statuses[str(other)]) == ("done", "failed")

    for result in out.glob("a.png.*"):
        result.unlink()
    run(other, "--out", out)
    assert [row["source"] for row in rows(out) if row["file"] == "a.png"] == [str(other)]


def test_a_frame_and_a_file_cannot_share_a_name(tmp_path, out):
    put(tmp_path / "in/a", tiff_file(tissue(seed=1), tissue(seed=2)))
    put(tmp_path / "in/a.0001", picture(3))
    run(tmp_path / "in", "--out", out, status=1)
    (winner,) = (name for name, status in report(out).items() if status == "done")
    assert contents(out) == expected({winner: (tmp_path / "in" / winner).read_bytes()})


def test_the_report_covers_every_run_but_forgets_bad_files_that_are_gone(archive, out, tmp_path):
    bad = put(archive / "bad.png", b"")
    run(archive, "--out", out, status=1)
    run(put(tmp_path / "c.png", picture(3)), "--out", out)
    done = dict.fromkeys(["a.png", "2026/b.jpg", "c.png"], "done")
    assert report(out) == done | {"bad.png": "failed"}
    bad.unlink()
    run(archive, "--out", out)
    assert report(out) == done


def test_a_damaged_ledger_can_be_deleted(archive, out):
    run(archive, "--out", out)
    (out / ".deglare/ledger.sqlite").write_bytes(b"damaged" * 999)
    assert "is damaged. Delete it" in run(archive, "--out", out, status=3)
    (out / ".deglare/ledger.sqlite").unlink()
    assert "2 done" in run(archive, "--out", out)


def test_a_ledger_of_version_1_opens(tmp_path, out, monkeypatch, computed):
    put(tmp_path / "in/a.png", b"\x89PNG, as it was")
    put(out / "a.png.mask.png", b"its mask")
    write_ledger(out, Path(__file__).with_name("ledger-version-1.sql").read_text())
    monkeypatch.setattr(deglare, "__version__", "0.1.0")
    assert "1 already done" in run(tmp_path / "in", "--out", out, "--outputs", "mask")
    assert not computed
    assert report(out, "glare_fraction") == {"a.png": "0.125000", "b.png": "0.250000"}


def test_a_ledger_of_a_later_version_is_refused(archive, out):
    write_ledger(out, f"PRAGMA user_version = {ledger.FORMAT_VERSION + 1}")
    assert "newer deglare" in run(archive, "--out", out, status=3)


def write_ledger(out, script):
    with closing(sqlite3.connect(put(out / ".deglare/ledger.sqlite", b""))) as database:
        database.executescript(script)
