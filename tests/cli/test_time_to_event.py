"""A time to an event from the command line: a simulated cohort, and two real ones."""

import numpy as np
import pandas as pd
import pytest

import fusion
from benchmarks.survival import HANCOCK
from tests.censored import censored_cohort

STUDY = "m.csv --subject patient --duration months --event status --view 'ct=ct_*'"


def write(file, seed, rows):
    """Write a cohort whose survival at time t is exp(-t / 10 * exp(ct_0)), and return ct_0."""
    x, truth = censored_cohort(seed, rows, effect=1)
    outcome = {"months": truth[:, 0], "status": np.where(truth[:, 1], "Dead", "alive")}
    frame = pd.DataFrame(x).add_prefix("ct_").assign(**outcome)
    frame.rename(f"{file[0]}{{}}".format).to_csv(file, index_label="patient")
    return x[:, 0]


def test_a_study_is_checked_run_planned_and_gives_the_true_survival(cli):
    write("m.csv", 0, 300)
    assert "a time to an event, with" in cli(f"check {STUDY}")
    quick = "--repeats 1 --permutations 19 --jobs 1"
    cli(f"compare {STUDY} --model cox --horizon 6 {quick} --out run")
    assert "Already shown" in cli("plan run --jobs 1")

    log_hazard = write("new.csv", 1, 100)
    pd.read_csv("new.csv").drop(columns=["months", "status"]).to_csv("new.csv", index=False)
    cli("predict run new.csv --time 3 --time 12 --out chosen.csv")
    chosen = pd.read_csv("chosen.csv")
    for time in (3, 12):
        true = np.exp(-time / 10 * np.exp(log_hazard))
        assert (chosen[f"survival_{time}"] - true).abs().mean() < 0.06
    assert np.mean((chosen["risk_group"] == "high") == (log_hazard > 0)) > 0.85
    cli("predict run new.csv --out usual.csv")
    usual = pd.read_csv("usual.csv")["survival_6"]
    assert usual.between(chosen["survival_12"], chosen["survival_3"]).all()
    assert "later survival is not known" in cli("predict run new.csv --time 99 --out late.csv", 2)


@pytest.fixture
def real(cli, data, monkeypatch, tmp_path):
    def run(folder, line, views):
        monkeypatch.chdir(data / folder)
        options = " ".join(f"--view {name}={file}" for name, file in views.items())
        cli(f"compare {line} {options} --jobs 1 --out '{tmp_path / 'run'}'")
        return fusion.load(tmp_path / "run")

    return run


def test_hancock_predicts_overall_survival_from_its_seven_files(real, data):
    outcome = "--duration days_to_last_information --event survival_status"
    line = f"targets.csv --subject patient_id {outcome} --repeats 1 --permutations 19"
    result = real("hancock", line, HANCOCK)
    summary = result.summary
    assert (summary["subjects"], summary["events"], summary["candidates"]) == (763, 213, 63)
    assert 0.70 <= summary["estimate"]["value"] < 0.76
    assert summary["fusion_verdict"] == "helps"
    columns = {
        f"{view}_{header}"
        for view, file in HANCOCK.items()
        for header in pd.read_csv(data / "hancock" / file, index_col=0, nrows=0)
    }
    assert set(result.features["name"].values) == columns


def test_the_follow_up_of_hancock_is_no_feature_even_if_a_view_matches_it(data):
    cohort = {
        "manifest": data / "hancock/targets.csv",
        "subject": "patient_id",
        "duration": "days_to_last_information",
        "event": "survival_status",
    }
    views = {"all": ["clinical.csv", "targets.csv"]}
    table = fusion.feature_table(fusion.Study.checked({"cohort": cohort, "views": views}))
    baseline = pd.read_csv(data / "hancock/clinical.csv", index_col=0).add_prefix("all_")
    assert table["name"].values.tolist() == baseline.columns.tolist()


def test_nothing_is_claimed_for_lung_cancer_in_tcga(real):
    views = {"clinical": "tcga_lung_clinical.csv", "rna": "tcga_lung_rna.csv"}
    line = "tcga_lung_clinical.csv --subject bcr_patient_barcode --duration OS.time --event OS"
    summary = real("tcga-lung-multipit", line, views).summary
    assert (summary["subjects"], summary["events"]) == (197, 111)
    assert summary["estimate"]["low"] < 0.5
    assert summary["p_value"] > 0.05
    assert summary["fusion_verdict"] != "helps"
    assert all(each["adds"]["corrected"] > 0.05 for each in summary["added_value"]["views"])
