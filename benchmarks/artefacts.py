"""Simulated cohorts of small images, some of which were acquired in another way."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import tifffile
from scipy.ndimage import gaussian_filter

SIZE, OFFSET, READ_NOISE = 64, 100, 2
EFFECTS = ("texture", "brightness")
SHIFT = 1.5
"""A real effect moves the grain or the brightness by this many of the subjects' SDs."""


@dataclass(frozen=True)
class Setup:
    """How one subject was imaged and saved."""

    offset: int = OFFSET
    gain: float = 1
    noise: float = READ_NOISE
    bit_shift: int = 0
    micrometres: float = 1
    ceiling: int = 4095
    padding: int = 0
    hot_pixel: bool = False
    second_channel: str = "present"
    site: str = ""


ARTEFACTS = {
    "one count of offset": Setup(offset=OFFSET + 1),
    "gain": Setup(gain=1.5),
    "read noise": Setup(noise=3 * READ_NOISE),
    "bit depth": Setup(bit_shift=4),
    "pixel size": Setup(micrometres=0.5),
    "saturation": Setup(ceiling=1023, gain=2.5),
    "padding": Setup(padding=32),
    "hot pixel": Setup(hot_pixel=True),
    "blank channel": Setup(second_channel="blank"),
    "missing channel": Setup(second_channel="missing"),
    "named site": Setup(site="B"),
}


def picture(rng, setup, grain, brightness):
    """Draw a disc of tissue on a dark field, as a 12-bit camera records it."""
    size = round(SIZE / setup.micrometres)
    grain *= 1.2 if setup.site == "B" else 1  # Another stain, which no file tells of.
    texture = gaussian_filter(rng.normal(size=(size, size)), grain / setup.micrometres)
    y, x = (np.indices((size, size)) + 0.5) / size - 0.5
    tissue = np.hypot(y, x) < rng.uniform(0.33, 0.42)
    light = tissue * brightness * (1 + 0.25 * texture / texture.std()).clip(0)
    counts = setup.gain * (light + 5 + rng.normal(0, setup.noise, light.shape)) + setup.offset
    counts = counts.round().clip(0, setup.ceiling).astype(np.uint16)
    if setup.hot_pixel:
        counts[20, 30] = 4000
    return np.pad(counts << setup.bit_shift, [(0, 0), (0, setup.padding)])


def write_cohort(folder, seed, artefact=None, share=0.5, effect=None, subjects=30):
    """Write a cohort, and return its study.

    Each case has the `artefact` with the probability `share`, and each control with 1 - `share`.
    The specimens depend on the seed and the `effect` alone.
    """
    specimens, chance, pixels = (np.random.default_rng([seed, part]) for part in range(3))
    rows = []
    for number in range(subjects):
        is_case = number >= subjects // 2
        setup = Setup(site="A" if artefact == "named site" else "")
        if artefact and chance.random() < (share if is_case else 1 - share):
            setup = ARTEFACTS[artefact]
        row = {"subject": f"S{number}", "label": "case" if is_case else "control"}
        for channel in ("a", "b"):
            shifts = [SHIFT * (is_case and channel == "a" and effect == each) for each in EFFECTS]
            grain, brightness = np.exp(0.15 * (specimens.normal(size=2) + shifts)) * (2, 400)
            image = picture(pixels, setup, grain, brightness)
            state = setup.second_channel if channel == "b" else "present"
            row[channel] = "" if state == "missing" else f"{number}{channel}.tif"
            tifffile.imwrite(
                folder / f"{number}{channel}.tif",
                np.zeros_like(image) if state == "blank" else image,
                imagej=True,
                resolution=(1 / setup.micrometres,) * 2,
                metadata={"unit": "um"},
            )
        rows.append(row | ({"site": setup.site} if setup.site else {}))
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    cohort = {"manifest": folder / "manifest.csv", "label": "label", "subject": "subject"}
    return {"cohort": cohort | ({"site": "site"} if artefact == "named site" else {})}
