"""Inputs cut from real data, in odd sizes."""

from functools import cache

import numpy as np
import pandas as pd
import tifffile
from scipy.ndimage import gaussian_filter

from benchmarks.timing import DATA

SEED = 7919


def grown(shape, scale):
    """The shape with `scale` times the pixels."""
    return tuple(round(side * scale ** (1 / len(shape))) for side in shape)


@cache
def _planes():
    stacks = sorted(DATA.glob("vesselnn-2p/denoised/*.tif"))
    return [plane for file in stacks for plane in tifffile.imread(file)]


def tissue(count, shape, draw=0):
    """Random 16-bit crops of two-photon images of brain, mirrored where an image is too small."""
    random, crops = np.random.default_rng([SEED, draw]), []
    for at in random.integers(len(_planes()), size=count):
        top, left = random.integers(np.array(_planes()[at].shape) // 2)
        padded = np.pad(_planes()[at][top:, left:], [(0, side) for side in shape], "symmetric")
        crops.append(padded[: shape[0], : shape[1]].astype(np.uint16))
    return crops


def brightest(image, share, sigma=3):
    """A ragged mask of that share of the image."""
    smooth = gaussian_filter(image.astype(float), sigma)
    return smooth >= np.quantile(smooth, 1 - share)


def write_manifest(**columns):
    """Arrays are written as TIFF files. Two classes alternate, and each row is a subject."""
    table = pd.DataFrame(
        {name: [_cell(name, *x) for x in enumerate(cells)] for name, cells in columns.items()}
    )
    table.insert(0, "subject", [f"s{at}" for at in table.index])
    table.insert(1, "label", [("control", "case")[at % 2] for at in table.index])
    table.to_csv("manifest.csv", index=False)


def _cell(column, row, content):
    if not isinstance(content, np.ndarray):
        return content
    pixels = content.astype(np.uint8) if content.dtype == bool else content
    axes = "ZYX"[-pixels.ndim :]
    tifffile.imwrite(file := f"s{row}_{column}.tif", pixels, imagej=True, metadata={"axes": axes})
    return file


def digits(rows, classes, columns=None):
    """Keywords for `fusion.compare`: three views of handwritten digits, grouped into classes."""
    chosen = np.random.default_rng(SEED).permutation(2000)[:rows]
    tables = {
        view: pd.read_csv(DATA / "mfeat" / f"mfeat-{view}.csv").to_numpy(float)[chosen]
        for view in ("kar", "zer", "mor")
    }
    labels = tables["mor"][:, -1].astype(int) * classes // 10
    views = {view: values[:, :-1][:, :columns] for view, values in tables.items()}
    return {"views": views, "labels": labels, "subjects": np.arange(rows)}
