"""Times the filters on the sarcoma volumes: python -m benchmarks.filters [--every N] [PART]...

A part is `extraction`, or a filter of `FILTERS`; all by default. `--every` takes every Nth volume.
Times are CPU seconds on one thread, with the contestants taking turns on each volume.

A filter is applied to whole volumes, as its step does. Voxels count as 1 mm cubes, because MIRP and
Z-Rad assume equal sides. All peers run on three volumes. Those that take less than three times as
long as the fastest then run on every one.
"""

import argparse
import logging
import time
import warnings
from functools import partial

import numpy as np
import SimpleITK as sitk
from threadpoolctl import threadpool_limits

import fusion
from benchmarks.radiomics import BINS, SARCOMA, installed, with_pictologics

SIGMAS = (2.0, 4.0)
DB3, TURNED = {"use": "wavelet", "wavelet": "db3"}, {"rotation_invariant": True}
FILTERS = {
    "mean": {"use": "mean", "size": 5},
    "log": {"use": "laplacian_of_gaussian", "sigma": 1.5},
    "laws": {"use": "laws", "kernels": "L5E5E5", "energy": 7, **TURNED},
    "gabor": {
        "use": "gabor",
        "sigma": 5,
        "wavelength": 2,
        "gamma": 1.5,
        "orientations": 8,
        "orthogonal_planes": True,
    },
    "wavelet": {**DB3, "band": "LLH"},
    "wavelet-1": {**DB3, "band": "LLH", **TURNED},
    "wavelet-2": {**DB3, "band": "HHH", "level": 2, **TURNED},
    "simoncelli-1": {"use": "simoncelli", "level": 1},
    "simoncelli-2": {"use": "simoncelli", "level": 2},
    "riesz-log": {"use": "riesz", "order": (0, 2, 0), "sigma": 1.5, "padding": "mirror"},
    "riesz-simoncelli": {"use": "riesz", "order": (0, 2, 0), "level": 1},
}
"""IBSI 2's settings for its 3D reference features, a plain wavelet, and two Riesz transforms."""


def pictologics_filter(name):
    import numba
    from pictologics import filters

    numba.set_num_threads(1)
    mirror, turned = {"boundary": "mirror"}, {"boundary": "mirror", "rotation_invariant": True}
    gabor = {"gamma": 1.5, "delta_theta": np.pi / 8, "average_over_planes": True, **turned}
    wavelet = partial(filters.wavelet_transform, wavelet="db3")
    function = {
        "mean": partial(filters.mean_filter, support=5, **mirror),
        "log": partial(filters.laplacian_of_gaussian, sigma_mm=1.5, **mirror),
        "laws": partial(filters.laws_filter, kernels="L5E5E5", compute_energy=True, **turned),
        "gabor": partial(filters.gabor_filter, sigma_mm=5, lambda_mm=2, **gabor),
        "wavelet": partial(wavelet, decomposition="HLL", **mirror),
        "wavelet-1": partial(wavelet, decomposition="HLL", **turned),
        "wavelet-2": partial(wavelet, decomposition="HHH", level=2, **turned),
        "simoncelli-1": partial(filters.simoncelli_wavelet, level=1),
        "simoncelli-2": partial(filters.simoncelli_wavelet, level=2),
        "riesz-log": partial(filters.riesz_log, sigma_mm=1.5, order=(0, 2, 0), **mirror),
        "riesz-simoncelli": partial(filters.riesz_simoncelli, level=1, order=(0, 2, 0)),
    }[name]
    return lambda pixels: partial(function, pixels)


