"""How `release_0_2_0` was written, by release 0.2.0. It is a record: never write that folder again.

All of its images are simulated. Each column is of a kind that later releases read in another way.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import fusion

COUNT = 8
RNG = np.random.default_rng(0)


def texture(number, shape=(12, 12)):
    noise = gaussian_filter(RNG.normal(size=shape), 0.6 + 0.6 * (number % 2))
    return np.clip(100 + 30 * (number % 2) + 20 * noise / noise.std(), 0, 255).astype("u1")


def dicom(path, pixels, photometric="MONOCHROME2", **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, photometric, 12)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)


def ultrasound(path, pixels):
    region = pydicom.Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxX1 = region.RegionLocationMaxY1 = 11
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX = region.PhysicalDeltaY = 0.02
    dicom(path, pixels.astype("u2"), Modality="US", SequenceOfUltrasoundRegions=[region])


def padded(path, pixels):
    pixels = pixels.astype("i2")
    pixels[:2] = -2000
    dicom(path, pixels, Modality="OT", PixelPaddingValue=-2000, PixelSpacing=[0.5, 0.5])


def nrrd_in_microns(path, pixels):
    header = (
        "NRRD0004\ntype: uint8\ndimension: 2\nsizes: 12 12\nspace dimension: 2\n"
        'space directions: (0.5,0) (0,0.5)\nspace units: "microns" "microns"\nencoding: raw\n\n'
    )
    path.write_bytes(header.encode() + pixels.tobytes())


def colour(number, grey=False):
    return Image.fromarray(
        np.dstack([texture(number)] * 3 if grey else [texture(number) for _ in "rgb"])
    )


PICTURES = {
    "signed.tif": lambda path, n: tifffile.imwrite(
        path,
        texture(n).astype("u2") + 32668,
        imagej=True,
        metadata={"cf": 0, "c0": -32768.0, "c1": 1.0, "vunit": "Gray Value"},
    ),
    "screen.tif": lambda path, n: tifffile.imwrite(
        path, texture(n), imagej=True, resolution=(72, 72), metadata={"unit": "inches"}
    ),
    "ycbcr.tif": lambda path, n: colour(n).convert("YCbCr").save(path),
    "colour.png": lambda path, n: colour(n, grey=n < 2).save(path),
    "microns.nrrd": lambda path, n: nrrd_in_microns(path, texture(n)),
    "inverted.dcm": lambda path, n: dicom(path, texture(n).astype("u2"), "MONOCHROME1"),
    "padded.dcm": lambda path, n: padded(path, texture(n)),
    "echo.dcm": lambda path, n: ultrasound(path, texture(n)),
    "nadh.tif": lambda path, n: tifffile.imwrite(path, texture(n)),
    "fad.tif": lambda path, n: tifffile.imwrite(path, texture(n)),
}
PICTURES_STUDY = """
[modalities]
tpef = { bands = { nadh = "nadh", fad = "fad" } }
[[steps]]
use = "segment"
segmenter = "threshold"
channels = ["nadh"]
as_regions = true
[features]
all = ["base_texture", "shape"]
[compare]
search = "together"
"""


def volume(path, number, is_mask):
    z, y, x = np.mgrid[:8, :10, :12]
    inside = ((z - 3) / 3) ** 2 + ((y - 4) / 4) ** 2 + ((x - 7) / (3 + number / 4)) ** 2 < 1
    voxels = (
        inside.astype("u1") if is_mask else texture(number, z.shape) // 2 + inside * np.uint8(99)
    )
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((1, 1.5, 2))
    sitk.WriteImage(sitk.DICOMOrient(image, ("LAS", "PIL", "RAS")[number % 3]), path)


VOLUMES = {
    "scan.nii.gz": lambda path, n: volume(path, n, False),
    "mask.nii.gz": lambda path, n: volume(path, n, True),
}
VOLUMES_STUDY = '[features]\nall = ["radiomics", "shape", "mazda"]\n[compare]\n'


def write_run(name, writers, settings):
    """The cohort lies inside the run folder, so that the run's paths are relative."""
    cohort = Path(name, "cohort")
    cohort.mkdir(parents=True)
    rows = {"subject": [f"S{n}" for n in range(COUNT)], "label": ["a", "b"] * (COUNT // 2)}
    for file, write in writers.items():
        column = rows[file.partition(".")[0]] = [f"{n}_{file}" for n in range(COUNT)]
        for n, each in enumerate(column):
            write(cohort / each, n)
    pd.DataFrame(rows).to_csv(cohort / "manifest.csv", index=False)
    head = '[cohort]\nmanifest = "manifest.csv"\nsubject = "subject"\nlabel = "label"\n'
    (cohort / "study.toml").write_text(f"{head}{settings}repeats = 2\npermutations = 0\n")
    fusion.run(cohort / "study.toml", name, force=True, jobs=1)
    for use in ("best", "blend"):
        calls = fusion.predict(name, cohort / "manifest.csv", use=use, jobs=1)
        calls.to_csv(f"{name}-{use}.csv", index=False)


if __name__ == "__main__":
    assert fusion.__version__ == "0.2.0"
    write_run("pictures", PICTURES, PICTURES_STUDY)
    write_run("volumes", VOLUMES, VOLUMES_STUDY)
    views = {"ct": RNG.normal(size=(20, 4)), "pet": RNG.normal(size=(20, 3))}
    fusion.information(views, out="information", jobs=1).to_csv("information.csv")
    unet = {"use": "unet", "width": 4, "depth": 1, "patch": 32, "epochs": 8, "rate": 0.02}
    fusion.train_segmenter("volumes/cohort/manifest.csv", "segmenter", segmenter=unet, jobs=1)
    fusion.segment("segmenter", "volumes/cohort/manifest.csv", "segmented")
    for large in [*Path().glob("*/figures"), Path("segmenter/training")]:
        shutil.rmtree(large)
    for report in Path().glob("*/report.html"):
        report.unlink()
