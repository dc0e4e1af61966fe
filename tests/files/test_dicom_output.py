from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydicom import DataElement, Dataset, dcmread, uid
from pydicom.config import IGNORE

import deglare
from deglare import InputError
from deglare.app.files.dicom.marking import is_own_output
from deglare.app.job import Options, run_job
from deglare.pipelines.options import OUTPUTS
from tests.files.forms import FRAMES, RGB
from tests.files.samples import (
    deepen,
    dicom_bytes,
    dicom_dataset,
    dicom_errors,
    dicom_file,
    image_file,
    pixels_of,
)

CAPTURE = uid.SecondaryCaptureImageStorage
GREY = RGB[..., 1]


def derive(data, output="filled", *, mask=None, **options):
    result = run_job(
        data, outputs=[output], format="dicom", mask=mask, options=Options(**options), device="cpu"
    )
    (file,) = result.files
    return file.data


def derived(data, *arguments, **options):
    return dcmread(BytesIO(derive(data, *arguments, **options)))


def with_raw(dataset, **values):
    """Set values that pydicom would refuse or re-encode."""
    for keyword, (vr, value) in values.items():
        dataset.add(DataElement(keyword, vr, value, validation_mode=IGNORE))
    return dicom_bytes(dataset)


def untidy():
    return with_raw(
        dicom_dataset(sop_class=CAPTURE, Modality=None),
        StudyDate=("DA", "1996.10.29"),
        StudyTime=("TM", "15:18:59"),
        PatientBirthDate=("DA", "unknown"),
        PatientSex=("CS", "U"),
        BodyPartExamined=("CS", "colon"),
        PixelAspectRatio=("IS", [1, 1]),
    )


TYPE_2 = "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID "
TYPE_2 += "AccessionNumber ReferringPhysicianName SeriesNumber InstanceNumber PatientOrientation "
TYPE_2 += "AcquisitionContextSequence LossyImageCompression Laterality"