def zrad_filter(name):
    import cv2
    from zrad.filtering import create_filter
    from zrad.image import Image

    cv2.setNumThreads(1)
    mirror, wrap = {"padding_type": "reflect"}, {"padding_type": "wrap"}
    log, turned = {"sigma_mm": 1.5, "cutoff": 4, **mirror}, {"rotation_invariance": True}
    laws = {"response_map": "L5E5E5", "pooling": "max", "energy_map": True, "distance": 7}
    gabor = {"res_mm": 1.0, "sigma_mm": 5.0, "lambda_mm": 2.0, "gamma": 1.5, "theta": np.pi / 8}
    db3 = {"wavelet_type": "db3", "response_map": "LLH", "decomposition_level": 1, **mirror}
    method, settings = {
        "mean": ("Mean", {"support": 5, **mirror}),
        "log": ("Laplacian of Gaussian", log),
        "laws": ("Laws Kernels", laws | turned | mirror),
        "gabor": ("Gabor", gabor | turned | mirror | {"orthogonal_planes": True}),
        "wavelet": ("Wavelets", db3 | {"rotation_invariance": False}),
        "wavelet-1": ("Wavelets", db3 | turned),
        "wavelet-2": ("Wavelets", db3 | turned | {"response_map": "HHH", "decomposition_level": 2}),
        "simoncelli-1": ("Simoncelli", {"decomposition_level": 1, **wrap}),
        "simoncelli-2": ("Simoncelli", {"decomposition_level": 2, **wrap}),
        "riesz-log": ("Riesz-transformed LoG", log | {"riesz_order": (0, 2, 0)}),
        "riesz-simoncelli": (
            "Simoncelli",
            {"decomposition_level": 1, "riesz_order": (0, 2, 0)} | wrap,
        ),
    }[name]
    made = create_filter(filtering_method=method, dimensionality="3D", **settings)

    def prepare(pixels):
        image = Image(
            pixels.astype(float), (0, 0, 0), (1, 1, 1), np.eye(3).ravel(), pixels.shape[::-1]
        )
        return lambda: made.apply(image).array

    return prepare


def mirp_filter(name):
    """MIRP has no public call for a filter alone, so this is its call that returns images."""
    from mirp import extract_images

    def under(prefix, **settings):
        return {f"{prefix}_{key}": value for key, value in settings.items()}

    log, riesz = (
        {"laplacian_of_gaussian_sigma": 1.5},
        under("riesz_filter", order=[0, 2, 0], tensor_sigma=1.0),
    )
    db3 = partial(under, "separable_wavelet", families="db3", pooling_method="mean")
    simoncelli = partial(under, "nonseparable_wavelet", families="simoncelli")
    gabor = under("gabor", sigma=5.0, gamma=1.5, theta_step=22.5, pooling_method="mean")
    kernel, settings = {
        "mean": ("mean", {"mean_filter_kernel_size": 5}),
        "log": ("laplacian_of_gaussian", log),
        "laws": ("laws", under("laws", kernel="l5e5e5", compute_energy=True, delta=7)),
        "gabor": ("gabor", gabor | {"gabor_lambda": 2.0, "gabor_rotation_invariance": True}),
        "wavelet": ("separable_wavelet", db3(set="llh", rotation_invariance=False)),
        "wavelet-1": ("separable_wavelet", db3(set="llh")),
        "wavelet-2": ("separable_wavelet", db3(set="hhh", decomposition_level=2)),
        "simoncelli-1": ("nonseparable_wavelet", simoncelli(decomposition_level=1)),
        "simoncelli-2": ("nonseparable_wavelet", simoncelli(decomposition_level=2)),
        "riesz-log": ("riesz_laplacian_of_gaussian", log | riesz),
        "riesz-simoncelli": ("riesz_nonseparable_wavelet", simoncelli() | riesz),
    }[name]
    settings |= {"filter_kernels": kernel, "boundary_condition": "reflect", "ibsi_compliant": False}

    def run(pixels):
        ((images, _),) = extract_images(image=pixels, image_export_format="native", **settings)
        return images[-1].get_voxel_grid()

    return lambda pixels: partial(run, pixels.astype(float))


def fusion_filter(name):
    settings = dict(FILTERS[name])
    step = fusion.create(fusion.Step, settings.pop("use"), **settings)

    def prepare(pixels):
        sample = fusion.Sample("a", {"image": fusion.as_image(pixels, "zyx")})
        return lambda: step.apply(sample).images["image"].values

    return prepare


def take_turns(contestants, cases):
    """Return each one's total time. A contestant turns a case into the call that is timed."""
    for prepare in contestants.values():
        for case in cases[:3]:  # Each type of voxel compiles here.
            prepare(case)()
    totals = dict.fromkeys(contestants, 0.0)
    for case in cases:
        for name, prepare in contestants.items():
            run, start = prepare(case), time.process_time()
            run()
            totals[name] += time.process_time() - start
    return totals


