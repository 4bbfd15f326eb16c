"""Writes a simulated CT scan as a DICOM series, and a mask that lies on it."""

from pathlib import Path

import numpy as np
import SimpleITK
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.uid import CTImageStorage, generate_uid

from fusion import Floats

INTERCEPT = -1024


def write_series(
    folder: Path, units: Floats, sizes: tuple[float, float], patient: str, seed: int
) -> None:
    """Write axial slices in Hounsfield units, from z = 0 up.

    `sizes` are the slice thickness and the pixel size, in mm. The folder's name describes the
    series. Series of one patient and seed share a frame of reference.
    """
    folder.mkdir(parents=True, exist_ok=True)
    thickness, pixel = sizes
    scan, tags = f"{patient}-{seed}", Dataset()
    tags.SOPClassUID, tags.Modality, tags.SeriesDescription = CTImageStorage, "CT", folder.name
    tags.PatientName, tags.PatientID = "Simulated", patient
    tags.StudyInstanceUID = generate_uid(entropy_srcs=[scan, "study"])
    tags.FrameOfReferenceUID = generate_uid(entropy_srcs=[scan, "frame"])
    tags.SeriesInstanceUID = generate_uid(entropy_srcs=[scan, folder.name])
    tags.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    tags.PixelSpacing, tags.SliceThickness = [pixel, pixel], thickness
    tags.RescaleSlope, tags.RescaleIntercept = 1, INTERCEPT
    for number, plane in enumerate((units - INTERCEPT).round().clip(0, 4095).astype("<u2")):
        tags.InstanceNumber = number + 1
        tags.SOPInstanceUID = generate_uid(entropy_srcs=[scan, folder.name, str(number)])
        tags.ImagePositionPatient = [0, 0, (number + 0.5) * thickness]
        tags.set_pixel_data(plane, "MONOCHROME2", 12, generate_instance_uid=False)
        tags.save_as(folder / f"{number + 1:03}.dcm", enforce_file_format=True)


def write_mask(file: Path, inside: NDArray[np.bool_], sizes: tuple[float, float]) -> None:
    """Write a (z, y, x) mask on the grid that `write_series` gives a scan with these `sizes`."""
    thickness, pixel = sizes
    mask = SimpleITK.GetImageFromArray(inside.astype(np.uint8))
    mask.SetSpacing((pixel, pixel, thickness))
    mask.SetOrigin((0, 0, thickness / 2))
    SimpleITK.WriteImage(mask, file)
