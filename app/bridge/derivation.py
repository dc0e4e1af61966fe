"""Completes one instance: stores those of its derived instances that its study lacks.

Orthanc, not the state file, is the record of what was done. So the step can be repeated after any
crash, with a lost state, and with a service whose new version or device would mint other UIDs.
"""

import logging
from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO

from pydicom import dcmread

from deglare.app.bridge.errors import GoneError, LastingError
from deglare.app.bridge.orthanc import Orthanc, Tags
from deglare.app.bridge.selection import Selection
from deglare.app.bridge.service import PRESET, Service
from deglare.app.files.dicom.marking import is_own_output, protocol_name
from deglare.pipelines.options import Output

log = logging.getLogger(__name__)


class Derivation:
    def __init__(
        self, orthanc: Orthanc, service: Service, selection: Selection, outputs: Sequence[Output]
    ) -> None:
        self._orthanc, self._service, self._selection = orthanc, service, selection
        # Synthesised pixels never reach the archive ahead of the map that shows where they are.
        self._outputs = sorted(outputs, key=lambda output: output != "repaired")
        # Each image of a study asks about all the study's derived instances.
        self._sources_of = lru_cache(maxsize=30_000)(self._read_sources)

    def complete(self, instance: str) -> None:
        tags = self._orthanc.tags(instance)
        if not self._selection.may_take(tags):
            return
        if objection := self._selection.objection(tags):
            log.info("Skipped", extra={"instance": instance, "reason": objection})
            return

        study = self._orthanc.study_of(instance)
        missing = self._missing(tags["SOPInstanceUID"], study)
        if not missing:
            return

        # All outputs are asked for, so that none depends on which others happen to be missing.
        files = self._service.process(self._orthanc.file(instance), self._outputs)
        derived = dict(zip(self._outputs, files, strict=True))
        for output, file in derived.items():
            _check(file, output, source=tags)

        self._orthanc.study_of(instance)  # Raises if it was deleted meanwhile: do not revive it.
        for output in missing:
            self._orthanc.store(derived[output], study=study)
        log.info("Stored", extra={"instance": instance, "outputs": missing})

    def _missing(self, source_uid: str, study: str) -> list[Output]:
        present = {
            series.main_dicom_tags.get("ProtocolName")
            for series in self._orthanc.series_in(study)
            if is_own_output(series.main_dicom_tags.get("Manufacturer"))
            and any(self._derives_from(instance, source_uid) for instance in series.instances)
        }
        return [output for output in self._outputs if protocol_name(PRESET, output) not in present]

    def _derives_from(self, instance: str, source_uid: str) -> bool:
        try:
            return source_uid in self._sources_of(instance)
        except GoneError:  # It is the derived instance that went, not the source.
            return False

    def _read_sources(self, instance: str) -> list[str]:
        items = self._orthanc.tags(instance).get("SourceImageSequence") or []
        return [item.get("ReferencedSOPInstanceUID") for item in items]


def _check(file: bytes, output: Output, *, source: Tags) -> None:
    """Let nothing into the archive that could replace an original, or come back as a new one."""
    try:
        derived = dcmread(BytesIO(file), stop_before_pixels=True)
        sound = (
            is_own_output(derived.Manufacturer)
            and derived.ProtocolName == protocol_name(PRESET, output)
            and derived.StudyInstanceUID == source["StudyInstanceUID"]
            and derived.SeriesInstanceUID != source["SeriesInstanceUID"]
            and derived.SOPInstanceUID != source["SOPInstanceUID"]
            and derived.SourceImageSequence[0].ReferencedSOPInstanceUID == source["SOPInstanceUID"]
        )
    except Exception:  # pydicom raises many kinds, and their messages quote the file.
        sound = False
    if not sound:
        raise LastingError(f"The service's reply is not this instance's {output} image.")
