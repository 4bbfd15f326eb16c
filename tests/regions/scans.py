"""Simulated volumes with spheres in them, written as a cohort."""

import numpy as np
import pandas as pd
import SimpleITK as sitk

SHAPE, SPACING = (16, 40, 40), (2.0, 1.0, 1.0)
PLAIN = {"features": {"plain": [{"use": "base_texture"}]}}


def ball(centre, radius, shape=SHAPE, spacing=SPACING):
    """Return the voxels within `radius` of `centre`, both in millimetres."""
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.linalg.norm(places - centre, axis=-1) <= radius


def save(folder, name, pixels, spacing=SPACING):
    image = sitk.GetImageFromArray(pixels.astype("uint8" if pixels.dtype == bool else pixels.dtype))
    image.SetSpacing(spacing[::-1])
    sitk.WriteImage(image, folder / f"{name}.nii")
    return f"{name}.nii"


def tissue(seed, shape=SHAPE):
    return np.random.default_rng(seed).normal(100, 10, shape).astype(np.float32)


def manifest(folder, rows, name="manifest.csv"):
    pd.DataFrame(rows).to_csv(folder / name, index=False)
    return folder / name


def within(mask, distance, spacing=SPACING):
    """Return the voxels outside a mask that lie within a distance of it, by a k-d tree."""
    from scipy.spatial import KDTree

    everywhere = np.argwhere(np.ones(mask.shape, bool)) * spacing
    nearest = KDTree(np.argwhere(mask) * spacing).query(everywhere, 1, 0, 2, distance + 1e-6)[0]
    return np.isfinite(nearest).reshape(mask.shape) & ~mask
