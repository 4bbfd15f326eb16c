"""Measures feature maps beside PyRadiomics: python -m benchmarks.maps [PART]...

The parts are speed, costs, memory and compilation; all by default. Times are CPU time on one
thread. Both engines map the 93 features with 32 bins, in windows of 3 x 3 x 3.
"""

import logging
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
import SimpleITK as sitk

import fusion
from benchmarks.radiomics import BINS, in_new_process, textures, tumours
from benchmarks.timing import race

SIDE = 10
"""PyRadiomics takes minutes for a tumour, so it gets a cube of this side from the middle."""
FAMILIES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")


def with_fusion(image, mask=None, extractor="radiomics", **settings):
    return partial(fusion.feature_maps, image, extractor, mask=mask, jobs=1, **settings)


def with_pyradiomics(image, mask):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", category=RuntimeWarning)
    extractor = RadiomicsFeatureExtractor(binCount=BINS, additionalInfo=False, initValue=np.nan)
    extractor.enableFeatureClassByName("shape", False)
    pair = [sitk.GetImageFromArray(each) for each in (image, mask.astype(np.uint8))]
    return partial(extractor.execute, *pair, voxelBased=True)


def middle_cube(image, mask, side=SIDE):
    """PyRadiomics refuses a mask without background, so the cube gets a border."""
    starts = np.maximum(np.argwhere(mask).mean(axis=0).astype(int) - side // 2, 0)
    box = tuple(map(slice, starts, starts + side))
    return np.pad(image[box], 1), np.pad(mask[box], 1)


def differences(ours, theirs, mask):
    """Count the values that differ by over 1e-6, relative to themselves or, near 0, to 1."""
    found, grid = {}, sitk.GetImageFromArray(mask.astype(np.uint8))
    for name, made in theirs.items():
        placed = sitk.Resample(made, grid, sitk.Transform(), sitk.sitkNearestNeighbor)
        expected, name = sitk.GetArrayFromImage(placed)[mask], name.removeprefix("original_")
        error = abs(ours[name].values[mask] - expected) / np.maximum(abs(expected), 1)
        if np.isnan(expected).all():
            found[name] = "PyRadiomics has no value"
        elif wrong := np.count_nonzero(~(error <= 1e-6)):
            found[name] = f"{wrong} voxels"
    return found


def speed():
    print("Microseconds for each voxel")
    for name in ("STS_002/ct", "STS_017/pet", "STS_031/mr_t1"):
        (image,), (mask,) = tumours(name)
        cube, inside = middle_cube(image, mask)
        runs = {"cube": with_fusion(cube, inside), "tumour": with_fusion(image, mask)}
        peer = with_pyradiomics(cube, inside)
        unlike = differences(runs["cube"](), peer(), inside)
        times = race(runs | {"peer": peer}, 2, clock=time.process_time, warm_up=False)
        ours, theirs = (1e6 * times[each] / inside.sum() for each in ("cube", "peer"))
        print(
            f"{name}: {inside.sum():,} voxels {ours:.1f}, PyRadiomics {theirs:,.0f}: "
            f"{theirs / ours:.0f} times. All {mask.sum():,} voxels "
            f"{1e6 * times['tumour'] / mask.sum():.1f}. Differences: {unlike or 'none'}"
        )


def costs():
    (image,), (mask,) = tumours("STS_002/ct")
    cube, inside = middle_cube(image, mask, 6)
    (flat,) = textures(1, 256)
    cases = {
        **{each: (image, mask, {"features": f"{each}_*"}) for each in FAMILIES},
        **{
            each: (image, mask, {"features": each}) for each in ("firstorder_Mean", "glcm_Contrast")
        },
        "radius 2": (image, mask, {"radius": 2}),
        "2D": (flat, flat >= 0, {}),
        "all of IBSI 1": (cube, inside, {"all_features": True}),
        "base_texture, 2D": (flat[:64, :64], flat[:64, :64] >= 0, {"extractor": "base_texture"}),
    }
    for name, (pixels, region, settings) in cases.items():
        seconds = race({name: with_fusion(pixels, region, **settings)}, 2, clock=time.process_time)
        print(f"{name}: {1e6 * seconds[name] / region.sum():.1f} microseconds for each voxel")


def memory():
    (plane,) = textures(1, 256)
    with_fusion(np.stack([plane[:4, :4]] * 3))()
    for features, sides in ((None, (32, 64)), ("ngtdm_Busyness", (64, 256))):
        for side in sides:
            volume = np.stack([np.roll(plane, z)[:side, :side] for z in range(side)])
            tracemalloc.start()
            maps = with_fusion(volume, features=features)()
            kept, peak = (each / 2**20 for each in tracemalloc.get_traced_memory())
            tracemalloc.stop()
            print(f"{len(maps)} maps of {side}³: {kept:.0f} MiB, and {peak - kept:.1f} MiB besides")


def first_call():
    start = time.process_time()
    with_fusion(textures(1, 16)[0])()
    print(f"The first maps ever: {time.process_time() - start:.1f} s")


def compilation():
    with tempfile.TemporaryDirectory() as folder:
        in_new_process("first_call()", "maps", NUMBA_CACHE_DIR=folder)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, costs, memory, compilation)}
    for name in sys.argv[1:] or parts:
        parts[name]()
