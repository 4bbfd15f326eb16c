"""Lifetimes against simulated truth and SPCImage, and times beside phasorpy.

Run it as: python -m benchmarks.flim
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

import fusion
from benchmarks.timing import DATA, race
from fusion_plugins.imaging.phasors import phasors
from fusion_plugins.modalities.flim import lifetime_maps
from tests.decays import decay, stack

MIXTURES = [((each,), (1,)) for each in (0.3, 1, 2.5, 5)] + [
    ((0.4, 2.5), (0.75, 0.25)),
    ((0.3, 5), (0.5, 0.5)),
    ((1, 4), (0.5, 0.5)),
]


def errors(irf, measured):
    """The error of the field's mean lifetime in percent, for 64 x 64 pixels of 1,000 photons."""
    at, found = 0 if irf == "none" else 1.5, []
    with TemporaryDirectory() as folder:
        np.save(path := Path(folder, "irf.npy"), stack(decay([], irf=irf, at=1), 1e5, (1, 1)))
        for seed, mixture in enumerate(MIXTURES):
            counts = stack(decay(*mixture, irf, at), 1000, (64, 64), background=50, seed=seed)
            maps = lifetime_maps(counts, period=12.5, irf=path if measured else None)
            found.append(100 * (float(maps["lifetime"].mean()) / np.dot(*mixture) - 1))
    return np.round(found, 1)


def cohort_errors(irf):
    """The same error for each mixture, if the shape of the IRF comes from 12 such fields."""
    flim, found = fusion.create(fusion.Modality, "flim", period=12.5), []
    for mixture in MIXTURES:
        fields = [stack(decay(*mixture, irf), 16_000, (16, 16), 800, seed) for seed in range(12)]
        bands = [{"decays": fusion.as_image(each, ("decay", "y", "x"))} for each in fields]
        shapes = flim.fit([flim.summarise_bands(each, 12) for each in bands])
        means = [lifetime_maps(each, period=12.5, **shapes)["lifetime"].mean() for each in fields]
        found.append(100 * (np.mean(means) / np.dot(*mixture) - 1))
    return np.round(found, 1)


def agreement(folder):
    """Compare the T cells with SPCImage's maps, by default and with a Gaussian IRF."""
    names = ("a1[%]", "a2[%]", "t1", "t2")
    maps = {n: fusion.read_image(folder / f"Tcells-002-Ch2-_{n}.asc") for n in names}
    theirs = fusion.create(fusion.Modality, "flim").channels(maps)
    theirs = {name: each.values for name, each in theirs.items()}
    image = fusion.read_image(folder / "Tcells-002.sdt")
    # SPCImage's fit ends at its limit of 20 ps in some cells, presumably red blood cells.
    is_cell = (theirs["lifetime"] > 0.2) & (theirs["short_lifetime"] > 0.1)
    short, long = theirs["short_lifetime"], theirs["long_lifetime"]
    share, turn = theirs["bound_fraction"] * long / theirs["lifetime"], 2j * np.pi / 12.5
    with np.errstate(invalid="ignore"):  # Pixels that were not fitted are NaN.
        phasor = (1 - share) / (1 - turn * short) + share / (1 - turn * long)
    theirs |= {"phasor_g": phasor.real, "phasor_s": phasor.imag}
    ways = {
        "default": lifetime_maps(image),
        "Gaussian": lifetime_maps(image, fitted_irfs={"decays": {}}),
    }
    return {
        way: {c: _compare(ours[c].values, theirs[c], is_cell) for c in ours if c != "photons"}
        for way, ours in ways.items()
    }


def _compare(ours, theirs, inside):
    """Cells are the connected parts of 20 pixels or more, so some are clusters."""
    inside = inside & np.isfinite(ours + theirs)
    labels = ndimage.label(inside)[0]
    cells = np.flatnonzero(np.bincount(labels.ravel()) >= 20)[1:]
    means = [ndimage.mean(np.nan_to_num(each), labels, cells) for each in (ours, theirs)]
    return {
        "ours": ours[inside].mean(),
        "theirs": theirs[inside].mean(),
        "ratio": ours[inside].mean() / theirs[inside].mean(),
        "pixels": inside.sum(),
        "pixel correlation": np.corrcoef(ours[inside], theirs[inside])[0, 1],
        "cells": len(cells),
        "cell correlation": np.corrcoef(*means)[0, 1],
    }


def main():
    from phasorpy.phasor import phasor_from_signal

    print("Errors in percent for", *MIXTURES)
    for irf in ("none", "narrow", "gaussian", "wide", "tailed"):
        print(f"{irf}: {errors(irf, False)}")
    print(f"tailed, 12 fields: {cohort_errors('tailed')}")
    print(f"tailed, measured: {errors('tailed', True)}")
    for way, channels in agreement(DATA / "flim-tcells").items():
        for channel, figures in channels.items():
            print(f"{way}, {channel}:", ", ".join(f"{n} {x:.4g}" for n, x in figures.items()))
    image = fusion.read_image(DATA / "flim-tcells/Tcells-002.sdt")
    counts, as_stored = image.values, np.moveaxis(image.values, 0, -1)
    contestants = {
        "phasors": lambda: phasors(counts),
        "phasorpy": lambda: phasor_from_signal(as_stored, axis=-1),
        "all channels": lambda: lifetime_maps(image),
    }
    for name, seconds in race(contestants, 3, clock=time.process_time).items():
        print(f"{name}: {seconds:.4f} s")


if __name__ == "__main__":
    main()
