"""`cells` beside scikit-image's label and regionprops: python -m benchmarks.cells"""

from functools import partial

import numpy as np
import tifffile
from skimage.measure import label, regionprops

import fusion
from benchmarks.timing import DATA, race


def peer(image):
    objects = regionprops(label(image) if image.dtype == bool else image)
    centroids = [each.centroid for each in objects]
    return len(objects), sum(each.area for each in objects), np.mean(centroids, axis=0)[0]


def ours(image):
    return fusion.extract([image], "cells", jobs=1).loc[0, ["count", "area", "centroid_y"]]


def main():
    labels = tifffile.imread(DATA / "nuclei-stardist" / "mask2d.tif")
    cases = {"nuclei labels": labels, "nuclei mask, tiled": np.tile(labels > 0, (2, 2))}
    for name, image in cases.items():
        np.testing.assert_allclose(ours(image), peer(image))
        times = race({"cells": partial(ours, image), "peer": partial(peer, image)})
        print(
            f"{name} {image.shape}: cells {1000 * times['cells']:.1f} ms, scikit-image "
            f"{1000 * times['peer']:.1f} ms, {times['peer'] / times['cells']:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
