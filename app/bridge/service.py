"""The bridge's client of the deglare service."""

from collections.abc import Sequence
from io import BytesIO

import httpx
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from deglare.app.bridge.errors import PassingError
from deglare.app.bridge.peer import Peer, json_field
from deglare.pipelines.options import Output, Preset

# Not a setting: the paper preset darkens pale lesions, and these images enter a patient's record.
PRESET: Preset = "clinical"


class Service(Peer):
    name = "The service"
    credentials = "DEGLARE_API_KEYS"

    def check_ready(self) -> None:
        """Raise unless the service takes work, and takes our key."""
        self.request("readyz")
        self.request("v1/info")

    def process(self, dicom: bytes, outputs: Sequence[Output]) -> list[bytes]:
        """The derived instances of a DICOM file, one for each output."""
        query = {"format": "dicom", "outputs": ",".join(outputs), "preset": PRESET}
        reply = self.request("v1/process", query=query, dicom=dicom)
        try:
            parts = _parts(reply)
        except (KeyError, FormParserError):
            parts = []
        if len(parts) != len(outputs):
            raise PassingError("The service's reply is cut short, or is not DICOM.")
        return parts

    def _cause(self, reply: httpx.Response) -> str:
        return json_field(reply, "detail")


def _parts(reply: httpx.Response) -> list[bytes]:
    """The bodies of a multipart reply's complete parts."""
    parts: list[bytes] = []
    body = BytesIO()

    def add(data: bytes, start: int, end: int) -> None:
        body.write(data[start:end])

    def finish() -> None:
        nonlocal body
        parts.append(body.getvalue())
        body = BytesIO()

    _, parameters = parse_options_header(reply.headers["Content-Type"])
    parser = MultipartParser(parameters[b"boundary"], {"on_part_data": add, "on_part_end": finish})
    parser.write(reply.content)
    return parts
