"""What a request asks for, in its query string and its `Accept` header."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeVar

from pydantic import Field, field_validator
from python_multipart.multipart import parse_options_header

from deglare.app.job import MEDIA_TYPES, FileFormat, Options
from deglare.pipelines.options import DEFAULT_OUTPUTS, InputError, Output

Container = Literal["file", "json", "zip", "related"]
_Choice = TypeVar("_Choice")


@dataclass(frozen=True, kw_only=True)
class Order:
    """The files to make, and what they are sent in."""

    outputs: tuple[Output, ...]
    format: FileFormat
    container: Container
    options: Options


class ImageQuery(Options):
    format: FileFormat | None = Field(
        default=None,
        description="By default what `Accept` asks for, or else PNG. DICOM needs a DICOM input.",
    )

    def order(self, output: Output, *, accept: str) -> Order:
        format = self.format or _negotiate(accept, _IMAGE_TYPES)
        return Order(outputs=(output,), format=format, container="file", options=_options(self))


class ProcessQuery(Options):
    outputs: list[Output] = Field(
        default=list(DEFAULT_OUTPUTS),
        description="The images to make. Repeat the parameter, or put commas between the names.",
    )
    format: Literal["json", "zip", "dicom"] | None = Field(
        default=None,
        description="By default what `Accept` asks for, or else JSON. `dicom` gives "
        "`multipart/related`, and needs a DICOM input.",
    )
    image_format: FileFormat | None = Field(
        default=None, description="The format of the files inside JSON or zip. By default PNG."
    )

    @field_validator("outputs", mode="before")
    @classmethod
    def _split(cls, values: list[str]) -> list[str]:
        return list(dict.fromkeys(name.strip() for value in values for name in value.split(",")))

    def order(self, *, accept: str) -> Order:
        asked = self.format or _negotiate(accept, _PROCESS_TYPES)
        if asked == "dicom" and self.image_format not in (None, "dicom"):
            raise InputError("A DICOM reply holds only DICOM files. Leave out `image_format`.")
        return Order(
            outputs=tuple(self.outputs),
            format="dicom" if asked == "dicom" else self.image_format or "png",
            container="related" if asked == "dicom" else asked,
            options=_options(self),
        )


_IMAGE_TYPES = {media_type: format for format, media_type in MEDIA_TYPES.items()}
_PROCESS_TYPES: dict[str, Literal["json", "zip", "dicom"]] = {
    "application/json": "json",
    "application/zip": "zip",
    "multipart/related": "dicom",
    "application/dicom": "dicom",
}


def _options(query: Options) -> Options:
    """The options alone: derived DICOM UIDs depend on them, and must not depend on the route."""
    return Options(**{name: getattr(query, name) for name in Options.model_fields})


def _negotiate(accept: str, offers: Mapping[str, _Choice]) -> _Choice:
    """The offer that `Accept` likes best. The first wins a tie, and wins if none is liked."""
    weights = _parse_accept(accept)

    def liking(media_type: str) -> tuple[float, bool]:
        ranges = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        weight = next((weights[each] for each in ranges if each in weights), 0)
        return weight, weight > 0 and media_type in weights

    return offers[max(offers, key=liking)]


@lru_cache(maxsize=32)
def _parse_accept(accept: str) -> dict[str, float]:
    weights = {}
    for item in accept.split(","):
        media_range, parameters = parse_options_header(item)
        try:
            weights[media_range.decode("latin-1").strip()] = float(parameters.get(b"q", 1))
        except ValueError:
            continue
    return weights
