"""Moves real PET and MRI of sarcomas by known transforms, and registers them to their CT.

The settings were chosen on every third patient from the first, which `--development` runs. The
error is the mean distance over the tumour, in the moved scan's voxels: 1 is a voxel along any axis.
The masks only say where to measure it.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial.transform import Rotation

import fusion
from benchmarks.timing import DATA


def read(patient, name):
    return fusion.read_image(DATA / "sts-pet-ct-mr" / f"STS_{patient:03d}" / f"{name}.nii.gz")


def scan(pixels, affine):
    spacing = dict(zip("zyx", np.linalg.norm(affine[:3, :3], axis=0), strict=True))
    return fusion.as_image(pixels, "zyx", spacing=spacing, unit="mm", affine=affine)


def middle(image):
    return (image.attrs["affine"] @ [*np.subtract(image.shape, 1) / 2, 1])[:3]


def shift(vector):
    matrix = np.eye(4)
    matrix[:3, 3] = vector
    return matrix


def random_move(image, rng):
    """Return a shift of 5 to 10 mm and a turn of 5 to 10 degrees, in any directions."""
    along, about = (v / np.linalg.norm(v) * rng.uniform(5, 10) for v in rng.normal(size=(2, 3)))
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(about, degrees=True).as_matrix()
    return shift(middle(image) + along) @ turn @ shift(-middle(image))


def moved(image, how, rng):
    """Return the moved scan, and the matrix from its indices to those of the scan as given."""
    move, affine = random_move(image, rng), image.attrs["affine"]
    if how == "header":
        return scan(image.values, move @ affine), np.eye(4)
    back = np.linalg.solve(move @ affine, affine)
    pixels = image.values.astype(np.float32)
    if how == "pixels":
        return scan(ndimage.affine_transform(pixels, back, order=1), affine), back
    # Without a border of zeros, nothing shows where the box was.
    return scan(ndimage.affine_transform(pixels, back, order=1, mode="nearest"), affine), back


def trials(patient, other, name, step):
    ct, image, rng = read(patient, "ct"), read(patient, name), np.random.default_rng(patient)
    tumour = np.argwhere(read(patient, "ct_mask").values > 0)[::10]
    points = np.column_stack([tumour, np.ones(len(tumour))]).T
    stated = np.linalg.solve(image.attrs["affine"], ct.attrs["affine"])

    def distance(a, b):
        return np.linalg.norm((a - b) @ points, axis=0).mean()

    unmoved, quality = step.find([ct], [image])
    yield "as given", quality, distance(unmoved, stated), 0
    for how in ("header", "pixels", "no box"):
        changed, back = moved(image, how, rng)
        matrix, quality = step.find([ct], [changed])
        yield how, quality, distance(back @ matrix, stated), distance(back @ matrix, unmoved)
    wrong = read(other, name)
    centred = scan(wrong.values, shift(middle(ct) - middle(wrong)) @ wrong.attrs["affine"])
    for how, each in (("wrong patient", wrong), ("wrong and centred", centred)):
        yield how, step.find([ct], [each])[1], np.nan, np.nan


def main():
    step, rows = fusion.create(fusion.Step, "register"), []
    patients = [n for n in range(1, 52) if (n % 3 == 1) == ("--development" in sys.argv)]
    start = time.process_time()
    for at, patient in enumerate(patients):
        for name in ("pet", "mr_t1"):
            for how, *found in trials(patient, patients[at - 1], name, step):
                rows.append((name, how, *found))
                print(patient, name, how, *np.round(found, 2), sep=",", flush=True)
    table = pd.DataFrame(rows, columns=["scan", "case", "quality", "stated", "unmoved"])
    accepted = table.quality >= step.min_quality
    counts = table[["scan", "case"]].assign(
        accepted=accepted,
        back_to_files=accepted & (table.stated <= 1),
        back_to_unmoved=accepted & (table.unmoved <= 1),
    )
    print(f"Of {len(patients)} patients:\n{counts.groupby(['scan', 'case'], sort=False).sum()}")
    print(table.groupby(["scan", "case"], sort=False).median().round(2))
    print(f"{(time.process_time() - start) / len(rows):.2f} s for each")


if __name__ == "__main__":
    main()
