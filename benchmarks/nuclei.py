"""The segmenter `nuclei` beside a plain scikit-image watershed: object F1, counts and CPU time.

python -m benchmarks.nuclei
"""

import time

import h5py
import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

import fusion
from benchmarks.timing import DATA, race


def ours(image, spacing):
    return fusion.create(fusion.Segmenter, "nuclei").find_objects(image[None], spacing, None)[0]


def plain(image, spacing):
    """Otsu's threshold, the distance transform, and a watershed from its peaks."""
    smooth = ndimage.gaussian_filter(image.astype(np.float32), 1)
    mask = ndimage.binary_fill_holes(smooth > threshold_otsu(smooth))
    distance = ndimage.distance_transform_edt(mask, spacing)
    peaks = peak_local_max(distance, min_distance=7, exclude_border=False)
    seeds = np.zeros(mask.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-distance, seeds, mask=mask)


def dsb(data):
    """Return the fluorescence images and the others, each with its labels and spacing."""
    fluorescence, others = [], []
    for path in sorted((data / "nuclei-dsb2018").glob("*_labels.png")):
        image = np.atleast_3d(Image.open(str(path).replace("_labels", ""))).mean(axis=2)
        case = image, np.asarray(Image.open(path)), (1, 1)
        (fluorescence if np.median(image) < 80 else others).append(case)
    return fluorescence, others


def stardist(data):
    names = ("img2d.tif", "mask2d.tif")
    return *(tifffile.imread(data / "nuclei-stardist" / name) for name in names), (1, 1)


def stack(data, name):
    with h5py.File(data / "nuclei-3d" / f"{name}_mini.h5") as file:
        return file["raw"][:], file["label"][:], tuple(file["raw"].attrs["element_size_um"])


def object_f1(reference, found):
    metric = fusion.create(fusion.Metric, "object_f1")
    return metric.compare_objects(reference, found, (1,) * found.ndim)


def report(name, cases):
    found = {}

    def run(method):
        found[method] = [method(image, spacing) for image, _, spacing in cases]

    ours(cases[0][0], cases[0][2])
    contestants = {"nuclei": lambda: run(ours), "watershed": lambda: run(plain)}
    times = race(contestants, rounds=2, clock=time.process_time, warm_up=False)
    print(f"{name}: {sum(len(np.unique(case[1])) - 1 for case in cases)} nuclei")
    for (label, seconds), results in zip(times.items(), found.values(), strict=True):
        f1 = np.mean([object_f1(case[1], each) for case, each in zip(cases, results, strict=True)])
        count = sum(len(np.unique(each)) - 1 for each in results)
        print(f"  {label}: F1 {f1:.3f}, {count} found, {seconds:.3f} s", flush=True)


if __name__ == "__main__":
    bright, dark = dsb(DATA)
    report("DSB fluorescence, development half", bright[::2])
    report("DSB fluorescence, held-out half", bright[1::2])
    report("StarDist", [stardist(DATA)])
    report("3D, 1135", [stack(DATA, 1135)])
    report("3D, 1136", [stack(DATA, 1136)])
    report("DSB stained and brightfield", dark)
