"""Moves real PET and MRI of sarcomas by known transforms, and registers them to their CT.

The settings were chosen on every third patient from the first, which `--development` runs. The
error is the mean distance over the tumour. It is counted both in the moved scan's voxels, where 1
is a voxel along any axis, and in their longest side. The masks only say where to measure it.
`--peer` adds SimpleITK.
"""

import sys
import time
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

import fusion
from benchmarks.timing import DATA

CASES = ("as given", "header", "pixels", "no box", "pixels, to itself")
CASES += ("wrong patient", "wrong and centred")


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


def to_simpleitk(image):
    found, affine = sitk.GetImageFromArray(image.values.astype(np.float32)), image.attrs["affine"]
    spacing = np.linalg.norm(affine[:3, 2::-1], axis=0)
    found.SetSpacing(spacing)
    found.SetOrigin(affine[:3, 3])
    found.SetDirection((affine[:3, 2::-1] / spacing).ravel())
    return found


def simpleitk(fixed, moving, searching):
    """Rigid, by Mattes mutual information, with the step's resolutions and numbers of points.

    The search has the step's 27 turns. The step tries every shift, and this only 125, up to 16 mm.
    Zeros around a scan are masked. Every result is accepted.
    """
    ours, theirs = to_simpleitk(fixed[0]), to_simpleitk(moving[0])
    voxels = [np.cbrt(np.prod(each.GetSpacing())) for each in (ours, theirs)]
    coarse = max(*voxels, voxels[0] * np.cbrt(fixed[0].size / 3000))
    found = sitk.Euler3DTransform(middle(fixed[0]).tolist())

    def method(resolutions, counts):
        each = sitk.ImageRegistrationMethod()
        each.SetMetricAsMattesMutualInformation(32)
        each.SetMetricMovingMask(theirs != 0)
        each.SetMetricSamplingStrategy(each.RANDOM)
        each.SetMetricSamplingPercentagePerLevel([min(n / fixed[0].size, 1) for n in counts], 1)
        each.SetShrinkFactorsPerLevel([1] * len(counts))
        each.SetSmoothingSigmasPerLevel([0.35 * size for size in resolutions])
        each.SetInterpolator(sitk.sitkLinear)
        each.SetInitialTransform(found, inPlace=True)
        return each

    search = method([coarse], [1500])
    search.SetOptimizerAsExhaustive([1, 1, 1, 2, 2, 2])
    search.SetOptimizerScales([np.radians(14)] * 3 + [8] * 3)
    fit = method([coarse, max(*voxels, coarse / 2), max(voxels)], [1500, 4000, 16_000])
    fit.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 200)
    fit.SetOptimizerScalesFromPhysicalShift()
    for each in (search, fit) if searching else (fit,):
        with suppress(RuntimeError):  # It stops where the scans no longer overlap.
            each.Execute(ours, theirs)
    matrix = shift(found.TransformPoint((0, 0, 0)))
    matrix[:3, :3] = np.reshape(found.GetMatrix(), (3, 3))
    return np.linalg.solve(moving[0].attrs["affine"], matrix @ fixed[0].attrs["affine"]), np.inf


def trials(patient, other, name, find, wanted):
    """Yield each case's name, quality, seconds, and errors from the files and from the unmoved."""
    ct, image, rng = read(patient, "ct"), read(patient, name), np.random.default_rng(patient)
    tumour = np.argwhere(read(patient, "ct_mask").values > 0)[::10]
    points = np.column_stack([tumour, np.ones(len(tumour))]).T
    stated = np.linalg.solve(image.attrs["affine"], ct.attrs["affine"])
    spacing = np.linalg.norm(image.attrs["affine"][:3, :3], axis=0)[:, None]

    def timed(fixed, moving):
        start = time.process_time()
        return *find([fixed], [moving]), time.process_time() - start

    def errors(matrix, references):
        away = [((matrix - each) @ points)[:3] for each in references]
        scales = (1, spacing / spacing.max())
        return [np.linalg.norm(each * by, axis=0).mean() for each in away for by in scales]

    changes = {how: moved(image, how, rng) for how in ("header", "pixels", "no box")}
    wrong, references = read(other, name), [stated]
    centred = scan(wrong.values, shift(middle(ct) - middle(wrong)) @ wrong.attrs["affine"])
    for how in wanted:
        if how in ("wrong patient", "wrong and centred"):
            yield how, *timed(ct, wrong if how == "wrong patient" else centred)[1:]
        elif how == "pixels, to itself":
            matrix, *rest = timed(image, changes["pixels"][0])
            yield how, *rest, *errors(changes["pixels"][1] @ matrix @ stated, [stated])
        else:
            changed, back = changes.get(how, (image, np.eye(4)))
            matrix, *rest = timed(ct, changed)
            yield how, *rest, *errors(back @ matrix, references)
            if how == "as given":
                references.append(matrix)


def main():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    step, rows = fusion.create(fusion.Step, "register"), []
    step.find([read(2, "ct")], [read(2, "pet")])  # Loads the kernels.
    finders = {"fusion": (step.find, CASES)}
    if "--peer" in sys.argv:
        finders["SimpleITK"] = partial(simpleitk, searching=False), CASES[:3]
        finders["SimpleITK, searching"] = partial(simpleitk, searching=True), (CASES[1], CASES[4])
    patients = [n for n in range(1, 52) if (n % 3 == 1) == ("--development" in sys.argv)]
    for (at, patient), name, by in product(enumerate(patients), ("pet", "mr_t1"), finders):
        for how, *found in trials(patient, patients[at - 1], name, *finders[by]):
            rows.append((by, name, how, *found))
            print(patient, by, name, how, *np.round(found, 2), sep=";", flush=True)
    errors = ["files", "files, longest side", "unmoved", "unmoved, longest side"]
    table = pd.DataFrame(rows, columns=["by", "scan", "case", "quality", "seconds", *errors])
    table = table.set_index(["by", "scan", "case"])
    accepted = table.quality >= step.min_quality
    counts = (table[errors] <= 1).mul(accepted, axis=0).assign(accepted=accepted)
    for title, each in (("Counts", counts), ("Medians", table)):
        groups = each.groupby(level=[0, 1, 2], sort=False)
        summary = groups.sum() if each is counts else groups.median().round(2)
        print(f"{title} over {len(patients)} patients:\n{summary.to_string()}")


if __name__ == "__main__":
    main()
