import fusion


def run(data, manifest, views, compare=None, **cohort):
    cohort = {"manifest": data / manifest, **cohort}
    return fusion.run(fusion.Study(cohort=cohort, views=views, compare=compare or {})).summary


def test_lymphocytes_are_scored_per_cell_and_split_by_donor(data):
    views = {"nadh": "NADH_*", "fad": "FAD_*"}
    columns = {"label": "Activation", "subject": "Donor", "site": "Cell_Type"}
    summary = run(data, "lymphocyte-omi/all_data.csv", views, {"repeats": 1}, **columns)
    assert (summary["subjects"], summary["samples"], summary["level"]) == (9, 3127, "sample")
    assert summary["p_value"] == 0.001
    assert summary["split_by_patch"] > summary["estimate"]["value"]
    assert [row["site"] for row in summary["sites"]["table"]] == ["B-Cells", "NK-Cells", "T-Cells"]


def test_breast_subtypes_on_the_test_set_that_lacks_proteins(data):
    views = {name: f"*_{name}.csv" for name in ("mrna", "mirna", "protein")}
    columns = {"label": "subtype", "subject": "sample"}
    test = data / "tcga-breast-omics/test_subtype.csv"
    summary = run(data, "tcga-breast-omics/train_subtype.csv", views, test=test, **columns)
    assert (summary["subjects"], summary["test_subjects"]) == (220, 70)
    assert summary["views"] == ["mrna", "mirna"]
    assert summary["metrics"]["accuracy"]["value"] > 0.85


def test_ten_digits_from_six_files(data):
    views = {name: f"mfeat-{name}.csv" for name in ("fac", "fou", "kar", "mor", "pix", "zer")}
    compare = {"models": ["ridge"], "repeats": 1, "permutations": 19, "metrics": ["accuracy"]}
    summary = run(data, "mfeat/mfeat-mor.csv", views, compare, label="0.1", subject_per_row=True)
    copies = {"3": 1, "5": 1, "6": 2, "7": 1, "9": 1}
    assert summary["classes"] == {digit: 200 - copies.get(digit, 0) for digit in "0123456789"}
    # The best single view classifies well but not perfectly, so the label has not slipped in.
    assert 0.9 < summary["best_by_size"][0]["value"] < summary["estimate"]["value"] < 0.995
