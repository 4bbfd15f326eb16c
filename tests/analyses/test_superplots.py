"""SuperPlots draw every cell, and test only the subjects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fusion
from fusion.analysis.labelled_rows import labelled_rows
from fusion.features.table.from_arrays import table_of

QUICK = {"models": ["ridge"], "repeats": 1, "permutations": 0, "nested": False, "jobs": 1}


def simulate(subjects, cells, features, seed=0):
    """Subjects differ from each other, and no feature follows any label."""
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(subjects), cells)
    own = rng.normal(size=(subjects, features))[subject]
    values = own + rng.normal(size=own.shape)
    return subject, pd.DataFrame(values).add_prefix("f")


def show(frame, labels, subjects, samples=None):
    given = {"label": labels, "subject": subjects, "sample": samples}
    table = table_of({"x": frame}, given, False)
    analysis = fusion.create(fusion.Analysis, "superplots")
    names = table["subject"].values.tolist()
    return analysis.show_cells(labelled_rows(table, None, None), names, False)


def marks(axes):
    """Return the places of a panel's small dots and of its large markers."""
    *dots, _, means = (np.asarray(each.get_offsets()) for each in axes.collections)
    return np.vstack(dots), means


def test_subjects_that_differ_give_no_small_p_however_many_cells_they_have():
    """Student's test of the subjects' means is exact here, so it sets the rate to be kept."""
    found, exact, by_cell = [], [], []
    for seed in range(200):
        subject, frame = simulate(8, 100, 20, seed)
        found.append(show(frame, subject % 2, subject).table["q"].min())
        means = frame.groupby(subject).mean()
        by_subject = stats.ttest_ind(means[::2], means[1::2]).pvalue
        exact.append(stats.false_discovery_control(by_subject).min())
        by_cell.append(stats.ttest_ind(frame[subject % 2 == 0], frame[subject % 2 == 1]).pvalue)
    assert np.mean(np.array(by_cell) < 0.05) > 0.7
    assert sum(q < 0.05 for q in found) <= sum(q < 0.05 for q in exact)


def test_paired_donors_equal_scipy_on_real_cells(data, tmp_path):
    cells = pd.read_csv(data / "lymphocyte-omi" / "all_data.csv")
    views = {name: cells.filter(like=f"{name}_") for name in ("NADH", "FAD")}
    result = fusion.compare(views, cells["Activation"], cells["Donor"], **QUICK)
    table = result.explanations["superplots"].table.query("feature == 'NADH_a1'")
    means = cells.groupby(["Donor", cells["Activation"] == "CD69+"])["NADH_a1"].mean()
    assert table["mean"].tolist() == pytest.approx(means.tolist())
    assert table["rows"].sum() == len(cells)
    assert table["p"].iloc[0] == pytest.approx(stats.ttest_rel(*means.unstack().T.values).pvalue)

    result.save(tmp_path / "run")
    assert 'id="explain-superplots"' in (tmp_path / "run" / "report.html").read_text()
    (axes,) = fusion.plot_cells(fusion.load(tmp_path / "run"), "NADH_a1").axes
    dots, markers = marks(axes)
    assert np.isin(dots[:, 1], cells["NADH_a1"]).all()
    assert markers[:, 1] == pytest.approx(means.to_numpy())
    assert len(axes.collections[-2].get_segments()) == 9
    with pytest.raises(fusion.InputError, match=r"no feature 'NADH_a'.*NADH_a1"):
        fusion.plot_cells(result, "NADH_a")


def test_the_dots_are_bounded_and_the_means_use_every_cell():
    subject, frame = simulate(60, 500, 1)
    table = table_of({"x": frame}, {"label": subject % 2, "subject": subject}, False)
    result = fusion.compare(table.assign_attrs(feature_units={"x_f0": "µm²"}), **QUICK)
    assert any("averaged" in note for note in result.summary["notes"])
    (axes,), exhibit = fusion.plot_cells(result).axes, result.explanations["superplots"]
    dots, markers = marks(axes)
    assert len(dots) <= 4000
    assert sorted(markers[:, 1]) == pytest.approx(sorted(frame["f0"].groupby(subject).mean()))
    assert axes.get_ylabel() == "µm²"
    assert "of the 30,000 rows" in exhibit.caption


def test_copies_and_features_of_a_whole_sample_are_passed_over_but_count_in_q():
    subject, frame = simulate(12, 20, 2)
    sample = np.arange(240) // 10
    frame["f0"] += 5 * (subject % 2)
    frame["copy"] = frame["f0"] * 2 + 1e-3 * frame["f1"]
    frame["field"] = frame["f0"].groupby(sample).transform("mean") + 9 * (subject % 2)
    table = show(frame, subject % 2, subject, samples=sample).table
    assert len(set(table["feature"]) & {"x_f0", "x_copy"}) == 1
    assert "x_field" not in set(table["feature"])
    tests = fusion.group_tests({"x": frame}, subject % 2, subject, samples=sample)
    expected = tests.set_index("feature").loc[table["feature"], "q"]
    assert table["q"].tolist() == pytest.approx(expected.tolist())


def test_too_few_subjects_are_drawn_without_a_test():
    subject, frame = simulate(3, 50, 2)
    exhibit = show(frame, subject % 2, subject)
    assert exhibit.table["p"].isna().all()
    assert "too few subjects" in exhibit.caption


def test_subjects_that_do_not_fit_the_pairing_are_marked():
    subject, frame = simulate(7, 20, 1)
    exhibit = show(frame, np.where(subject < 5, np.arange(140) % 2, 0), subject)
    assert set(exhibit.table.query("not tested")["subject"]) == {"5", "6"}
    assert "count 5 subjects" in exhibit.caption


SUBJECT, FRAME = simulate(12, 12, 1)
STAGES = ["low", "mid", "high"]


@pytest.mark.parametrize(
    ("outcome", "test"),
    [
        ({"labels": np.array(STAGES)[SUBJECT % 3]}, "one-way ANOVA"),
        ({"labels": np.array(STAGES)[SUBJECT % 3], "order": STAGES}, "Jonckheere-Terpstra"),
        ({"labels": np.sqrt(SUBJECT)}, "Spearman"),
        ({"labels": np.sin(np.arange(144))}, "paired t"),
        ({"durations": SUBJECT + 1.5, "events": SUBJECT % 4 > 0, "models": ["cox"]}, "log-rank"),
    ],
)
def test_every_outcome_is_tested_by_subject(outcome, test):
    result = fusion.compare({"x": FRAME}, subjects=SUBJECT, folds=2, **QUICK | outcome)
    assert result.explanations["superplots"].png
    assert f"{test}, 12 subjects" in fusion.plot_cells(result).axes[0].get_title()


def test_a_run_with_one_row_for_each_subject_has_none():
    subject, frame = simulate(12, 1, 2)
    result = fusion.compare({"x": frame}, subject % 2, subject, **QUICK)
    assert "superplots" not in result.explanations
    with pytest.raises(fusion.InputError, match="several rows"):
        fusion.plot_cells(result)


@pytest.mark.parametrize("labels", [SUBJECT % 2, np.sqrt(SUBJECT)])
def test_the_group_tests_show_a_feature_in_its_unit(labels):
    table = table_of({"x": FRAME + 1000}, {"label": labels, "subject": SUBJECT}, False)
    table = table.assign_attrs(feature_units={"x_f0": "µm³"})
    found = fusion.compare(table, analyses=["group_tests"], **QUICK).explanations["group_tests"]
    assert found.table["unit"].tolist() == ["µm³"]
    assert "µm³" in found.svg.decode()
    assert ">1000" in found.svg.decode()