def one_filter(name, peers, volumes):
    ours, rivals = fusion_filter(name), {peer: build(name) for peer, build in peers.items()}
    few, rivalry = [image.values for image, _ in load("STS_002/*")], ""
    for peer in list(rivals):
        try:
            rivals[peer](few[0])()
        except ValueError as error:  # MIRP's Riesz transform fails where the sides differ.
            print(f"  {peer} fails, so it is left out: {error}")
            del rivals[peer]
    if rivals:
        expected = ours(few[0])()
        for peer, seconds in (trial := take_turns(rivals, few)).items():
            apart = np.abs(rivals[peer](few[0])() - expected).max() / np.ptp(expected)
            taken = f"{1e3 * seconds / len(few):.2f} ms on STS_002"
            print(f"  {peer}: {taken}, and {apart:.0e} of the range from ours")
        rivals = {peer: rivals[peer] for peer in trial if trial[peer] < 3 * min(trial.values())}
    times = take_turns({"fusion": ours, **rivals}, [image.values for image, _ in volumes])
    for peer in rivals:
        rivalry += f", {times[peer] / times['fusion']:.2f} x {peer}"
    print(f"{name}: {1e3 * times['fusion'] / len(volumes):.2f} ms a volume{rivalry}", flush=True)


def fusion_extraction(directions, case):
    settings = {"wavelet": "coif1", "log_sigma": SIGMAS, "directions": directions, "bins": BINS}
    return partial(fusion.extract, [case[0]], "radiomics", masks=[case[1]], jobs=1, **settings)


def pyradiomics_extraction(case):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    extractor = RadiomicsFeatureExtractor(binCount=BINS, additionalInfo=False)
    extractor.enableFeatureClassByName("shape", False)
    extractor.enableImageTypes(LoG={"sigma": list(SIGMAS)}, Wavelet={})
    pair = [sitk.GetImageFromArray(each) for each in (case[0].values, case[1].astype(np.uint8))]
    for each in pair:
        each.SetSpacing(fusion.spacing_of(case[0])[::-1])
    return partial(extractor.execute, *pair)


def pictologics_extraction(case):
    """Its filters and its feature functions, without its pipeline."""
    from pictologics import filters

    pixels, spacing = case[0].values.astype(np.float32), fusion.spacing_of(case[0])
    bands = [f"{index:03b}".translate({48: "L", 49: "H"}) for index in range(8)]

    def run():
        images = [
            filters.laplacian_of_gaussian(pixels, sigma, spacing, 4, "nearest") for sigma in SIGMAS
        ]
        images += [
            filters.wavelet_transform(pixels, "coif1", 1, band, "periodic") for band in bands
        ]
        return with_pictologics([pixels, *images], [case[1]] * (1 + len(images)))()

    return run


def extraction(volumes):
    """The 93 features of the image, its 8 coif1 bands and 2 LoG scales."""
    peers = [
        ("radiomics", "PyRadiomics", pyradiomics_extraction, "averaged"),
        ("pictologics", "pictologics", pictologics_extraction, "merged"),
    ]
    for name, prepare, directions in (each[1:] for each in peers if installed(*each[:2])):
        times = take_turns(
            {"fusion": partial(fusion_extraction, directions), name: prepare}, volumes
        )
        ours = f"{1e3 * times['fusion'] / len(volumes):.1f} ms a volume, {directions}"
        print(f"extraction: {ours}, {times[name] / times['fusion']:.2f} x {name}", flush=True)


def load(pattern, every=1):
    masks = sorted(SARCOMA.glob(f"{pattern}_mask.nii.gz"))[::every]
    images = (path.with_name(path.name.replace("_mask", "")) for path in masks)
    return [
        (fusion.read_image(image), fusion.read_image(mask).values > 0)
        for image, mask in zip(images, masks, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=[*FILTERS, "extraction"])
    parser.add_argument("--every", type=int, default=1)
    chosen = parser.parse_args()
    volumes = load("*/*", chosen.every)
    print(f"{len(volumes)} volumes")
    peers = [
        ("pictologics", "pictologics", pictologics_filter),
        ("mirp", "MIRP", mirp_filter),
        ("zrad", "Z-Rad", zrad_filter),
    ]
    found = {name: build for module, name, build in peers if installed(module, name)}
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in chosen.parts:
            if part == "extraction":
                extraction(volumes)
            else:
                one_filter(part, found, volumes)


if __name__ == "__main__":
    main()
