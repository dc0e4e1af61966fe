"""What lies where in an output folder. Later releases must go on finding it there."""

import re
from pathlib import Path

from deglare.app.job import SUFFIXES
from deglare.pipelines.options import OUTPUTS

REPORT = "report.csv"
STATE = ".deglare"
LEDGER = Path(STATE, "ledger.sqlite")
DRAFTS = Path(STATE, "drafts")

_OUTPUT_NAME = re.compile(
    rf".+\.({'|'.join(OUTPUTS)})({'|'.join(map(re.escape, SUFFIXES.values()))})", re.DOTALL
)


def output_path(out: Path, name: Path, ending: str) -> Path:
    """Such as `out/2026/a.jpg.mask.png`, for the name `2026/a.jpg` and the ending `mask.png`."""
    return out / f"{name}.{ending}"


def is_output(path: Path) -> bool:
    """Whether a file lies in some run's output folder, under a name that runs write."""
    if path.name == REPORT:
        return (path.parent / LEDGER).exists()
    return bool(_OUTPUT_NAME.fullmatch(path.name)) and any(
        (folder / LEDGER).exists() for folder in path.parents
    )
