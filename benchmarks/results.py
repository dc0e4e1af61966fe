"""Stores tables with the hardware and commit that gave them, and writes them into the docs."""

import json
import os
import platform
import re
import subprocess
from datetime import date
from pathlib import Path
from typing import TypeAlias

Row: TypeAlias = dict[str, str | float]
Tables: TypeAlias = dict[str, list[Row]]

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
TABLE = re.compile(r"<!-- table: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def markdown(rows: list[Row]) -> str:
    rule = ["---" if isinstance(value, str) else "--:" for value in rows[0].values()]
    lines = [list(rows[0]), rule, *([_cell(value) for value in row.values()] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def store(name: str, tables: Tables, *, device: str) -> None:
    """Replace these tables in the named file, and keep its others."""
    path = RESULTS / f"{name}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    describe = ["git", "describe", "--always"]
    run = {
        "hardware": f"{_processor()}, {os.cpu_count()} cores",
        "device": device,
        "commit": subprocess.run(describe, cwd=ROOT, capture_output=True, text=True).stdout.strip(),
        "date": date.today().isoformat(),
    }
    for table, rows in tables.items():
        rounded = [{key: _rounded(value) for key, value in row.items()} for row in rows]
        stored[table] = run | {"rows": rounded}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n")


def with_tables(page: str) -> str:
    files = [json.loads(path.read_text()) for path in sorted(RESULTS.glob("*.json"))]

    def table(marker: re.Match[str]) -> str:
        runs = [stored[marker[1]] for stored in files if marker[1] in stored]
        parts = [
            f"{markdown(run['rows'])}\n\n*{run['hardware']}; {run['device']}.*" for run in runs
        ]
        return "\n".join([f"<!-- table: {marker[1]} -->", "\n\n".join(parts), "<!-- end -->"])

    return TABLE.sub(table, page)


def write_docs() -> None:
    for page in (ROOT / "docs").glob("*.md"):
        page.write_text(with_tables(page.read_text()))


def _rounded(value: str | float) -> str | float:
    return value if isinstance(value, str) else float(f"{value:.3g}")


def _cell(value: str | float) -> str:
    return value if isinstance(value, str) else f"{_rounded(value):,g}"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.processor()
