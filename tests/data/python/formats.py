"""Files of each format, as the formats' own libraries write them."""

from pathlib import Path

import numpy as np
import pillow_heif
from astropy.io import fits
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

pillow_heif.register_heif_opener()


def at(path):
    """The path, with its folder made."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def picture(height=48, width=64, channels=3, seed=0):
    """Smooth, so that lossy codecs keep it, and unlike any turned or mirrored copy of itself."""
    y, x, channel = np.indices((height, width, channels))
    return (127 + 70 * np.sin(x / (9 + channel) + seed) + 50 * np.cos(y / (7 + 2 * channel) + channel)).astype("u1")


def noise(dtype, low, high, shape=(24, 40), seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def hwc(array):
    array = np.asarray(array)
    return array[..., None] if array.ndim == 2 else array


def distance(ours, theirs):
    assert ours.shape == hwc(theirs).shape
    return np.abs(ours.astype("f8") - hwc(theirs)).max()


def dicom(pixels, colours="MONOCHROME2", bits=None, syntax=ExplicitVRLittleEndian, **attributes):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.SOPClassUID = SecondaryCaptureImageStorage
    data.SOPInstanceUID = generate_uid(entropy_srcs=["fixed"])
    data.set_pixel_data(pixels, colours, bits or 8 * pixels.itemsize, generate_instance_uid=False)
    data.file_meta.TransferSyntaxUID = syntax
    for name, value in attributes.items():
        setattr(data, name, value)
    return data


def save_dicom(data, path):
    data.save_as(at(path), enforce_file_format=True)
    return data


def save(path, seed=0):
    """A small image in the format that the extension names."""
    path, pixels = at(path), picture(seed=seed)
    if path.suffix == ".dcm":
        save_dicom(dicom(pixels, "RGB"), path)
    elif path.suffix == ".fz":
        fits.CompImageHDU(pixels.transpose(2, 0, 1)).writeto(path)
    elif ".fits" in path.suffixes:
        fits.writeto(path, pixels.transpose(2, 0, 1))
    elif path.suffix == ".npy":
        np.save(path, pixels)
    else:
        Image.fromarray(pixels).save(path)
    return path