# Each source, and the class of its `filled` instance.
SOURCES = {
    "endoscopic": (dicom_file, uid.VLEndoscopicImageStorage),
    "odd-size": (lambda: dicom_file(RGB[:71, :95]), uid.VLEndoscopicImageStorage),
    "jpeg": (lambda: dicom_file(syntax=uid.JPEGBaseline8Bit), uid.VLEndoscopicImageStorage),
    "bare": (lambda: dicom_file(**dict.fromkeys(TYPE_2.split())), uid.VLEndoscopicImageStorage),
    "grey": (lambda: dicom_file(GREY), uid.VLEndoscopicImageStorage),
    "unpaired": (lambda: dicom_file(BodyPartExamined="CERVIX"), uid.VLEndoscopicImageStorage),
    "paired": (
        lambda: dicom_file(BodyPartExamined="KNEE", Laterality="L"),
        uid.VLEndoscopicImageStorage,
    ),
    "photographic": (
        lambda: dicom_file(
            sop_class=uid.VLPhotographicImageStorage,
            ICCProfile=imagecodecs.cms_profile("srgb"),
            ContentDate="20260105",
            ContentTime="093100",
        ),
        uid.VLPhotographicImageStorage,
    ),
    "untidy": (untidy, CAPTURE),
    "deep": (lambda: dicom_file(deepen(RGB, 12), BitsStored=12), CAPTURE),
    "frames": (
        lambda: dicom_file(FRAMES, sop_class=uid.VideoEndoscopicImageStorage, FrameTime=40),
        uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    ),
    "grey-frames": (
        lambda: dicom_file([GREY, GREY[::-1]], sop_class=CAPTURE),
        uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    ),
    "deep-grey-frames": (
        lambda: dicom_file([deepen(GREY, 10)] * 2, sop_class=CAPTURE),
        uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_dciodvfy_finds_no_error(name):
    build, _ = SOURCES[name]
    outputs = OUTPUTS if name == "endoscopic" else ("mask", "filled", "overlay")
    for file in run_job(build(), outputs=outputs, format="dicom", device="cpu").files:
        assert dicom_errors(file.data) == [], file.output


def test_dciodvfy_can_find_an_error():
    assert dicom_errors(dicom_file(PatientName=None))


@pytest.mark.parametrize("name", SOURCES)
def test_class_and_pixels(name):
    build, sop_class = SOURCES[name]
    source = build()
    for output in "filled", "mask":
        dataset = derived(source, output)
        pngs = run_job(source, outputs=[output], all_frames=True, device="cpu").files
        expected = np.squeeze([pixels_of(png.data) for png in pngs])
        assert_array_equal(dataset.pixel_array, expected, strict=True)
        assert dataset.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
        if output == "filled":
            assert dataset.SOPClassUID == sop_class
            assert dataset.BitsStored == dcmread(BytesIO(source)).BitsStored
        else:
            assert "Secondary Capture" in dataset.SOPClassUID.name
            assert (dataset.PhotometricInterpretation, dataset.BitsStored) == ("MONOCHROME2", 8)


def test_deep_colour_frames_are_reduced_and_say_so():
    data = derive(dicom_file([deepen(frame, 12) for frame in FRAMES], sop_class=CAPTURE))
    dataset = dcmread(BytesIO(data))
    assert_array_equal(dataset.pixel_array[:, :8], np.array(FRAMES)[:, :8], strict=True)
    assert "Reduced to 8 bits" in dataset.DerivationDescription
    assert dicom_errors(data) == []


def test_marks_that_archives_rely_on():
    source = dicom_dataset()
    dataset = derived(dicom_bytes(source))
    assert (dataset.Manufacturer, dataset.ProtocolName) == ("deglare", "deglare clinical filled")
    assert is_own_output(dataset.Manufacturer)
    assert not is_own_output(source.Manufacturer)
    assert dataset.SoftwareVersions == deglare.__version__
    assert dataset.ImageType == ["DERIVED", "SECONDARY"]
    assert "synthesised" in dataset.SeriesDescription
    (reference,) = dataset.SourceImageSequence
    assert reference.ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert reference.ReferencedSOPClassUID == source.SOPClassUID
    assert reference.SpatialLocationsPreserved == "YES"
    assert reference.PurposeOfReferenceCodeSequence[0].CodeValue == "121322"
    for keyword in "PatientName", "PatientID", "StudyInstanceUID", "AccessionNumber", "Modality":
        assert dataset[keyword] == source[keyword]


def test_one_chosen_frame_is_referenced():
    data = derive(dicom_file(FRAMES, sop_class=uid.VideoEndoscopicImageStorage), frame=1)
    dataset = dcmread(BytesIO(data))
    assert dataset.SourceImageSequence[0].ReferencedFrameNumber == 2
    assert_array_equal(dataset.pixel_array[:8], FRAMES[1][:8])
    assert dicom_errors(data) == []


def test_only_listed_attributes_are_inherited():
    issuer = Dataset()
    issuer.LocalNamespaceEntityID = "RIS"
    source = dicom_dataset(
        OperatorsName="secret",
        ImageComments="secret",
        IconImageSequence=[Dataset()],
        IssuerOfAccessionNumberSequence=[issuer],
        BurnedInAnnotation="YES",
        ICCProfile=imagecodecs.cms_profile("srgb"),
    )
    for holder in source, issuer:
        holder.private_block(0x0009, "secret", create=True).add_new(1, "LO", "secret")
    data = derive(dicom_bytes(source))
    dataset = dcmread(BytesIO(data))
    assert b"secret" not in data
    assert "IconImageSequence" not in dataset
    assert dataset.IssuerOfAccessionNumberSequence[0].LocalNamespaceEntityID == "RIS"
    assert (dataset.BurnedInAnnotation, dataset.ICCProfile) == ("YES", source.ICCProfile)


@pytest.mark.parametrize(
    ("character_set", "text"),
    [
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう".encode("iso2022_jp")),
        ("ISO_IR 100", "Müller^Zoë".encode("latin-1")),
        ("GB18030", "Wang^Li=王^乗".encode("gb18030")),
        ("ISO_IR 192", "Müller^Zoë".encode("latin-1")),
        (None, "Müller^Zoë".encode()),
    ],
    ids=["japanese", "latin", "byte-like-backslash", "misdeclared", "undeclared"],
)
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_names_and_ids_keep_their_bytes(character_set, text, syntax):
    text += b" " * (len(text) % 2)
    blank = "#" * len(text)
    source = dicom_file(
        syntax=syntax, SpecificCharacterSet=character_set, PatientName=blank, PatientID=blank
    )
    dataset = derived(source.replace(blank.encode(), text))
    assert dataset.get_item("PatientName").value == text
    assert dataset.get_item("PatientID").value == text
    assert dataset.get("SpecificCharacterSet") == character_set


def test_old_spellings_are_repaired():
    dataset = derived(untidy())
    assert (dataset.StudyDate, dataset.StudyTime) == ("19961029", "151859")
    assert (dataset.PatientSex, dataset.BodyPartExamined, dataset.Modality) == ("", "COLON", "OT")


@pytest.mark.parametrize(
    ("syntax", "stated", "expected"),
    [
        (uid.ExplicitVRLittleEndian, "00", "00"),
        (uid.ExplicitVRLittleEndian, "01", "01"),
        (uid.ExplicitVRLittleEndian, None, ""),
        (uid.JPEGLSLossless, "00", "00"),
        (uid.JPEGBaseline8Bit, None, "01"),
        (uid.JPEGBaseline8Bit, "00", "01"),
    ],
)
def test_lossy_history_is_never_reset(syntax, stated, expected):
    source = dicom_file(syntax=syntax, LossyImageCompression=stated)
    assert derived(source).LossyImageCompression == expected


def test_the_same_request_gives_the_same_bytes():
    source = dicom_file()
    assert derive(source) == derive(source)


def test_whatever_decides_the_pixels_decides_the_uid():
    ids = {"StudyInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2", "SOPInstanceUID": "2.25.3"}
    source = dicom_file(**ids)
    one_series = [
        derived(source),
        derived(source, mask=image_file(GREY > 200)),
        derived(source, mask=image_file(GREY > 210)),
        derived(dicom_file(**ids | {"SOPInstanceUID": "2.25.4"})),
        derived(dicom_file(FRAMES[1], **ids)),
    ]
    other_series = [
        derived(source, "diffuse"),
        derived(source, preset="paper"),
        derived(source, sensitivity=0.51),
        derived(source, strength=0.5),
        derived(dicom_file(**ids | {"SeriesInstanceUID": "2.25.5"})),
    ]
    everything = one_series + other_series
    assert len({dataset.SOPInstanceUID for dataset in everything}) == 10
    assert len({dataset.SeriesInstanceUID for dataset in one_series}) == 1
    assert len({dataset.SeriesInstanceUID for dataset in everything}) == 6
    assert all(dataset.SOPInstanceUID.startswith("2.25.") for dataset in everything)


def test_source_without_a_study_gets_one_for_all_outputs():
    source = dicom_file(StudyInstanceUID=None, SeriesInstanceUID=None)
    assert derived(source).StudyInstanceUID == derived(source, "mask").StudyInstanceUID != ""


def test_source_without_identity_is_refused():
    source = dicom_file(SOPInstanceUID="2.25.99").replace(b"2.25.99\0", bytes(8))
    with pytest.raises(InputError, match="no SOP Instance UID"):
        derive(source)
