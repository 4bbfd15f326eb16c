"""Small studies of images in the current folder."""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.ndimage import gaussian_filter

import fusion


def texture(seed, shape=(16, 16)):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return np.clip(100 + 20 * noise / noise.std(), 1, 255).astype("u1")


def tiff(name, pixels, micrometres=None):
    metadata, scale = {"axes": "CYX"[-pixels.ndim :]}, {}
    if micrometres:
        metadata["unit"], scale["resolution"] = "um", (1 / micrometres,) * 2
    tifffile.imwrite(name, pixels, imagej=True, metadata=metadata, **scale)
    return name


def manifest(columns, name="manifest.csv"):
    """Each row is a subject, and the labels alternate."""
    count = len(next(iter(columns.values())))
    rows = {
        "subject": [f"s{n}" for n in range(count)],
        "label": ["ab"[n % 2] for n in range(count)],
    }
    pd.DataFrame(rows | columns).to_csv(name, index=False)
    return Path(name)


def study(columns, extractors="radiomics", cohort=None, **sections):
    roles = {"manifest": manifest(columns), "subject": "subject", "label": "label"}
    sections.setdefault("compare", {"repeats": 1, "permutations": 0, "models": "ridge"})
    return fusion.Study(cohort=roles | (cohort or {}), features={"all": extractors}, **sections)


def features(*arguments, **sections):
    table = fusion.feature_table(study(*arguments, **sections), jobs=1)
    frame = pd.DataFrame(table.values, columns=table["name"].values)
    frame.attrs = table.attrs
    return frame
