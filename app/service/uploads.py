"""Takes the image and the mask out of a request's body as it arrives, in memory only.

FastAPI's own form parser would write large uploads to disk, and it refuses `multipart/related`.
"""

from dataclasses import dataclass
from io import BytesIO

from fastapi import HTTPException
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.datastructures import Headers

from deglare.app.files import UnsupportedFileError
from deglare.app.service.problems import mention
from deglare.pipelines.options import InputError

_FORM = b"multipart/form-data"
_RELATED = b"multipart/related"
_ROLES = {b"image": "image", b"file": "image", b"mask": "mask"}


@dataclass(frozen=True, kw_only=True)
class Upload:
    image: bytes
    media_type: str | None
    mask: bytes | None = None


class RawBody:
    """A body that is the image itself."""

    def __init__(self, media_type: str | None) -> None:
        self._media_type = media_type
        self._data = BytesIO()

    def write(self, chunk: bytes) -> None:
        self._data.write(chunk)

    def finish(self) -> Upload:
        # BytesIO hands over its buffer without a copy.
        return Upload(image=self._data.getvalue(), media_type=self._media_type)

    def close(self) -> None:
        self._data.close()


class MultipartBody:
    """A form, or DICOMweb's `multipart/related`, whose parts need no names."""

    def __init__(self, boundary: bytes, *, is_form: bool) -> None:
        self._is_form = is_form
        self._parts: dict[str, BytesIO] = {}
        self._part = BytesIO()
        self._headers: list[tuple[bytearray, bytearray]] = []
        self._media_type: str | None = None
        self._mask_is_optional = False
        self._complete = False
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_begin": lambda: self._headers.append((bytearray(), bytearray())),
                    "on_header_field": lambda data, i, j: self._headers[-1][0].extend(data[i:j]),
                    "on_header_value": lambda data, i, j: self._headers[-1][1].extend(data[i:j]),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._add_to_part,
                    "on_end": self._end,
                },
            )
        except FormParserError:
            raise _malformed("has a boundary that is not valid") from None

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise _malformed("does not follow the multipart format") from None

    def finish(self) -> Upload:
        if not self._complete:
            raise _malformed("ends before its closing boundary")
        if "image" not in self._parts:
            raise InputError("The body has no image. Send the file in the form field `image`.")
        mask = self._parts["mask"].getvalue() if "mask" in self._parts else None
        return Upload(
            image=self._parts["image"].getvalue(),
            media_type=self._media_type,
            mask=None if self._mask_is_optional and not mask else mask,
        )

    def _begin_part(self) -> None:
        headers = {bytes(name).lower(): value.decode("latin-1") for name, value in self._headers}
        self._headers.clear()
        _, disposition = parse_options_header(headers.get(b"content-disposition"))
        name = disposition.get(b"name", b"")
        role = _ROLES.get(name, None if self._is_form else "image")
        if role is None:
            raise InputError(
                f"Unknown form field{mention(name.decode('latin-1'))}. The fields are `image` and "
                "`mask`; options go in the query string."
            )
        if role in self._parts:
            raise InputError(f"The body has more than one {role}. Send one in each request.")
        if role == "image":
            self._media_type = headers.get(b"content-type")
        else:
            # A browser sends a file input that was left blank as an empty part with no file name.
            self._mask_is_optional = disposition.get(b"filename") == b""
        self._part = self._parts[role] = BytesIO()

    def _add_to_part(self, data: bytes, start: int, end: int) -> None:
        self._part.write(memoryview(data)[start:end])

    def _end(self) -> None:
        self._complete = True

    def close(self) -> None:
        """The parser's callbacks form a cycle, which would keep the parts until a collection."""
        self._parser.callbacks = {}


def open_body(headers: Headers) -> RawBody | MultipartBody:
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise UnsupportedFileError("The body has a Content-Encoding. Send the file as it is.")
    content_type = headers.get("content-type")
    media_type, parameters = parse_options_header(content_type)
    if media_type.strip() not in (_FORM, _RELATED):
        return RawBody(content_type)
    if not parameters.get(b"boundary"):
        raise _malformed("has no boundary in its Content-Type")
    return MultipartBody(parameters[b"boundary"], is_form=media_type.strip() == _FORM)


def _malformed(fault: str) -> HTTPException:
    return HTTPException(
        400,
        f"The multipart body {fault}. Let your HTTP library write both the body and its "
        "Content-Type, or send the file alone as the raw body.",
    )
