"""Simulated sections of colon, in H&E and in five nonlinear channels. There are no labels.

A section has crypts, nuclei, protein, collagen, lipid and two fluorophores. H&E shows the nuclei,
and protein and collagen as one pink. The CARS bands mix lipid and protein in different shares, the
TPEF bands mix the fluorophores, and SHG shows collagen. So the multimodal image sees things that
H&E does not, and two bands of one method overlap. The mixtures illustrate the method, and are not
measurements. The multimodal image is turned by up to 3 degrees and shifted by up to 6 pixels.
"""

from pathlib import Path

import numpy as np
from pydantic import Field

from fusion import Demo, Extractor, Floats, InputError, create
from fusion_plugins.demos.files import write_study

SIDE = 352
NETWORK = "mobilenetv2"
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
"""The optical densities of haematoxylin and eosin in red, green and blue."""
BANDS = {
    "cars_2850": {"lipid": 0.8, "protein": 0.3},
    "cars_2930": {"lipid": 0.4, "protein": 0.7, "nuclei": 0.2},
    "tpef_458": {"nadh": 0.8, "fad": 0.2, "collagen": 0.1},
    "tpef_525": {"nadh": 0.3, "fad": 0.7},
    "shg": {"collagen": 1.0},
}
PHOTONS = 200

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "Simulated colon in H&E, CARS, TPEF and SHG, {measured}"

[cohort]
manifest = "manifest.csv"  # one row per section, and no labels
subject = "subject"

[modalities]
he = {{}}
cars = {{ bands = {{ 2850 = "cars_2850", 2930 = "cars_2930" }} }}
tpef = {{ bands = {{ 458 = "tpef_458", 525 = "tpef_525" }} }}
shg = {{}}

[[steps]]                  # move the five channels onto the H&E image
use = "register"
fixed = "he"
transform = "rigid"

[[steps]]                  # 100 patches of each section
use = "tiles"
count = 10

[features]
radiomics = ["radiomics"]
{network}

[information.comparisons."H&E and multimodal"]
he = ["he"]
multimodal = ["cars", "tpef", "shg"]

[information.comparisons."Multimodal channels"]
cars_2930 = ["cars_2930"]
tpef_525 = ["tpef_525"]
shg = ["shg"]

[information.comparisons."CARS bands"]
cars_2850 = ["cars_2850"]
cars_2930 = ["cars_2930"]
"""


class Histology(Demo):
    """Simulated H&E, two CARS bands, two TPEF bands and SHG, compared without labels."""

    subjects: int = Field(default=6, ge=1)
    """The number of sections, one from each subject."""
    network: bool = True
    """Whether to use MobileNetV2 as well as radiomics, if it and its weights are available."""

    def write(self, folder: Path, seed: int) -> Path:
        from tifffile import imwrite

        (folder / "images").mkdir(parents=True, exist_ok=True)
        rows = []
        for number, rng in enumerate(np.random.default_rng(seed).spawn(self.subjects), 1):
            tissue, name = _tissue(rng), f"s{number:02}"
            images = {"he": _stain(tissue, rng), **_scan(tissue, rng)}
            files = {column: f"images/{name}_{column}.tif" for column in images}
            for column, image in images.items():
                imwrite(folder / files[column], image)
            rows.append({"sample": name, "subject": name, **files})
        network = f'network = [{{ use = "{NETWORK}", size = 64 }}]  # the patches are small'
        measured = f"by radiomics and {NETWORK}"
        if not (self.network and _has_network()):
            measured = "by radiomics alone"
            if self.network:
                measured += f" ({NETWORK} needs the extra deep, and its weights)"
            network = f"# {network}"
        return write_study(folder, rows, STUDY.format(measured=measured, network=network))


def _has_network() -> bool:
    try:
        create(Extractor, NETWORK).pinned()
    except InputError:
        return False
    return True


def _tissue(rng: np.random.Generator) -> dict[str, Floats]:
    """Return the amount of each constituent in each pixel, from 0 to about 1."""
    from scipy.ndimage import gaussian_filter
    from scipy.special import expit

    def field(grain: float | tuple[float, float]) -> Floats:
        values = gaussian_filter(rng.normal(size=(SIDE, SIDE)), grain, mode="wrap")
        return np.asarray(values / values.std())

    shape = field(rng.uniform(9, 13))
    crypt, lumen = expit(8 * (shape - 0.2)), expit(8 * (shape - 1.2))
    lining, stroma = crypt - lumen, 1 - crypt
    nuclei = expit(6 * (field(1.6) - 1.6 + lining + 0.3 * field(25))) * (1 - lumen)
    fibres = np.where(field(30) > 0, field((0.8, 6)), field((6, 0.8)))
    cells = (lining + 0.3 * stroma) * (1 - 0.7 * nuclei)
    return {
        "nuclei": nuclei,
        "protein": (0.8 * lining + 0.45 * stroma) * expit(1.5 + 0.6 * field(2)),
        "collagen": stroma * expit(3 * (fibres - 0.5 + 0.6 * field(20))),
        "lipid": (1 - lumen) * expit(5 * (field(2.5) - 1.6 + 0.6 * field(20))),
        "nadh": cells * expit(field(15) + 0.7 * field(1.2)),
        "fad": cells * expit(field(15) + 0.7 * field(2)),
    }


def _stain(tissue: dict[str, Floats], rng: np.random.Generator) -> np.ndarray:
    eosin = 0.5 * tissue["protein"] + 0.3 * tissue["collagen"]
    amounts = np.stack([0.8 * tissue["nuclei"], eosin], axis=-1) * rng.uniform(0.9, 1.1, 2)
    light = 245 * 10 ** -(amounts @ STAINS)
    return np.asarray(rng.normal(light, 2).round().clip(0, 255), np.uint8)


def _scan(tissue: dict[str, Floats], rng: np.random.Generator) -> dict[str, np.ndarray]:
    from scipy.ndimage import affine_transform

    angle, centre = np.radians(rng.uniform(-3, 3)), np.full(2, (SIDE - 1) / 2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    offset = centre - turn @ centre + rng.uniform(-6, 6, 2)
    images = {}
    for band, shares in BANDS.items():
        signal = np.sum([share * tissue[name] for name, share in shares.items()], axis=0)
        moved = affine_transform(signal, turn, offset, order=1, mode="grid-wrap")
        images[band] = rng.poisson(PHOTONS * moved + 3).astype(np.uint16)
    return images
