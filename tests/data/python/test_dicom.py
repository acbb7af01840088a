"""DICOM, against pydicom: on files that it writes, and on those of many writers that it ships with."""

import shutil
import struct
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
from decoding import decode, pixels_of
from formats import at, dicom, distance, noise, picture, save_dicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_windowing
from support import scan

SHIPPED = Path(pydicom.__file__).parent / "data/test_files"


def read_by_pydicom(path):
    """With its frames as channels."""
    with warnings.catch_warnings(action="ignore"):
        data = pydicom.dcmread(path, force=True)
        pixels = data.pixel_array
    if data.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, data) >> 8
    elif data.SamplesPerPixel == 1:
        pixels = apply_modality_lut(pixels, data) * (255 if data.BitsStored == 1 else 1)
    frames = pixels.reshape(int(data.get("NumberOfFrames") or 1), data.Rows, data.Columns, -1)
    return np.concatenate(frames, axis=2).astype("f4")


def assert_as_pydicom_reads(folder, tolerance=0):
    images = pixels_of(folder, "data.pages=channels", "data.no_data.fill=keep")
    distances = {name: distance(ours, read_by_pydicom(f"{folder}/{name}")) for name, ours in images.items()}
    assert not {name: found for name, found in distances.items() if found > tolerance}
    return images


def copy_shipped(folder, names):
    for name in names.split():
        shutil.copy(SHIPPED / f"{name}.dcm", at(f"{folder}/{name}.dcm"))


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_each_transfer_syntax_gives_what_pydicom_does(syntax):
    files = {
        "bytes": dicom(noise("u1", 0, 256, (41, 43))),
        "twelve": dicom(noise("u2", 0, 4096, (41, 43)), bits=12),
        "signed": dicom(noise("i2", -2000, 2000, (41, 43)), RescaleSlope=0.5, RescaleIntercept=-1024),
        "rgb": dicom(picture(41, 43), "RGB"),
        "frames": dicom(noise("u2", 0, 999, (3, 41, 43))),
        "rgb-frames": dicom(np.stack([picture(41, 43, seed=seed) for seed in range(2)]), "RGB"),
    }
    for name, data in files.items():
        if syntax.is_compressed:
            data.compress(syntax)
        else:
            data.file_meta.TransferSyntaxUID = syntax
        save_dicom(data, f"data/{name}.dcm")
    images = assert_as_pydicom_reads("data")
    assert [images[f"{name}.dcm"].dtype for name in files] == ["u1", "u2", "f4", "u1", "u2", "u1"]
    assert distance(pixels_of("data")["frames.dcm"], images["frames.dcm"][..., 0]) == 0
    assert "data.pages" in str(scan("data")["warnings"])


def test_the_files_of_other_writers_give_what_pydicom_does():
    copy_shipped(
        "exact",
        """693_J2KI CT_small ExplVR_BigEnd J2K_pixelrep_mismatch JPEG2000 JPEGLSNearLossless_08
        JPEGLSNearLossless_16 MR_small MR_small_RLE MR_small_bigendian MR_small_expb MR_small_implicit
        MR_small_jp2klossless MR_small_jpeg_ls_lossless MR_small_padded SC_rgb_gdcm_KY SC_rgb_jls_lossy_line
        SC_rgb_jls_lossy_sample SC_rgb_rle SC_rgb_rle_16bit_2frame SC_rgb_rle_32bit SC_rgb_small_odd
        SC_rgb_small_odd_big_endian SC_ybr_full_422_uncompressed examples_jpeg2k examples_overlay examples_palette
        examples_rgb_color image_dfl liver_1frame rtdose rtdose_expb rtdose_rle""",
    )
    assert len(assert_as_pydicom_reads("exact")) == 33
    copy_shipped(
        "jpeg",
        """SC_jpeg_no_color_transform SC_jpeg_no_color_transform_2 SC_rgb_dcmtk_+eb+cr SC_rgb_dcmtk_+eb+cy+n1
        SC_rgb_dcmtk_+eb+cy+np SC_rgb_dcmtk_+eb+cy+s2 SC_rgb_dcmtk_+eb+cy+s4 SC_rgb_jpeg_app14_dcmd
        SC_rgb_jpeg_dcmtk SC_rgb_jpeg_lossy_gdcm SC_rgb_small_odd_jpeg examples_ybr_color""",
    )
    assert len(assert_as_pydicom_reads("jpeg", tolerance=1)) == 12


def test_lossless_jpeg_gives_the_pixels_that_the_same_image_has_in_rle():
    copy_shipped("data", "SC_rgb_jpeg_gdcm JPGExtended")
    images = pixels_of("data")
    assert distance(images["SC_rgb_jpeg_gdcm.dcm"], read_by_pydicom(SHIPPED / "SC_rgb_rle.dcm")) == 0
    # This one is in lossy JPEG of 12 bits, and its twin in lossy JPEG 2000.
    twin = read_by_pydicom(SHIPPED / "JPEG2000.dcm")
    assert np.corrcoef(images["JPGExtended.dcm"].ravel(), twin.ravel())[0, 1] > 0.95


def test_monochrome1_is_inverted_and_stray_high_bits_are_dropped():
    stored = noise("u2", 0, 4096)
    save_dicom(dicom(stored, "MONOCHROME1", 12), "data/plain.dcm")
    save_dicom(dicom(stored, "MONOCHROME1", 12, RescaleSlope=2, RescaleIntercept=10), "data/scaled.dcm")
    save_dicom(dicom(stored, bits=12, PixelData=(stored | 0x8000).tobytes()), "data/overlaid.dcm")
    images = pixels_of("data")
    assert distance(images["plain.dcm"], 4095 - stored) == 0
    assert distance(images["scaled.dcm"], 2 * (4095 - stored) + 10) == 0
    assert distance(images["overlaid.dcm"], stored) == 0


