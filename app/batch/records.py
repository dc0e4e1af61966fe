"""What is remembered of an input's results. The ledger stores these as JSON."""

import os
from typing import NamedTuple, Self

from pydantic import BaseModel


class Stamp(NamedTuple):
    """Changes whenever a file does, even if a tool then sets its modification time back."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Summary(BaseModel, frozen=True):
    """An input's figures in the report. Shares are means over its frames."""

    glare_fraction: float | None
    repaired_fraction: float | None
    width: int
    height: int
    frames: int
    device: str


class Written(BaseModel, frozen=True):
    """One file, as it was written."""

    ending: str
    """What follows the input's name, such as `mask.png` or `0002.mask.png`."""
    size: int
    modified_ns: int
    crc32: int


class Product(BaseModel, frozen=True):
    """One output in one format: a file, or a file for each frame."""

    recipe: str
    """The version and the options that made it."""
    summary: Summary
    files: list[Written]


class Record(BaseModel, frozen=True):
    """All that was made from one input's bytes."""

    stamp: Stamp
    sha256: str
    products: dict[str, Product]
    """By output and format, such as `mask png`."""
