"""Writes one output as a derived instance in its source's study."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from isal import isal_zlib
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.tag import Tag

import deglare
from deglare.app.files.dicom.inheritance import copy_attribute, inherit
from deglare.app.files.dicom.marking import MANUFACTURER, protocol_name
from deglare.app.files.dicom.parsing import parse
from deglare.app.files.dicom.pixel_data import LOSSY_METHODS
from deglare.app.files.dicom.visible_light import sop_class_of
from deglare.app.files.picture import Picture
from deglare.app.files.privacy import reading
from deglare.pipelines.options import OUTPUTS, InputError, Output, Preset

_NAMESPACE = uuid.UUID("6f1d5c0e-8b0a-4c55-9a53-2f6e1d7c4b19")
_SERIES_DESCRIPTIONS: dict[Output, str] = {
    "mask": "deglare mask: where the glare is",
    "diffuse": "deglare diffuse: glare subtracted, some pixels synthesised",
    "filled": "deglare filled: glare replaced by synthesised pixels",
    "specular": "deglare specular: estimated glare, synthesised",
    "repaired": "deglare repaired: map of the synthesised pixels",
    "overlay": "deglare overlay: glare outlined with synthesised pixels",
}
# A single 8-bit frame from one of these keeps its kind, whose modality is fixed.
_STILL_CLASSES = {
    uid.VLEndoscopicImageStorage: (uid.VLEndoscopicImageStorage, "ES"),
    uid.VideoEndoscopicImageStorage: (uid.VLEndoscopicImageStorage, "ES"),
    uid.VLPhotographicImageStorage: (uid.VLPhotographicImageStorage, "XC"),
    uid.VideoPhotographicImageStorage: (uid.VLPhotographicImageStorage, "XC"),
}


@dataclass(frozen=True, kw_only=True)
class Derivation:
    """How an output was made."""

    output: Output
    preset: Preset
    settings: str
    """The options, in words. Other settings make another series."""
    device: str
    frame: int | None
    """The one source frame that was chosen, counting from 0."""
    mask: bytes | None
    """The caller's mask, as it came."""


@reading("DICOM")  # pydicom parses each of the source's values only when it is used.
def write_dicom(source_file: bytes, frames: Sequence[Picture], derivation: Derivation) -> bytes:
    """Return a Part 10 file. The same arguments give the same bytes, so it holds no clock time."""
    source = parse(source_file)
    if not source.get("SOPInstanceUID"):
        raise InputError(
            "The DICOM file has no SOP Instance UID for a derived instance to refer to. "
            "Ask for PNG or JPEG."
        )
    # No class of the standard holds several colour frames of more than 8 bits.
    reduced = len(frames) > 1 and not frames[0].is_grey and frames[0].samples.itemsize > 1
    if reduced:
        frames = [frame.in_8_bits() for frame in frames]
    dataset = inherit(source)
    _set_pixels(dataset, source, frames)
    _set_class(dataset, source, derivation.output)
    _set_provenance(dataset, source, derivation)
    if reduced:
        dataset.DerivationDescription += " Reduced to 8 bits a sample."
    _set_uids(dataset, source, derivation)

    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.file_meta.ImplementationClassUID = _uid("implementation")
    dataset.file_meta.ImplementationVersionName = f"DEGLARE_{deglare.__version__}"[:16]
    buffer = BytesIO()
    dcmwrite(buffer, dataset, enforce_file_format=True)
    return buffer.getvalue()


def _set_pixels(dataset: Dataset, source: Dataset, frames: Sequence[Picture]) -> None:
    first = frames[0]
    dataset.Rows, dataset.Columns, dataset.SamplesPerPixel = first.samples.shape
    dataset.PhotometricInterpretation = "MONOCHROME2" if first.is_grey else "RGB"
    if not first.is_grey:
        dataset.PlanarConfiguration = 0
        if first.icc_profile:
            dataset.ICCProfile = first.icc_profile
    dataset.BitsAllocated = 8 * first.samples.itemsize
    # The source's depth, so that a viewer shows both equally bright.
    dataset.BitsStored = min(max(source.BitsStored, first.bits or 8), dataset.BitsAllocated)
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelRepresentation = 0
    if len(frames) > 1:
        dataset.NumberOfFrames = len(frames)
    little_endian = first.samples.dtype.newbyteorder("<")
    planes = [np.ascontiguousarray(frame.samples, little_endian).data for frame in frames]
    dataset.add_new("PixelData", "OB" if dataset.BitsAllocated == 8 else "OW", b"".join(planes))


