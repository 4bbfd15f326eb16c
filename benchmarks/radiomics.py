"""Measures `radiomics` beside PyRadiomics and pictologics: python -m benchmarks.radiomics [PART]...

The parts are speed, cohort, resampling, threads, compilation and memory; all by default. Each
engine gets the same arrays and 32 bins, and computes the same six families and nothing else.
"""

import hashlib
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import fusion
from benchmarks.timing import DATA, race
from fusion_plugins.extractors.radiomics import Radiomics

SARCOMA = DATA / "sts-pet-ct-mr"
BINS = 32


def textures(count, side):
    """Smooth, seeded 16-bit images."""
    noise = np.random.default_rng(0).normal(size=(count, side, side))
    return list((2000 + 2000 * gaussian_filter(noise, (0, 2, 2))).clip(0).astype(np.uint16))


def with_fusion(images, masks, jobs=1, **settings):
    return partial(fusion.extract, images, "radiomics", masks=masks, jobs=jobs, **settings)


def with_pyradiomics(images, masks, defaults=False):
    """With `defaults`, the library keeps its own bins."""
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    extractor = RadiomicsFeatureExtractor(binCount=None if defaults else BINS, additionalInfo=False)
    extractor.disableAllFeatures()
    for family in ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm"):
        extractor.enableFeatureClassByName(family)
    pairs = []
    for image, mask in zip(images, masks, strict=True):
        # It refuses a mask without any background, and crops this border away again.
        arrays = (np.pad(array, int(mask.all())) for array in (image, mask.astype(np.uint8)))
        pairs.append([sitk.GetImageFromArray(array) for array in arrays])
    return lambda: [extractor.execute(*pair) for pair in pairs]


def with_pictologics(images, masks):
    """Its own feature functions, without its pipeline, and with the arrays in its types already."""
    import numba
    from pictologics.features.intensity import calculate_intensity_features
    from pictologics.features.texture import calculate_all_texture_features
    from pictologics.preprocessing import discretise_image

    numba.set_num_threads(1)
    families = ("glcm", "glrlm", "glszm", "ngldm", "ngtdm")
    triples = [
        (np.atleast_3d(image).astype(float), *(np.atleast_3d(mask).astype(t) for t in ("u1", "?")))
        for image, mask in zip(images, masks, strict=True)
    ]

    def row(image, mask, inside):
        levels = discretise_image(image, "FBN", mask, n_bins=BINS)
        texture = calculate_all_texture_features(levels, mask, BINS, families=families)
        return calculate_intensity_features(image[inside]) | texture

    return lambda: [row(*triple) for triple in triples]


def installed(module, name):
    if not (found := find_spec(module)):
        print(f"{name} is not installed, so it is left out.")
    return bool(found)


def whole(images):
    return images, [np.ones(image.shape, bool) for image in images]


def tumours(pattern):
    masks = sorted(SARCOMA.glob(f"{pattern}_mask.nii.gz"))
    images = [path.with_name(path.name.replace("_mask", "")) for path in masks]
    images, masks = (
        [sitk.GetArrayFromImage(sitk.ReadImage(p)) for p in x] for x in (images, masks)
    )
    return images, [mask > 0 for mask in masks]


def compare(cases, rounds):
    """Print ms per region, and how many times as long each peer takes."""
    peers = [
        (name, build, mode)
        for module, name, build, mode in [
            ("radiomics", "PyRadiomics", with_pyradiomics, "averaged"),
            ("pictologics", "pictologics", with_pictologics, "merged"),
        ]
        if installed(module, name)
    ]
    for case, (images, masks) in cases.items():
        runs = {
            mode: with_fusion(images, masks, directions=mode) for mode in ("averaged", "merged")
        }
        runs |= {name: build(images, masks) for name, build, _ in peers}
        if "PyRadiomics" in runs:
            theirs = list(with_pyradiomics(images[:1], masks[:1])()[0].items())
            ours = with_fusion(images[:1], masks[:1])().add_prefix("original_").iloc[0]
            np.testing.assert_allclose([ours[k] for k, _ in theirs], [v for _, v in theirs], 1e-6)
        times = {
            name: 1e3 * best / len(images)
            for name, best in race(runs, rounds, clock=time.process_time).items()
        }
        print(f"{case}: {times['averaged']:.3f} ms averaged, {times['merged']:.3f} ms merged")
        for name, _, mode in peers:
            print(f"  {name}: {times[name]:.3f} ms, {times[name] / times[mode]:.1f} x {mode}")