def item(**attributes):
    made = Dataset()
    made.update(attributes)
    return made


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_tables_and_each_frames_own_scale_are_followed(syntax):
    stored = noise("u2", 0, 300, (2, 24, 40))
    table = item(LUTDescriptor=[200, 50, 16], ModalityLUTType="US")
    table.add_new("LUTData", "OW", noise("<u2", 0, 60000, 200).tobytes())
    save_dicom(dicom(stored, syntax=syntax, ModalityLUTSequence=[table]), "table/a.dcm")
    assert_as_pydicom_reads("table")
    groups = [item(PixelValueTransformationSequence=[item(RescaleSlope=k, RescaleIntercept=-k)]) for k in (2, 3)]
    save_dicom(dicom(stored, syntax=syntax, PerFrameFunctionalGroupsSequence=groups), "frames/own.dcm")
    save_dicom(dicom(stored, syntax=syntax, SharedFunctionalGroupsSequence=groups[1:]), "frames/shared.dcm")
    images = pixels_of("frames", "data.pages=channels")
    assert distance(images["own.dcm"], (np.dstack(stored) - 1.0) * [2, 3]) == 0
    assert distance(images["shared.dcm"], (np.dstack(stored) - 1.0) * 3) == 0


def test_floats_and_planes_of_ybr():
    floats = dicom(noise("u2", 0, 9), BitsAllocated=32, FloatPixelData=noise("<f4", -1, 1).tobytes())
    del floats.PixelData, floats.BitsStored, floats.HighBit, floats.PixelRepresentation
    save_dicom(floats, "floats/a.dcm")
    assert distance(pixels_of("floats")["a.dcm"], pydicom.dcmread("floats/a.dcm").pixel_array) == 0
    planes = picture().transpose(2, 0, 1).tobytes()
    save_dicom(dicom(picture(), "YBR_FULL", PlanarConfiguration=1, PixelData=planes), "ybr/a.dcm")
    assert_as_pydicom_reads("ybr")


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_padding_becomes_the_darkest_value_or_the_fill(syntax):
    stored = noise("i2", 24, 2000)
    stored[0], stored[1] = -2000, -1990
    data = dicom(stored, syntax=syntax, RescaleSlope=1, RescaleIntercept=-1024)
    data.add_new("PixelPaddingValue", "SS", -2000)
    data.add_new("PixelPaddingRangeLimit", "SS", -1990)
    save_dicom(data, "data/a.dcm")
    real = stored[2:] - 1024
    for settings, padding in [([], real.min()), (["data.no_data.fill=-1500"], -1500)]:
        ours = pixels_of("data", *settings)["a.dcm"]
        assert (ours[:2] == padding).all()
        assert distance(ours[2:], real) == 0
    assert_as_pydicom_reads("data")


@pytest.mark.parametrize("colours", ["MONOCHROME1", "MONOCHROME2"])
def test_the_files_own_window_gives_what_pydicom_does(colours):
    attributes = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": [900, 5], "WindowWidth": [3000, 5]}
    data = save_dicom(dicom(noise("u2", 0, 4096), colours, 12, **attributes), "data/a.dcm")
    shown = apply_windowing(apply_modality_lut(data.pixel_array, data), data)
    shown = (shown - shown.min()) / np.ptp(shown)
    assert distance(pixels_of("data", "data.window=file")["a.dcm"], shown if colours[-1] == "2" else 1 - shown) < 1e-6


def test_an_archives_folder_gives_its_images_and_nothing_else():
    shutil.copytree(SHIPPED / "dicomdirtests/77654033", "disc/77654033")
    shutil.copy(SHIPPED / "dicomdirtests/DICOMDIR", "disc")
    shutil.copy(SHIPPED / "test-SR.dcm", "disc/77654033/REPORT")
    shutil.copy(SHIPPED / "CT_small.dcm", "disc/77654033/1.2.840.113619.2")
    images = decode("disc")
    assert {image.format for image in images.values()} == {"DICOM"}
    assert len(images) == sum(path.is_file() for path in Path("disc").rglob("*")) - 2


def test_a_file_without_its_preamble_is_read():
    data = dicom(noise("u2", 0, 999))
    del data.file_meta
    data.save_as(at("data/bare.dcm"), implicit_vr=True)
    assert distance(pixels_of("data")["bare.dcm"], noise("u2", 0, 999)) == 0


def test_what_cannot_be_read_says_why():
    copy_shipped("data", "MR_small MR_truncated rtplan")
    video = dicom(picture(), "RGB", syntax=uid.MPEG4HP41, PixelData=pydicom.encaps.encapsulate([b"film"]))
    save_dicom(video, "data/video.dcm")
    save_dicom(dicom(picture(), "RGB", PhotometricInterpretation="HSV"), "data/hsv.dcm")
    save_dicom(dicom(picture(), "RGB", NumberOfFrames=2), "data/short.dcm")
    opening = struct.pack("<HH2sHI", 0x7FE1, 0x10, b"SQ", 0, 2**32 - 1) + struct.pack("<HHI", 0xFFFE, 0xE000, 2**32 - 1)
    at("data/nested.dcm").write_bytes(at("data/hsv.dcm").read_bytes() + opening * 100_000)
    faults = {name: image.fault for name, image in decode("data").items()}
    assert faults["MR_truncated.dcm"] == faults["short.dcm"] == "is cut off"
    assert "without pixels" in faults["rtplan.dcm"]
    assert "MPEG-4" in faults["video.dcm"]
    assert "in HSV" in faults["hsv.dcm"]
    assert "sequences within sequences" in faults["nested.dcm"]
