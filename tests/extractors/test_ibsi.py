"""`radiomics` and `shape` against every reference value of IBSI 1 (arXiv:1612.07003).

The settings are read from the manual, so that the ones it shows are the ones that pass.
"""

import re
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomli_w

import fusion
from fusion_plugins.extractors.ibsi import ibsi_names
from tests.cli.conftest import cli  # noqa: F401

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "ibsi.md"
SETS = tomllib.loads(re.findall(r"```toml\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[-1])
AGGREGATIONS = {
    "2D": {"by_slice": True, "slices": "averaged"},
    "2_5D": {"by_slice": True, "slices": "merged"},
    "3D": {"by_slice": False, "slices": "merged"},
}
# The feature set, its aggregations, and the number of rows that have a reference value.
CASES = {
    "dig_phantom": ("digital", ["2D", "2_5D", "3D"], 482),
    "chest_config_a": ("a", ["2D", "2_5D"], 406),
    "chest_config_b": ("b", ["2D", "2_5D"], 406),
    "chest_config_c": ("c", ["3D"], 270),
    "chest_config_d": ("d", ["3D"], 270),
    "chest_config_e": ("e", ["3D"], 270),
}
DIAGNOSTICS = {
    r"Image(Size)([XYZ])": r"img_dim_\2_{}_img",
    r"Image(Spacing)([XYZ])": r"vox_dim_\2_{}_img",
    r"Image(Mean|Min|Max)(imum)?": r"\1_int_{}_img",
    r"MaskSize([XYZ])": r"int_mask_dim_\1_{}_roi",
    r"(Int|Morph)[a-z]+MaskBox([XYZ])": r"\1_mask_bb_dim_\2_{}_roi",
    r"(Int|Morph)[a-z]+MaskCount": r"\1_mask_vox_count_{}_roi",
    r"IntensityMask(Mean|Min|Max)(imum)?": r"int_mask_\1_int_{}_roi",
}
STAGES = {"Initial": "init", "Resampled": "interp", "Resegmented": "reseg"}


def diagnostic_tag(column):
    stage, rest = re.fullmatch(rf"diagnostics_({'|'.join(STAGES)})(.*)", column).groups()
    (tag,) = (m.expand(tag) for ours, tag in DIAGNOSTICS.items() if (m := re.fullmatch(ours, rest)))
    return tag.format(STAGES[stage]).lower()


def under_tags(row, space="3D", directions="avg"):
    """Return the values that IBSI defines, under the tags of its tables."""
    tags = ibsi_names(row.index)["tag"]
    families = tags.str.partition("_")[0]
    tags[families.isin(["cm", "rlm"])] += f"_{space}_{directions}"
    tags[families.isin(["szm", "dzm", "ngt", "ngl"])] += f"_{space}"
    return row[tags.index].set_axis(tags)


def files_of(data, name):
    folder = data / "ibsi" / ("digital_phantom" if name == "dig_phantom" else "ct_phantom")
    return folder / "nifti/image/phantom.nii.gz", folder / "nifti/mask/mask.nii.gz"


def references(data, name):
    path = data / "ibsi" / "reference_values" / f"ibsi_1_{name}.csv"
    return pd.read_csv(path, sep=";", index_col="tag").dropna(subset="reference value")


def require_agreement(found, table):
    table = table.join(found.rename("found"))
    reference, found = table["reference value"], table["found"]
    # The references are published to three significant digits.
    rounded = found.map(lambda value: float(f"{value:.3g}"))
    within = ((found - reference).abs() <= table["tolerance"]) | (rounded == reference)
    assert within.all(), table[~within].to_string()


@pytest.mark.parametrize("name", CASES)
def test_every_reference_value_is_met(data, name):
    feature_set, spaces, count = CASES[name]
    image, mask = map(fusion.read_image, files_of(data, name))
    radiomics, shape = SETS["features"][feature_set]

    def row(use, **settings):
        return fusion.extract([image], use, masks=[mask], **settings).iloc[0]

    parts = [under_tags(row(**shape))]
    parts.append(row(**radiomics | {"families": "diagnostics"}).rename(diagnostic_tag))
    for space in spaces:
        settings = radiomics | AGGREGATIONS[space]
        parts.append(under_tags(row(**settings), space))
        merged = settings | {"families": ["glcm", "glrlm"], "directions": "merged"}
        parts.append(under_tags(row(**merged), space, "comb"))
    table = references(data, name)
    assert len(table) == count
    require_agreement(pd.concat(parts), table)


@pytest.mark.parametrize(("name", "space", "count"), [("a", "2D", 169), ("e", "3D", 169)])
def test_a_study_file_gives_them_on_the_command_line(data, cli, name, space, count):  # noqa: F811
    image, mask = files_of(data, name)
    pd.DataFrame({"patient": ["PAT1"], "ct": image, "mask": mask}).to_csv("ct.csv", index=False)
    study = {
        "cohort": {"manifest": "ct.csv", "subject": "patient"},
        "modalities": {"ct": {}},
        "features": {name: SETS["features"][name]},
    }
    Path("study.toml").write_text(tomli_w.dumps(study))
    cli("extract study.toml --out features.csv --jobs 1 --no-cache")
    found = under_tags(pd.read_csv("features.csv").iloc[0], space).astype(float)
    table = references(data, f"chest_config_{name}").filter(found.index.unique(), axis=0)
    assert len(table) == count
    require_agreement(found, table)


def test_each_of_the_174_features_has_a_column_and_a_code():
    uses = (
        fusion.create(fusion.Extractor, use, all_features=True) for use in ("radiomics", "shape")
    )
    columns = [name for use in uses for name in use.features(3)]
    names = ibsi_names(columns)
    assert set(names.index) == set(ibsi_names().index)
    assert names["tag"].nunique() == 174
    assert names["code"].str.fullmatch("[0-9A-Z]{4}").all()
    assert names["code"].nunique() == 172  # V10 and V90 share one, as do I10 and I90.
    assert set(columns) - set(names.index) == {
        *("firstorder_Kurtosis", "firstorder_TotalEnergy", "glcm_MCC"),
        *(f"shape_Maximum2DDiameter{plane}" for plane in ("Column", "Row", "Slice")),
    }
