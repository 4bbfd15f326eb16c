"""The worked example of docs/how-to/clinical-sheets.md, on the published sarcoma files."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fusion

WORKBOOK = "INFOclinical_STS.xlsx"
QUESTION = "--subject subject --view clinical=Age,Sex,Grade --reference clinical"


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture
def answer(cli, data, monkeypatch, shared_cache):
    """Goes from the folder of images to a run, and returns it with what was printed."""
    monkeypatch.setenv("FUSION_CACHE", str(shared_cache))

    def run(outcome, *tables):
        proposal = cli(f"init {shlex.quote(str(data / 'sts-pet-ct-mr'))} --out study")
        assert WORKBOOK in proposal
        files = shlex.join(f"--table={data / 'sts-clinical' / name}" for name in tables)
        line = f"compare study/manifest.csv {files} {outcome} {QUESTION}"
        printed = cli(f"{line} --repeats 2 --permutations 99 --jobs 1 --out run")
        result = fusion.load("run")
        assert all(each["matched"] == 51 for each in result.summary["tables"])
        check_clinical_view(pd.read_csv(data / "sts-clinical/clinical.csv", index_col="subject"))
        check_answer(result.summary["reference"], " ".join(printed.split()))
        columns = ", with the event in ".join(outcome.split()[1::2])
        assert f"Outcome {columns} " in " ".join(printed.split())
        return result

    return run


def check_clinical_view(clinical):
    features = pd.read_csv("run/features.csv", index_col="subject").filter(like="clinical_")
    expected = clinical.loc[features.index, ["age", "sex", "grade"]]
    assert features.fillna("").to_numpy().tolist() == expected.fillna("").to_numpy().tolist()


def check_answer(reference, printed):
    report = Path("run/report.html").read_text("utf-8")
    assert 0 < printed.index("Does imaging add to clinical?") < printed.index("What was found?")
    assert f"p = {reference['p_value']:.2g}" in printed
    assert "like mix" not in printed
    assert "Does imaging add to clinical?" in report
    assert "held Age, Sex (Female, Male) and Grade (High, Intermediate, Low)" in report


def by_fold(result, column, truth, score):
    """Scores the honest predictions against outcomes that pandas read."""
    rows = result.predictions.query("method == 'estimate'").groupby(["repeat", "fold"])
    return pd.Series([score(truth.loc[own["subject"]], own[column]) for _, own in rows]).mean()


def test_whether_imaging_adds_to_age_sex_and_grade_for_lung_metastases(answer, data):
    result = answer("--label LungMets", WORKBOOK)
    summary = result.summary
    assert (summary["classes"], summary["positive"]) == ({"0": 32, "1": 19}, "1")
    labels = pd.read_csv(data / "sts-pet-ct-mr/manifest.csv", index_col="subject")["label"]
    auc = by_fold(result, "score", labels == "lung_mets", roc_auc_score)
    assert summary["estimate"]["value"] == pytest.approx(auc)
    assert auc > 0.6


def test_whether_it_does_for_the_time_to_relapse(answer, data):
    lifelines = pytest.importorskip("lifelines")
    result = answer("--duration dfs_days --event dfs_event", WORKBOOK, "outcomes.csv")
    summary = result.summary
    assert (summary["task"], summary["metric"], summary["events"]) == ("survival", "c_index", 27)
    outcomes = pd.read_csv(data / "sts-clinical/outcomes.csv", index_col="subject")
    c_index = by_fold(
        result,
        "prediction",
        outcomes,
        lambda truth, risk: lifelines.utils.concordance_index(
            truth["dfs_days"], -risk, truth["dfs_event"]
        ),
    )
    assert summary["estimate"]["value"] == pytest.approx(c_index)
    assert c_index > 0.55


def test_the_workbooks_own_words_give_the_same_labels_as_its_vector(data):
    cohort = {"manifest": data / "sts-clinical/clinical.csv", "subject": "subject"}
    cohort["tables"] = data / "sts-clinical" / WORKBOOK
    worded = {"versus_rest": "Mets - lungs", "blank_means": "none"}
    words, vector = (
        fusion.feature_table(fusion.Study.checked({"cohort": cohort | own, "views": {"c": "age"}}))
        for own in ({"label": "Outcome (recurrence, mets)", **worded}, {"label": "LungMets"})
    )
    assert ((words["label"] == "Mets - lungs") == (vector["label"] == "1")).all()
