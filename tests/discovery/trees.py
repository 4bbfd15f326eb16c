"""Writes folders of small simulated images under given names, and reads what `init` proposes."""

from itertools import product

import numpy as np
import pandas as pd
import SimpleITK as sitk
import tifffile
from PIL import Image

import fusion

MICE = [412, 413, 417, 420, 431, 433, 438, 440]
SQUARE = np.pad(np.ones((8, 8), np.uint8), 4)


def save(file, pixels):
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.name.endswith((".nii.gz", ".nii", ".nrrd")):
        sitk.WriteImage(sitk.GetImageFromArray(np.stack([pixels] * 4)), file)
    elif file.suffix in (".png", ".jpg"):
        Image.fromarray(np.uint8(pixels)).save(file)
    else:
        tifffile.imwrite(file, pixels)


def write(folder, images, masks=()):
    rng = np.random.default_rng(0)
    for name in images:
        save(folder / name, rng.integers(1, 200, SQUARE.shape, dtype=np.int16))
    for name in masks:
        save(folder / name, SQUARE)


def crossed(**values):
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def propose(folder, **options):
    proposal = fusion.init(folder, force=True, **options)
    return proposal, pd.read_csv(proposal.manifest, dtype=str, keep_default_na=False)


def cells(table, names):
    """Return the row and the column of the manifest that each file is in."""
    places = {cell: place for place, cell in table.stack().items()}
    return [places[name] for name in names]


def groups(keys):
    """Return which of the positions have equal keys, whatever those keys are."""
    found = {}
    for at, key in enumerate(keys):
        found.setdefault(key, []).append(at)
    return sorted(found.values())


def labels_of(proposal):
    """Return each subject's label, as a run reads it."""
    table = fusion.feature_table(proposal.study, jobs=1)
    return dict(zip(table["subject"].values.tolist(), table["label"].values.tolist(), strict=True))
