"""Writes small simulated DICOM scans and structure sets."""

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from fusion import read_image
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from tests.features.cohorts import feature, table_of, write

STORED = np.random.default_rng(0).integers(0, 4000, (6, 12, 14)).astype(np.uint16)
HOUNSFIELD = STORED.astype(int) - 1024
ORIGIN = np.array([-20.0, 7.0, 31.0])
AXIAL = np.eye(3)
OBLIQUE = Rotation.from_euler("xyz", [20, -35, 110], degrees=True).as_matrix()


def dataset(**values):
    tags = Dataset()
    for keyword, value in values.items():
        setattr(tags, keyword, value)
    return tags


def place(z, y, x, axes=AXIAL):
    return (ORIGIN + axes @ [0.5 * x, 0.8 * y, 2.0 * z]).round(6).tolist()


def save(path, tags, syntax=uid.ExplicitVRLittleEndian):
    path.parent.mkdir(exist_ok=True, parents=True)
    tags.ensure_file_meta()
    tags.file_meta.TransferSyntaxUID = syntax
    tags.SOPInstanceUID = uid.generate_uid(entropy_srcs=[path.parent.name, path.name])
    tags.save_as(path, enforce_file_format=True)
    return path


def picture(pixels, bits=16, colour="MONOCHROME2", **values):
    common = {"SOPClassUID": uid.CTImageStorage, "Modality": "CT", "SeriesInstanceUID": "1.2.3"}
    tags = dataset(**common | {"FrameOfReferenceUID": "1.2.9"} | values)
    tags.set_pixel_data(pixels, colour, bits)
    return tags


def ct_slice(z, axes=AXIAL, pixels=None, **values):
    geometry = {
        "ImagePositionPatient": place(z, 0, 0, axes),
        "ImageOrientationPatient": axes.T[:2].ravel().round(9).tolist(),
        "PixelSpacing": [0.8, 0.5],
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    }
    return picture(STORED[int(z) % 6] if pixels is None else pixels, **geometry | values)


def series(folder, levels=range(6), axes=AXIAL, name="IM{}", **values):
    for number, z in enumerate(levels):
        save(folder / name.format(number), ct_slice(z, axes, InstanceNumber=number, **values))
    return folder


def box(z, top, left, bottom, right, axes=AXIAL, kind="CLOSED_PLANAR"):
    ys, xs = (top - 0.5, bottom - 0.5), (left - 0.5, right - 0.5)
    corners = [place(z, ys[i], xs[j], axes) for i, j in [(0, 0), (0, 1), (1, 1), (1, 0)]]
    return dataset(ContourGeometricType=kind, ContourData=np.ravel(corners).tolist())


def structures(path, frame="1.2.9", **contours):
    drawn_on = dataset(RTReferencedSeriesSequence=[dataset(SeriesInstanceUID="1.2.3")])
    tags = dataset(
        SOPClassUID=uid.RTStructureSetStorage,
        ReferencedFrameOfReferenceSequence=[dataset(RTReferencedStudySequence=[drawn_on])],
        StructureSetROISequence=[
            dataset(ROINumber=9 - at, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for at, name in enumerate(contours)
        ],
        ROIContourSequence=[
            dataset(ReferencedROINumber=9 - at, ContourSequence=each)
            for at, each in enumerate(contours.values())
        ][::-1],
    )
    return save(path, tags)


def read_mask(path, image, part=None, **choices):
    return Readers.installed().read_mask(Address(path, part), ReadOptions(**choices), image)


def mask_of(path, scan, part=None, label=None):
    return read_mask(path, read_image(scan), part, mask_label=label).values


def read_with_simpleitk(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def mean_in_study(folder, image, mask=None, **cohort):
    """Return the mean intensity that a study of one image and its mask measures."""
    lines = ("subject,label,scan", f"P0,a,{image}")
    if mask:
        lines = (f"{lines[0]},mask", f"{lines[1]},{mask}")
    table = table_of(write(folder / "m.csv", *lines), cohort)
    return feature(table, "scan_firstorder_Mean").item()


def read_as_release_0_2_0(path, **choices):
    return Readers.installed().read(Address(path), ReadOptions(conventions=1, **choices))
