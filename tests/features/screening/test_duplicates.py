"""A subject counts once, under whatever identifiers it comes."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from fusion import InputError
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.table.from_arrays import table_of

SUBJECTS = 30
LABELS = np.arange(SUBJECTS) % 2
VALUES = np.random.default_rng(0).normal(size=(SUBJECTS, 6)) + 0.5 * LABELS[:, None]
NAMES = [f"m{n:02}" for n in range(SUBJECTS)]
QUICK = {"repeats": 2, "permutations": 0, "models": ["knn"], "jobs": 1}


def count(values, subjects=None, labels=None, **rows):
    """How many subjects there are in two views of the columns of `values`."""
    views = dict(zip("ab", np.array_split(np.asarray(values, float), 2, axis=1), strict=True))
    rows |= {"label": ["x"] * len(values) if labels is None else labels, "subject": subjects}
    return len(set(distinct_subjects(table_of(views, rows, subjects is None), []).names))


def test_spellings_of_a_number_are_one_subject():
    assert count(VALUES[:6], ["001", "1", 1.0, "1.1", "1.10", "10"]) == 4


@pytest.mark.parametrize(
    ("subjects", "rows", "message"),
    [
        (["07", "7"], {"labels": ["sham", "stroke"]}, "labels differ"),
        (["07", "7"], {"site": ["Oslo", "Lund"]}, "sites differ"),
        (["1.000", "1"], {}, "thousands"),
        (["07", "7.0"], {"external": [True, False]}, "both the training and the test set"),
    ],
)
def test_spellings_that_may_be_two_subjects_are_refused(subjects, rows, message):
    with pytest.raises(InputError, match=message):
        count(VALUES[:2], subjects, **rows)


def test_covariates_follow_a_subject_through_its_spellings():
    values, labels = np.vstack([VALUES, VALUES + 0.1]), np.tile(LABELS, 2)
    ages = {"age": [*(40 + VALUES[:, 0].round(2)), *[None] * SUBJECTS]}
    padded = [f"{n:03}" for n in range(SUBJECTS)]
    found, expected = (
        fusion.compare({"v": values}, labels, [*padded, *second], covariates=ages, **QUICK).summary
        for second in ([f"{n}.0" for n in range(SUBJECTS)], padded)
    )
    assert found["subjects"] == SUBJECTS
    assert found["covariates"] == expected["covariates"]


@pytest.mark.parametrize("named", [True, False])
def test_copies_give_the_clean_result_in_any_order(named):
    def summary(rows, names):
        views = {"v": np.column_stack([VALUES[rows], np.argsort(np.argsort(names))])}
        who = {"subjects": names} if named else {"subject_per_row": True}
        return fusion.compare(views, LABELS[rows], **who, **QUICK).summary

    rows = np.r_[:SUBJECTS, :10]
    names = np.array([*NAMES, *(f"{name} again" for name in NAMES[:10])])
    order = np.random.default_rng(1).permutation(len(rows))
    clean, found = summary(rows[:SUBJECTS], NAMES), summary(rows[order], names[order])
    assert (found["subjects"], len(found["excluded"])) == (SUBJECTS, 10)
    assert found["estimate"] == clean["estimate"]
    assert not named or any("m03 = m03 again" in note for note in found["notes"])


def test_a_copy_is_found_despite_blanks_signed_zeros_and_single_precision():
    values = VALUES.copy()
    values[:, 0], values[::3, 1] = 0.0, np.nan
    copy = values.astype(np.float32)
    copy[:, 0], copy[::3, 1] = -0.0, -np.nan
    assert count(np.vstack([values, copy])) == SUBJECTS


@pytest.mark.parametrize("seed", range(3))
def test_copies_are_found_in_two_precise_columns_and_in_many_coarse_ones(seed):
    rng = np.random.default_rng(seed)
    for values in (
        rng.normal(size=(40, 2)),
        rng.integers(0, 2, (40, 120)),
        rng.poisson(50, (40, 9)),
    ):
        assert count(np.vstack([values, values])) == 40


def test_subjects_with_several_rows_are_compared_as_wholes():
    subjects = np.repeat(NAMES[:10], 3).tolist()
    assert count(np.vstack([VALUES, VALUES[[2, 0, 1]]]), [*subjects, *["x"] * 3]) == 10
    assert count(np.vstack([VALUES, VALUES[[2, 0]]]), [*subjects, *["x"] * 2]) == 10
    empty_patch = np.full((10, 6), 0.123456789)
    assert count(np.vstack([VALUES, empty_patch]), [*subjects, *NAMES[:10]]) == 10
    visits = np.column_stack([np.repeat(VALUES, 3, axis=0), np.tile([0, 1, 2], SUBJECTS)])
    assert count(np.vstack([visits, visits[:3]]), [*np.repeat(NAMES, 3), *["x"] * 3]) == SUBJECTS


def test_a_tie_in_one_view_or_in_zeros_is_no_duplicate():
    values = VALUES.copy()
    values[1, :3], values[2, :3], values[2, 3:], values[3:6] = (
        VALUES[0, :3],
        VALUES[0, :3],
        np.nan,
        0,
    )
    assert count(values) == SUBJECTS


@pytest.mark.parametrize("rows", [12, 60, 600])
@pytest.mark.parametrize("seed", range(3))
def test_ties_in_coarse_columns_are_no_duplicates(rows, seed):
    rng = np.random.default_rng(seed)
    clinic = rng.integers([0, 1, 0, 40], [2, 4, 3, 80], (rows, 4))
    clinic[1] = clinic[0]
    one_hot = np.hstack([np.eye(8)[rng.integers(0, 8, rows)] for _ in range(2)])
    linked = np.repeat(rng.integers(0, 3, (rows, 3)), 4, axis=1)
    mutations = rng.random((rows, 300)) < 0.003
    age = clinic[:, 3:]
    derived = [np.hstack([age**2, np.log(age), -age / 7, *rest]) for rest in ([], [clinic[:, :1]])]
    scaled = (clinic - clinic.mean(0)) / clinic.std(0)
    for values in (clinic, scaled, one_hot, linked, mutations, *derived):
        assert count(values) == rows


@pytest.mark.parametrize("copies", [{"twin": 1}, {"a": 1, "twin": 0}])
def test_a_copy_with_another_label_leaves_the_result_as_it_was(copies):
    values = np.vstack([VALUES, *[VALUES[:1]] * len(copies)])
    labels, names = [*LABELS, *copies.values()], [*NAMES, *copies]
    summary = fusion.compare({"v": values}, labels, subjects=names, **QUICK).summary
    clean = fusion.compare({"v": VALUES}, LABELS, subjects=NAMES, **QUICK).summary
    for name in ("subjects", "samples", "classes", "estimate"):
        assert summary[name] == clean[name]
    assert any("different labels" in note for note in summary["notes"])


def test_a_copy_in_the_test_set_is_refused_even_without_a_view():
    values = np.vstack([VALUES, VALUES[:1]])
    external = np.arange(SUBJECTS + 1) >= 20
    values[external, 3:] = np.nan
    with pytest.raises(InputError, match=r"identical in all views.*m00 = other"):
        count(values, [*NAMES, "other"], external=external)


def test_group_tests_count_a_copy_once():
    once, twice = (
        fusion.group_tests({"v": np.tile(VALUES, (n, 1))}, np.tile(LABELS, n), subject_per_row=True)
        for n in (1, 2)
    )
    assert twice["p"].tolist() == pytest.approx(once["p"].tolist())


def test_check_counts_copies_once_and_lists_them(tmp_path):
    rows = pd.DataFrame(VALUES).add_prefix("x").assign(subject=NAMES, label=LABELS)
    pd.concat([rows, rows[:1].assign(subject="twin")]).to_csv(tmp_path / "m.csv", index=False)
    cohort = {"manifest": tmp_path / "m.csv", "subject": "subject", "label": "label"}
    found = fusion.check(fusion.Study(cohort=cohort, views={"v": "x*"}), jobs=1)
    assert found.subjects == SUBJECTS
    assert any("m00 = twin" in note for note in found.notes)


def test_check_takes_no_tie_in_a_table_for_a_copy_before_the_images_are_measured(tmp_path):
    rng = np.random.default_rng(2)
    for name in NAMES[:8]:
        tifffile.imwrite(tmp_path / f"{name}.tif", rng.integers(0, 255, (12, 12), "u1"))
    rows = pd.DataFrame(VALUES[[0, *range(7)]]).add_prefix("x")
    rows = rows.assign(subject=NAMES[:8], label=LABELS[:8], scan=[f"{n}.tif" for n in NAMES[:8]])
    rows.to_csv(tmp_path / "m.csv", index=False)
    cohort = {"manifest": tmp_path / "m.csv", "subject": "subject", "label": "label"}
    found = fusion.check(fusion.Study(cohort={**cohort, "images": ["scan"]}, views={"v": "x*"}))
    assert (found.subjects, len(found.views)) == (8, 2)


def test_real_copies_are_those_that_pandas_finds(data):
    song = pd.read_csv(data / "radmlbench" / "Song2020.csv.gz").drop(columns=["ID", "Target"])
    digits = pd.read_csv(data / "mfeat" / "mfeat-pix.csv")
    for frame in (song, digits):
        assert count(frame) == len(frame.drop_duplicates()) < len(frame)
