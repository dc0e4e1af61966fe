"""The part of Orthanc's REST API that the bridge uses. It can add instances, and nothing more."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, TypeVar

import httpx
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_pascal

from deglare.app.bridge.errors import GoneError, LastingError, PassingError
from deglare.app.bridge.peer import Peer, json_field
from deglare.gpu.errors import DeglareError

IDENTIFIER = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{8}){4}")
UNKNOWN_RESOURCE = "17"  # Orthanc's own error code
END_OF_LOG = 2**31 - 1  # Orthanc gives sequence numbers as 32-bit integers

T = TypeVar("T")
Tags = dict[str, Any]
Time = Annotated[
    datetime, BeforeValidator(lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC))
]


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal)


class Resource(_Reply):
    id: str = Field(alias="ID")


class Change(Resource):
    seq: int
    change_type: str
    date: Time


class Changes(_Reply):
    changes: list[Change]
    done: bool
    last: int


class Series(Resource):
    instances: list[str]
    last_update: Time
    main_dicom_tags: Tags


class _Stored(_Reply):
    status: str
    parent_study: str | None = None


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Orthanc(Peer):
    """Resources go by Orthanc's identifiers, which are hashes and show no DICOM attribute."""

    name = "Orthanc"
    credentials = "DEGLARE_ORTHANC_USER and DEGLARE_ORTHANC_PASSWORD"

    def changes(self, *, after: int, limit: int) -> Changes:
        return self._read(Changes, self.request("changes", query={"since": after, "limit": limit}))

    def last_sequence_number(self) -> int:
        """The highest number ever given to a change, even if that change has been deleted."""
        return self.changes(after=END_OF_LOG, limit=1).last

    def all_series(self) -> list[str]:
        # In one reply: paging by offset would skip series while others are deleted.
        return self._read(list[str], self.request("series"))

    def series(self, series: str) -> Series:
        return self._read(Series, self.request(f"series/{series}"))

    def series_in(self, study: str) -> list[Series]:
        return self._read(list[Series], self.request(f"studies/{study}/series"))

    def study_of(self, instance: str) -> str:
        return self._read(Resource, self.request(f"instances/{instance}/study")).id

    def tags(self, instance: str) -> Tags:
        return self._read(Tags, self.request(f"instances/{instance}/simplified-tags"))

    def file(self, instance: str) -> bytes:
        return self.request(f"instances/{instance}/file").content

    def store(self, dicom: bytes, *, study: str) -> None:
        """Add an instance. Orthanc keeps one copy of an instance that it is given twice."""
        stored = self._read(_Stored, self.request("instances", dicom=dicom))
        if stored.status not in ("Success", "AlreadyStored"):
            raise LastingError("Orthanc refused a derived instance. Check its incoming filters.")
        if stored.parent_study != study:
            raise LastingError("Orthanc filed a derived instance outside its source's study.")

    def _read(self, shape: type[T], reply: httpx.Response) -> T:
        try:
            value: T = _adapter(shape).validate_json(reply.content)
        except ValidationError:
            raise PassingError("The reply is not Orthanc's. Check --orthanc.") from None
        return value

    def _error(self, reply: httpx.Response) -> DeglareError:
        # Orthanc says so by its code or with no body. A proxy's 404 page must not drop work.
        names_resource = IDENTIFIER.search(reply.request.url.path)
        unknown = not reply.content or json_field(reply, "OrthancStatus") == UNKNOWN_RESOURCE
        if reply.status_code == 404 and unknown and names_resource:
            return GoneError()
        return super()._error(reply)

    def _cause(self, reply: httpx.Response) -> str:
        return json_field(reply, "OrthancError")  # A fixed phrase; "Details" can quote the file.
