"""Measures all of IBSI 1 beside pictologics and MIRP: python -m benchmarks.ibsi [EVERY]

Each engine gets the same arrays of every EVERYth sarcoma volume (by default all), 32 bins, merged
directions and 1000 bins for the intensity-volume histogram. Times are CPU time on one thread.
"""

import logging
import sys
import time
from functools import partial

import numpy as np
import SimpleITK as sitk

import fusion
from benchmarks.radiomics import BINS, SARCOMA, installed
from benchmarks.timing import race

IVH_BINS = 1000
SETTINGS = {"all_features": True, "convention": "ibsi", "jobs": 1}


def volumes(every):
    for path in sorted(SARCOMA.glob("*/*_mask.nii.gz"))[::every]:
        image, mask = sitk.ReadImage(str(path).replace("_mask", "")), sitk.ReadImage(path)
        pixels, inside = map(sitk.GetArrayFromImage, (image, mask))
        yield pixels, inside > 0, image.GetSpacing()[::-1]


def with_fusion(pixels, mask, spacing):
    extract = partial(fusion.extract, [pixels], masks=[mask], spacing=spacing, **SETTINGS)
    return extract("radiomics", directions="merged", ivh_bins=IVH_BINS), extract("shape")


def with_pictologics(pixels, mask, spacing):
    """Its own feature functions, without its pipeline."""
    from pictologics.features import intensity, morphology, texture
    from pictologics.loader import Image
    from pictologics.preprocessing import discretise_image

    image, region = (
        Image(array=array, spacing=spacing, origin=(0.0, 0.0, 0.0))
        for array in (pixels.astype(float), mask.view(np.uint8))
    )
    levels = discretise_image(image.array, "FBN", region.array, n_bins=BINS)
    values = image.array[mask]
    return {
        **intensity.calculate_intensity_features(values),
        **intensity.calculate_intensity_histogram_features(levels[mask], BINS),
        **intensity.calculate_ivh_features(discretise_image(values, "FBN", n_bins=IVH_BINS)),
        **intensity.calculate_spatial_intensity_features(image, region),
        **intensity.calculate_local_intensity_features(image, region),
        **morphology.calculate_morphology_features(region, image),
        **texture.calculate_all_texture_features(levels, region.array, BINS),
    }


def with_mirp(pixels, mask, spacing):
    """It estimates Moran's I and Geary's C from samples, and leaves out OMBB and MVEE."""
    from mirp import extract_features
    from mirp._images.generic_image import GenericImage
    from mirp._masks.base_mask import BaseMask

    logging.disable(logging.INFO)
    grid = {"image_spacing": spacing, "image_origin": (0, 0, 0), "image_orientation": np.eye(3)}
    grid |= {"image_dimensions": pixels.shape, "sample_name": "tumour"}
    return extract_features(
        image=GenericImage(image_data=pixels.astype(float), image_modality="generic", **grid),
        mask=BaseMask(roi_name="tumour", image_data=mask, **grid),
        base_discretisation_method="fixed_bin_number",
        base_discretisation_n_bins=BINS,
        ivh_discretisation_method="fixed_bin_number",
        glcm_spatial_method="3d_volume_merge",
        glrlm_spatial_method="3d_volume_merge",
    )[0]


def main(every=1):
    cases = list(volumes(every))
    engines = {"fusion": with_fusion}
    for module, engine in [("pictologics", with_pictologics), ("mirp", with_mirp)]:
        if installed(module, module):
            engines[module] = engine
    totals = dict.fromkeys(engines, 0.0)
    for number, case in enumerate(cases):
        runs = {name: partial(engine, *case) for name, engine in engines.items()}
        for name, seconds in race(runs, 1, clock=time.process_time, warm_up=not number).items():
            totals[name] += seconds
    for name, seconds in totals.items():
        ratio = seconds / totals["fusion"]
        print(
            f"{name}: {1e3 * seconds / len(cases):.1f} ms for each of {len(cases)}, {ratio:.1f} x"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
