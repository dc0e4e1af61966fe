"""`report.csv`: a row for each input."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path

from deglare.app.batch.errors import RunError
from deglare.app.batch.ledger import Row
from deglare.app.batch.records import Summary
from deglare.app.batch.text import cell, name_cell

COLUMNS = ("file", "status", *Summary.model_fields, "detail", "source")
# Excel takes a file for UTF-8 only if it starts with a byte order mark.
_ENCODING = "utf-8-sig"
_START = "file,status,glare_fraction,".encode(_ENCODING)


def withdraw_report(path: Path) -> None:
    """Delete the last run's report, which would mislead if this run were killed."""
    if not os.path.lexists(path):
        return
    with path.open("rb") as file:
        if file.read(len(_START)) != _START:
            raise RunError(
                f"{path} is in the way: it is not a report as deglare writes them. Move it away, "
                "or choose another --out."
            )
    path.unlink()


def write_report(path: Path, rows: Iterable[Row], *, drafts: Path) -> None:
    draft = drafts / path.name
    with draft.open("w", encoding=_ENCODING, newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(map(_cells, rows))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _cells(row: Row) -> dict[str, object]:
    figures = {
        column: f"{value:.6f}" if isinstance(value, float) else value
        for column, value in row.summary or ()
    }
    return figures | {
        "file": name_cell(row.name),
        "status": row.verdict.status,
        "detail": cell(row.verdict.detail),
        "source": cell(row.source),
    }