def _set_class(dataset: Dataset, source: Dataset, output: Output) -> None:
    still_class, modality = _STILL_CLASSES.get(sop_class_of(source), (None, None))
    dataset.Modality = "OT"
    copy_attribute(source, dataset, "Modality")
    dataset.Modality = modality or str(dataset.Modality).upper()
    several = "NumberOfFrames" in dataset
    deep = dataset.BitsAllocated > 8
    if still_class and not several and not deep and output not in ("mask", "repaired"):
        dataset.SOPClassUID = still_class
        dataset.AcquisitionContextSequence = []
        copy_attribute(source, dataset, "AnatomicRegionSequence")
        return
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.ConversionType = "WSD"
    if several:
        _set_multi_frame(dataset, source)


def _set_multi_frame(dataset: Dataset, source: Dataset) -> None:
    if dataset.SamplesPerPixel == 1:
        dataset.SOPClassUID = (
            uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
            if dataset.BitsAllocated > 8
            else uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage
        )
        dataset.PresentationLUTShape = "IDENTITY"
        dataset.RescaleIntercept, dataset.RescaleSlope, dataset.RescaleType = 0, 1, "US"
    else:
        dataset.SOPClassUID = uid.MultiFrameTrueColorSecondaryCaptureImageStorage
    if "BurnedInAnnotation" not in dataset:
        dataset.BurnedInAnnotation = "YES"  # Required here, and only this answer is safe.
    for timing in "FrameTime", "FrameTimeVector":
        copy_attribute(source, dataset, timing)
        if timing in dataset:
            dataset.FrameIncrementPointer = Tag(timing)
            return
    dataset.PageNumberVector = list(range(1, dataset.NumberOfFrames + 1))
    dataset.FrameIncrementPointer = Tag("PageNumberVector")


def _set_provenance(dataset: Dataset, source: Dataset, derivation: Derivation) -> None:
    dataset.ImageType = ["DERIVED", "SECONDARY"]
    dataset.Manufacturer = dataset.ManufacturerModelName = MANUFACTURER
    dataset.SoftwareVersions = deglare.__version__
    dataset.ProtocolName = protocol_name(derivation.preset, derivation.output)
    dataset.SeriesDescription = _SERIES_DESCRIPTIONS[derivation.output]
    dataset.SeriesNumber = _series_number(source, derivation.output)
    masked = ", the caller's mask" if derivation.mask else ""
    dataset.DerivationDescription = (
        f"{dataset.SeriesDescription}. Made with the {derivation.preset} preset, "
        f"{derivation.settings}{masked}, on {derivation.device}. Read it beside its source image."
    )

    purpose = Dataset()
    purpose.CodeValue, purpose.CodingSchemeDesignator = "121322", "DCM"
    purpose.CodeMeaning = "Source image for image processing operation"
    reference = Dataset()
    reference.ReferencedSOPClassUID = sop_class_of(source)
    reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
    if derivation.frame is not None:
        reference.ReferencedFrameNumber = derivation.frame + 1
    reference.PurposeOfReferenceCodeSequence = [purpose]
    reference.SpatialLocationsPreserved = "YES"
    dataset.SourceImageSequence = [reference]

    method = LOSSY_METHODS.get(source.file_meta.TransferSyntaxUID)
    stated = source.get("LossyImageCompression")
    if method or stated == "01":
        dataset.LossyImageCompression = "01"
        if method and "LossyImageCompressionMethod" not in dataset:
            dataset.LossyImageCompressionMethod = method
        return
    dataset.pop("LossyImageCompressionRatio", None)
    dataset.pop("LossyImageCompressionMethod", None)
    # Where the source is silent, an earlier lossy step cannot be ruled out.
    dataset.LossyImageCompression = "00" if stated == "00" else None


def _series_number(source: Dataset, output: Output) -> int:
    """Sort after the originals, by source series and then by output."""
    own = Dataset()
    copy_attribute(source, own, "SeriesNumber")
    number = own.get("SeriesNumber")
    return 9000 + 10 * (number % 100_000 if isinstance(number, int) else 0) + OUTPUTS.index(output)


def _set_uids(dataset: Dataset, source: Dataset, derivation: Derivation) -> None:
    study = dataset.StudyInstanceUID or _uid("study", source.SOPInstanceUID)
    series = _uid(
        study,
        source.get("SeriesInstanceUID") or source.SOPInstanceUID,
        derivation.output,
        derivation.preset,
        derivation.settings,
        deglare.__version__,
    )
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = study, series
    dataset.SOPInstanceUID = _uid(
        series,
        source.SOPInstanceUID,
        derivation.frame,
        derivation.mask and hashlib.sha256(derivation.mask).hexdigest(),
        derivation.device,
        isal_zlib.crc32(dataset.PixelData),  # Anonymisers and converters reuse UIDs.
    )


def _uid(*parts: object) -> uid.UID:
    return uid.UID(f"2.25.{uuid.uuid5(_NAMESPACE, ascii([str(part) for part in parts])).int}")
