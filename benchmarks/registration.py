"""Registers SHG to H&E in four real pairs, beside the authors' result and SimpleITK.

`truth/` and the authors' result are the H&E picture, moved. Their matrices are recovered from the
pictures by SIFT keypoints, which share nothing with the step.
"""

import time
from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.feature import SIFT, match_descriptors
from skimage.measure import ransac
from skimage.transform import AffineTransform
from sklearn.metrics import mutual_info_score

import fusion
from benchmarks.timing import DATA

PAIRS = DATA / "shg-he-pairs"


def read(folder, name):
    image = fusion.read_image(PAIRS / folder / name)
    if "channel" not in image.dims:
        return [image]
    return [image.sel(channel=each, drop=True) for each in image.channel.values]


def grey(channels):
    return np.mean([each.values for each in channels], axis=0) / 255


def keypoints(channels):
    sift = SIFT(upsampling=1, c_dog=0.005)
    sift.detect_and_extract(grey(channels))
    return sift.positions, sift.descriptors


def matrix_between(source, target):
    pairs = match_descriptors(source[1], target[1], max_ratio=0.7)
    points = source[0][pairs[:, 0]], target[0][pairs[:, 1]]
    return ransac(points, AffineTransform, 3, 1.0, max_trials=200, rng=0)[0].params


def error(matrix, truth, shape):
    """The mean distance between where the two put each H&E pixel, in SHG pixels."""
    points = np.vstack([np.indices(shape).reshape(2, -1), np.ones(np.prod(shape))])
    return np.linalg.norm((matrix - truth) @ points, axis=0).mean()


def described(matrix, truth, he, shg):
    """With scikit-learn's mutual information of green and SHG, which needs no reference."""
    green = ndimage.affine_transform(he[1].values, np.linalg.inv(matrix)[:2], order=1)
    middle = np.s_[100:-100, 100:-100]
    shared = mutual_info_score(green[middle].ravel() // 8, shg[0].values[middle].ravel() // 8)
    return f"{error(matrix, truth, he[0].shape):7.2f} px{shared:7.3f} nats"


def simpleitk_method(shrink, sigmas):
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.25, 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetShrinkFactorsPerLevel(shrink)
    method.SetSmoothingSigmasPerLevel(sigmas)
    return method


def simpleitk(he, shg, search=False):
    """Affine, Mattes mutual information, three levels, from the middles or the search's best.

    The search has the step's 19 turns and 13 scales, at its resolution. The step tries every shift,
    and this only the 25 within 40 pixels.
    """
    fixed, moving = (sitk.GetImageFromArray(grey(each)) for each in (he, shg))
    geometry = sitk.CenteredTransformInitializerFilter.GEOMETRY
    start = sitk.CenteredTransformInitializer(fixed, moving, sitk.AffineTransform(2), geometry)
    if search:
        centre = sitk.AffineTransform(start).GetCenter()
        best = sitk.Similarity2DTransform(1, 0, (0, 0), centre)
        method = simpleitk_method([5], [2.5])
        method.SetOptimizerAsExhaustive([6, 9, 2, 2])
        method.SetOptimizerScales([0.225 / 6, np.radians(20) / 9, 20, 20])
        method.SetInitialTransform(best, inPlace=True)
        method.Execute(fixed, moving)
        start = sitk.AffineTransform(best.GetMatrix(), best.GetTranslation(), centre)
    method = simpleitk_method([4, 2, 1], [2, 1, 0])
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 200)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(start)
    found = method.Execute(fixed, moving)
    origin, down, right = (np.array(found.TransformPoint(p))[::-1] for p in np.eye(3)[:, :0:-1])
    return np.vstack([np.column_stack([down - origin, right - origin, origin]), [0, 0, 1]]), None


def known_warp(shape, largest, seed):
    """A smooth displacement as (2, y, x): six Gaussian bumps, which move a pixel by `largest`."""
    rng, indices, warp = np.random.default_rng(seed), np.indices(shape), 0
    for _ in range(6):
        squares = np.square(indices - rng.uniform(0, shape)[:, None, None]).sum(axis=0)
        warp = warp + rng.normal(size=(2, 1, 1)) * np.exp(-squares / (max(shape) / 5) ** 2)
    return warp * largest / np.linalg.norm(warp, axis=0).max()


def bent(pixels, warp):
    places = np.indices(pixels.shape) + warp
    return ndimage.map_coordinates(pixels.astype(float), places, order=3, mode="nearest")


def warp_errors(he, shg, seed):
    """The mean errors without and with the deformable stage, after a warp of up to 15 pixels.

    A real pair has a bend of its own, so the reference is its alignment before the warp.
    """
    step, warp = fusion.create(fusion.Step, "register"), known_warp(he[0].shape, 15, seed)

    def places(fixed):
        matrix, _ = step.find(fixed, shg)
        bends = np.multiply.outer([0, 1], step.find_displacement(fixed, shg, matrix))
        indices = np.indices(he[0].shape) + bends
        return np.einsum("ab,kbyx->kayx", matrix[:2, :2], indices) + matrix[:2, 2:, None]

    expected = [bent(each, warp) for each in places(he)[1]]
    found = places([each.copy(data=bent(each.values, warp)) for each in he])
    return np.linalg.norm(found - expected, axis=1).mean(axis=(1, 2))


def main():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    contestants = {
        method: fusion.create(fusion.Step, "register", method=method).find
        for method in ("mutual_information", "lucas_kanade")
    } | {
        "SimpleITK, searching": partial(simpleitk, search=True),
        "no search": fusion.create(fusion.Step, "register", max_rotation=0, max_scale=1).find,
        "SimpleITK, no search": simpleitk,
    }
    names = sorted(path.name for path in (PAIRS / "he").iterdir())
    contestants["no search"](read("he", names[0]), read("shg", names[0]))  # Loads the kernels.
    for at, name in enumerate(names):
        he, shg = read("he", name), read("shg", name)
        marks = keypoints(he)
        truth = matrix_between(marks, keypoints(read("truth", name)))
        authors = matrix_between(marks, keypoints(read("he_registered_by_authors", name)))
        print(name)
        for label, matrix in (("truth", truth), ("unregistered", np.eye(3)), ("authors", authors)):
            print(f"  {label:20}{described(matrix, truth, he, shg)}")
        for label, find in contestants.items():
            start = time.process_time()
            matrix, quality = find(he, shg)
            seconds = time.process_time() - start
            line = f"{described(matrix, truth, he, shg)}{seconds:6.2f} s"
            print(f"  {label:20}{line}" + (f"  quality {quality:.2f}" if quality else ""))
        _, quality = contestants["mutual_information"](he, read("shg", names[at - 1]))
        print(f"  with another pair's SHG, quality {quality:.2f}")
        print("  warped: {:.2f} px, and deformable {:.2f} px".format(*warp_errors(he, shg, at)))


if __name__ == "__main__":
    main()
