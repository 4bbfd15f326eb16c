"""The filters against the reference maps and features of IBSI 2 (arXiv:2006.05470)."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion_plugins.extractors.ibsi import ibsi_names

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "filters.md"
SETS = tomllib.loads(re.findall(r"```toml\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[-1])

LOG, ZERO, TURNED = "laplacian_of_gaussian", {"padding": "zero"}, {"rotation_invariant": True}
FINE = {"sigma": 10, "wavelength": 4, "gamma": 0.5, **ZERO}
COARSE = {"sigma": 20, "wavelength": 8, "gamma": 2.5}
DB2 = {"wavelet": "db2", "band": "LHL", **ZERO}
COIF1 = {"wavelet": "coif1", "band": "HHL", "padding": "periodic"}
HAAR = {"wavelet": "haar", "level": 2, **TURNED}
MAPS = {
    "1_a_1": ("checkerboard", "mean", {"size": 15, **ZERO}),
    "1_a_2": ("checkerboard", "mean", {"size": 15, "padding": "nearest"}),
    "1_a_3": ("checkerboard", "mean", {"size": 15, "padding": "periodic"}),
    "1_a_4": ("checkerboard", "mean", {"size": 15}),
    "1_b_1": ("impulse", "mean", {"size": 15, "by_slice": True, **ZERO}),
    "2_a": ("impulse", LOG, {"sigma": 3, **ZERO}),
    "2_b": ("checkerboard", LOG, {"sigma": 5}),
    "2_c": ("checkerboard", LOG, {"sigma": 5, "by_slice": True}),
    **{
        f"3_{letter}_{number}": (phantom, "laws", settings | more)
        for letter, phantom, settings in [
            ("a", "impulse", {"kernels": "E5L5S5", **ZERO}),
            ("b", "checkerboard", {"kernels": "E3W5R5"}),
            ("c", "checkerboard", {"kernels": "L5S5"}),
        ]
        for number, more in enumerate([{}, TURNED, {"energy": 7, **TURNED}], 1)
    },
    "4_a_1": ("impulse", "gabor", {**FINE, "angle": 60}),
    "4_a_2": ("impulse", "gabor", {**FINE, "orientations": 4, "orthogonal_planes": True}),
    "4_b_1": ("sphere", "gabor", {**COARSE, "angle": 225}),
    "4_b_2": ("sphere", "gabor", {**COARSE, "orientations": 8, "orthogonal_planes": True}),
    "5_a_1": ("impulse", "wavelet", DB2),
    "5_a_2": ("impulse", "wavelet", DB2 | TURNED),
    "6_a_1": ("sphere", "wavelet", COIF1),
    "6_a_2": ("sphere", "wavelet", COIF1 | TURNED),
    "7_a_1": ("checkerboard", "wavelet", {**HAAR, "band": "LLL"}),
    "7_a_2": ("checkerboard", "wavelet", {**HAAR, "band": "HHH"}),
    **{f"8_a_{level}": ("checkerboard", "simoncelli", {"level": level}) for level in (1, 2, 3)},
    "9_a": ("impulse", "riesz", {"order": [1, 0, 0], "sigma": 3, **ZERO}),
    "9_b_1": ("sphere", "riesz", {"order": [0, 2, 0], "sigma": 3, **ZERO}),
    "10_b_1": ("pattern_1", "riesz", {"order": [0, 2, 0], "level": 1, "padding": "nearest"}),
}


def test_every_reference_map_has_a_case(data):
    files = (data / "ibsi2" / "reference_response_maps").iterdir()
    assert sorted(file.name.partition("-")[0] for file in files) == sorted(MAPS)
    assert len(MAPS) == 33


@pytest.mark.parametrize("name", MAPS)
def test_response_map(data, name):
    phantom, step, settings = MAPS[name]
    image = fusion.read_image(data / "ibsi2" / "phantoms" / f"{phantom}.nii.gz")
    path = data / "ibsi2" / "reference_response_maps" / f"{name}-ValidCRM.nii.gz"
    reference = fusion.read_image(path).values
    sample = fusion.create(fusion.Step, step, **settings).apply(fusion.Sample("a", {"ct": image}))
    assert np.abs(sample.images["ct"].values - reference).max() <= 0.01 * np.ptp(reference)


@pytest.mark.parametrize(("configuration", "count"), [("A", 162), ("B", 161)])
def test_reference_features(data, configuration, count):
    """The settings are the manual's. Its filters are IBSI's numbers 2 to 9, in that order."""
    image = fusion.read_image(data / "ibsi" / "ct_phantom" / "nifti" / "image" / "phantom.nii.gz")
    mask = fusion.read_image(data / "ibsi2" / "ct" / "mask.nii.gz")
    (settings,) = SETS["features"][configuration.lower()]
    settings = {name: value for name, value in settings.items() if name != "use"}
    row = fusion.extract([image], "radiomics", masks=[mask], **settings).iloc[0]
    images = row.to_numpy().reshape(9, -1)
    tags = ibsi_names(row.index[: images.shape[1]])["tag"]
    found = pd.DataFrame(images, [f"{n}.{configuration}" for n in range(1, 10)])
    found = found.set_axis(row.index[: images.shape[1]], axis=1)[tags.index].rename(columns=tags)

    path = data / "ibsi2" / "reference_feature_values" / "reference_values.csv"
    table = pd.read_csv(path, sep=";", index_col=["filter_id", "feature_tag"]).dropna()
    table = table.loc[found.index]
    table["found"] = [found.loc[key] for key in table.index]
    within = (table["found"] - table["consensus_value"]).abs() <= table["tolerance"]
    assert len(table) == count
    assert within.all(), table[~within].to_string()
