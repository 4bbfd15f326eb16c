"""Counts and rankings come from the data sets' own descriptions."""

import pytest

import fusion

IMAGES = "manifest.csv --label label --subject subject"
TABLE = "--label Target --subject ID"


@pytest.fixture
def compare(cli, data, monkeypatch, tmp_path):
    def run(folder, line):
        monkeypatch.chdir(data / folder)
        cli(f"compare {line} --repeats 2 --permutations 19 --out '{tmp_path / 'run'}'")
        return fusion.load(tmp_path / "run")

    return run


def test_pet_beats_ct_and_mri_in_sarcoma(compare):
    result = compare("sts-pet-ct-mr", IMAGES)
    assert result.summary["views"] == ["ct", "pet", "mr_t1", "shape"]
    assert (result.summary["subjects"], result.summary["positive"]) == (51, "lung_mets")
    assert result.summary["classes"] == {"no_lung_mets": 32, "lung_mets": 19}
    best = result.scores.groupby("views")["value"].max()
    assert len(best) == 15
    assert best["pet"] > max(0.7, best["ct"], best["mr_t1"])


def test_polarimetric_shg_separates_breast_tumours(compare):
    summary = compare("pshg-breast", IMAGES).summary
    assert summary["views"] == ["shg_intensity", "r_ratio", "dcp", "shg_cd", "shg_ld"]
    assert (summary["subjects"], summary["samples"]) == (18, 32)
    assert summary["estimate"]["value"] > 0.85


def test_t_cells_are_scored_singly_and_split_by_donor(compare):
    result = compare("tcell-nadh", IMAGES)
    summary = result.summary
    assert (summary["subjects"], summary["samples"], summary["level"]) == (6, 852, "sample")
    assert summary["views"] == ["nadh"]
    assert summary["estimate"]["value"] > 0.7
    folds = result.predictions.groupby(["method", "repeat", "subject"])["fold"].nunique()
    assert (folds == 1).all()


@pytest.mark.parametrize(
    ("file", "views", "subjects", "low", "high"),
    [
        ("Head-Neck-PET-CT", {"ct": "CT_*", "pet": "PET_*"}, 91, 0.55, 0.92),
        ("Song2020", {v: f"{v}_original*" for v in ("ADC", "DWI", "T2")}, 259, 0.88, 1),
    ],
)
def test_radiomics_tables(compare, file, views, subjects, low, high):
    options = " ".join(f"--view '{name}={pattern}'" for name, pattern in views.items())
    summary = compare("radmlbench", f"{file}.csv.gz {TABLE} {options}").summary
    assert (summary["subjects"], summary["views"]) == (subjects, list(views))
    assert low < summary["estimate"]["value"] < high


def test_a_file_for_each_view_and_an_external_test_set(compare):
    views = " ".join(f"--view '{name}=*_{name}.csv'" for name in ("mrna", "mirna", "protein"))
    line = f"train_subtype.csv --label subtype --subject sample --test test_subtype.csv {views}"
    summary = compare("tcga-breast-omics", line).summary
    assert (summary["test_subjects"], summary["views"]) == (70, ["mrna", "mirna"])
    assert summary["estimate"]["value"] > 0.9


def test_the_named_columns_tell_the_sheets_of_a_workbook_apart(cli, data, monkeypatch):
    monkeypatch.chdir(data / "sts-clinical")
    printed = cli("check INFOclinical_STS.xlsx --subject 'Patient ID' --label Sex --view c=Age")
    assert "27 Female, 24 Male" in printed