def speed():
    cases = {
        "64 x 64 patches in a batch": whole(textures(64, 64)),
        "one 512 x 512 image": whole(textures(1, 512)),
        "the STS_002 CT tumour": tumours("STS_002/ct"),
    }
    compare(cases, rounds=7)


def cohort():
    images, masks = tumours("*/*")
    compare({f"the sarcoma cohort's {len(images)} volumes, each": (images, masks)}, rounds=3)


def resampling():
    """Every eighth sarcoma volume, brought to 1 mm by cubic splines as PyRadiomics does it."""
    from radiomics.imageoperations import resampleImage

    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    masks = sorted(SARCOMA.glob("*/*_mask.nii.gz"))[::8]
    pairs = [(sitk.ReadImage(str(p).replace("_mask", "")), sitk.ReadImage(p)) for p in masks]
    regions = [
        fusion.Region.of(*map(sitk.GetArrayFromImage, pair), pair[0].GetSpacing()[::-1])
        for pair in pairs
    ]
    extractor = Radiomics(resample=(1,))
    runs = {
        "fusion": lambda: [extractor.prepared(region) for region in regions],
        "PyRadiomics": lambda: [resampleImage(*p, resampledPixelSpacing=[1] * 3) for p in pairs],
    }
    ours, theirs = race(runs, rounds=1, clock=time.process_time).values()
    print(f"To 1 mm: {1e3 * ours / len(pairs):.1f} ms a volume, {theirs / ours:.0f} x PyRadiomics")


def threads():
    """Hashing shares nothing between threads, so it shows what the machine gives just now."""

    def hashing(jobs):
        with ThreadPoolExecutor(jobs) as pool:
            return list(pool.map(hashlib.sha256, [bytes(2**26)] * 2))

    for count, side in [(1024, 64), (32, 512)]:
        images = textures(count, side)
        runs = [with_fusion(images, None, jobs) for jobs in (1, 2)]
        runs += [partial(hashing, jobs) for jobs in (1, 2)]
        one, two, alone, together = race(dict(enumerate(runs)), rounds=10).values()
        print(f"{side} x {side}: two threads are {one / two:.2f} x one", end=" ")
        print(f"(plain hashing: {alone / together:.2f} x)")


def in_new_process(call, module="radiomics", **environment):
    command = [sys.executable, "-c", f"from benchmarks import {module}; {module}.{call}"]
    root = Path(__file__).parents[1]
    subprocess.run(command, check=True, cwd=root, env=os.environ | environment)


def first_call(label):
    start, cpu = time.perf_counter(), time.process_time()
    with_fusion(textures(1, 64), None)()
    print(f"{label}: {time.perf_counter() - start:.1f} s, {time.process_time() - cpu:.1f} s of CPU")


def compilation():
    with tempfile.TemporaryDirectory() as folder:
        for label in ("The first call ever", "The first call in a later process"):
            in_new_process(f"first_call({label!r})", NUMBA_CACHE_DIR=folder)


def peak(dtype):
    """The rise of the process's peak memory, with the whole volume as the region."""
    volume = np.empty((300, 512, 512), dtype)
    for index in range(len(volume)):
        volume[index] = np.roll(textures(1, 512)[0], index) if index < 8 else volume[index % 8]
    with_fusion([volume[:2]], None)()
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    with_fusion([volume], None)()
    rise = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    share = rise * (1 if sys.platform == "darwin" else 1024) / (4 * volume.size)
    seconds = time.process_time() - start
    print(f"512 x 512 x 300 {dtype}: {seconds:.1f} s, and {share:.2f} x its size as float32")


def memory():
    for dtype in ("int16", "float32", "float64"):
        in_new_process(f"peak({dtype!r})")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (speed, cohort, resampling, threads, compilation, memory)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
