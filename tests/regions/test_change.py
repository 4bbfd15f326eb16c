"""The change between two visits is a view."""

from itertools import chain

import numpy as np
import pandas as pd
import pytest

import fusion
from tests.features.cohorts import QUICK, feature, study_of, table_of, views
from tests.regions.scans import SPACING, ball, manifest, save, tissue

GIVEN = {"views": {"ct": "ct_*"}}
ROWS = {"visit": "visit", "visits": ["pre", "post"]}


def visit_rows(seed, names=("pre", "post"), subjects=20):
    """Return shuffled rows in which only the change of `ct_a` follows the label, and the values."""
    rng = np.random.default_rng(seed)
    labels = np.arange(subjects) % 2
    before = rng.normal(0, 5, (subjects, 2))
    after = before + rng.normal(0, 0.3, before.shape) + np.outer(labels, [3, 0])
    about = {"subject": [f"P{at:02}" for at in range(subjects)], "label": labels}
    rows = pd.concat(
        pd.DataFrame({**about, "visit": name, "ct_a": each[:, 0], "ct_b": each[:, 1]})
        for name, each in zip(names, (before, after), strict=True)
    )
    return rows.sample(frac=1, random_state=seed, ignore_index=True), before, after


def in_order(table):
    return table.sortby("subject")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("change", ["difference", "relative"])
def test_the_change_is_the_later_less_the_earlier_in_any_order_of_rows(tmp_path, seed, change):
    rows, before, after = visit_rows(seed)
    table = in_order(table_of(manifest(tmp_path, rows), {**ROWS, "change": change}, **GIVEN))
    expected = (after - before) / (np.abs(before) if change == "relative" else 1)
    assert views(table) == ["ct", "ct_change"]
    assert table.values == pytest.approx(np.hstack([before, expected]))


def test_visits_in_columns_give_the_same_change(tmp_path):
    rows, before, after = visit_rows(0)
    wide = rows.pivot(index=["subject", "label"], columns="visit")
    wide.columns = [f"{visit}_{name}" for name, visit in wide.columns]
    given = {"views": {"ct_post": "post_*", "ct_pre": "pre_*"}}
    table = table_of(manifest(tmp_path, wide.reset_index()), {"visits": ["pre", "post"]}, **given)
    assert views(table) == ["ct_pre", "ct_change"]
    assert table.values == pytest.approx(np.hstack([before, after - before]))


@pytest.mark.parametrize(
    "names",
    [
        ("pre", "post"),
        ("Pre-treatment", "Post-treatment"),
        ("Baseline", "Follow-up"),
        ("before", "after"),
        ("T2", "T10"),
        ("ses-01", "ses-02"),
        ("baseline", "6 weeks"),
        ("6 weeks", "3 months"),
        ("day -7", "day -1"),
        ("0,5", "2"),
        ("2020-12-30", "2021-01-02"),
        ("30.12.2020", "02.01.2021"),
        ("12/30/2020", "01/02/2021"),
        ("30 Dec 2020", "2 Jan 2021"),
        ("December 30, 2020", "January 2, 2021"),
        ("2020-12-30T08:15:00", "2021-01-02 07:00"),
    ],
)
def test_visits_are_ordered_as_people_write_them(tmp_path, names):
    rows, before, after = visit_rows(0, names)
    table = in_order(table_of(manifest(tmp_path, rows), {"visit": "visit"}, **GIVEN))
    assert table.values == pytest.approx(np.hstack([before, after - before]))


@pytest.mark.parametrize(
    "names",
    [
        ("A", "B"),
        ("01/02/2020", "02/01/2020"),
        ("2 weeks before", "1 week before"),
        ("D-7", "D-1"),
        ("20-12-30", "21-01-02"),
        ("baseline", "visit 1"),
        ("post", "week 6"),
    ],
)
def test_an_unclear_order_is_never_guessed(tmp_path, names):
    with pytest.raises(fusion.InputError, match=r"which (visit )?came first"):
        table_of(manifest(tmp_path, visit_rows(0, names)[0]), {"visit": "visit"}, **GIVEN)


def test_each_subject_may_have_dates_of_its_own(tmp_path):
    rows, before, after = visit_rows(0, (0, 60))
    rows = pd.concat([rows, rows[rows.visit == 0].assign(visit=30, ct_a=0, ct_b=0)])
    days = rows.visit + 45 * rows.subject.str[1:].astype(int)
    for cells in (days, pd.to_datetime(days, unit="D", origin="2019-06-01")):
        file = manifest(tmp_path, rows.assign(visit=cells))
        with pytest.raises(fusion.InputError, match="first,last"):
            table_of(file, {"visit": "visit"}, **GIVEN)
        for later, expected in (("last", after - before), ("second", -before)):
            table = table_of(file, {"visit": "visit", "visits": ["first", later]}, **GIVEN)
            assert in_order(table).values[:, 2:] == pytest.approx(expected)


def test_a_view_that_never_changes_is_read_from_either_visit(tmp_path):
    rows = visit_rows(0, subjects=30)[0]
    rows["age"] = 40 + 20 * rows.label + rows.subject.str[1:].astype(int)
    rows["sex"] = np.where(rows.age % 3, "F", "M")
    late = rows[(rows.subject != "P01") | (rows.visit == "post")]
    study = study_of(
        manifest(tmp_path, late), ROWS, views={"clinical": ["age", "sex"], "ct": "ct_*"}
    )
    table = in_order(fusion.feature_table(study, jobs=1))
    assert views(table) == ["clinical", "ct", "ct_change"]
    assert feature(table, "clinical_age")[1] == 61
    assert np.isnan(feature(table, "ct_a")[1])


def test_subjects_that_are_named_anew_at_each_visit_are_refused(tmp_path):
    rows = visit_rows(0)[0]
    with pytest.raises(fusion.InputError, match="No subject has both"):
        table_of(manifest(tmp_path, rows.assign(subject=rows.subject + rows.visit)), ROWS, **GIVEN)


def test_two_numbers_give_their_order_and_the_predictor_keeps_it(tmp_path):
    rows, before, after = visit_rows(0, ("2", "10"))
    study = study_of(manifest(tmp_path, rows), {"visit": "visit"}, compare=QUICK, **GIVEN)
    result = fusion.run(study, tmp_path / "run", jobs=1)
    assert in_order(result.features).values == pytest.approx(np.hstack([before, after - before]))
    assert fusion.Study.read(tmp_path / "run" / "study.toml").cohort.visits == ["2", "10"]
    assert "ct_change" in result.summary["best"]["views"]
    new = manifest(tmp_path, visit_rows(1, ("2", "10"))[0], "new.csv")
    found = fusion.predict(tmp_path / "run", new, jobs=1, withhold=False).sort_values("subject")
    assert found["prediction"].astype(int).tolist() == [0, 1] * 10
    with pytest.raises(fusion.InputError, match=r"no row has '2'.*the rows of 1, 3"):
        fusion.predict(result, manifest(tmp_path, visit_rows(1, ("1", "3"))[0], "new.csv"))


def test_a_subject_with_one_visit_lacks_the_change(tmp_path):
    rows, before, _ = visit_rows(0)
    gone = (rows.subject + rows.visit).isin(["P00post", "P01pre"])
    table = in_order(table_of(manifest(tmp_path, rows[~gone]), ROWS, **GIVEN))
    assert table.values[0, :2] == pytest.approx(before[0])
    assert np.isnan(table.values[0, 2:]).all()
    assert np.isnan(table.values[1]).all()
    gaps = {(each["subject"], each["reason"]) for each in table.attrs["excluded"]}
    assert gaps == {("P00", "it lacks the visit post"), ("P01", "it lacks the visit pre")}


def test_a_misspelt_visit_is_named(tmp_path):
    with pytest.raises(fusion.InputError, match="No row has the visit 'psot'"):
        cohort = {"visit": "visit", "visits": ["pre", "psot"]}
        table_of(manifest(tmp_path, visit_rows(0)[0]), cohort, **GIVEN)


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_a_shrinking_sphere_is_measured_and_predicted(tmp_path, layout):
    subjects, volumes = [], []
    for at in range(16):
        radius = 7 + at / 8
        pair = ball((14, 20, 20), radius), ball((14, 20, 20), radius - 3 * (at % 2) - at % 3 / 4)
        volumes.append(np.sum(pair, axis=(1, 2, 3)) * np.prod(SPACING))
        about = {"subject": f"P{at:02}", "label": "ab"[at % 2]}
        files = {
            visit: (
                save(tmp_path, f"ct_{visit}{at}", tissue((at, len(visit)))),
                save(tmp_path, f"mask_{visit}{at}", mask),
            )
            for visit, mask in zip(("pre", "post"), pair, strict=True)
        }
        if layout == "rows":
            subjects.append(
                [{**about, "visit": v, "ct": a, "mask": b} for v, (a, b) in files.items()]
            )
        else:
            for visit, (image, mask) in files.items():
                about |= {f"ct_{visit}": image, f"ct_{visit}_mask": mask}
            subjects.append([about])
    cohort = ROWS if layout == "rows" else {"visits": ["pre", "post"]}
    sets = {"plain": [{"use": "base_texture"}, {"use": "shape", "for": "masks"}]}
    file = manifest(tmp_path, chain(*subjects[:14]))
    result = fusion.run(study_of(file, cohort, features=sets, compare=QUICK), jobs=1)
    (name,) = (n for n in result.features["name"].values if "change" in n and "VoxelVolume" in n)
    assert feature(result.features, name) == pytest.approx(np.diff(volumes[:14])[:, 0])
    (name,) = (n for n in result.features.coords if n.startswith("simple:change in region size"))
    assert result.features[name].values == pytest.approx(np.diff(volumes[:14])[:, 0])
    new = manifest(tmp_path, [*chain(*subjects[14:])][::-1], "new.csv")
    found = fusion.predict(result, new, jobs=1, withhold=False).sort_values("subject")
    assert found["prediction"].tolist() == ["a", "b"]


def test_a_lesion_that_has_gone_has_no_burden_and_a_lost_mask_an_unknown_one(tmp_path):
    lesion = ball((14, 20, 20), 7)
    drawn, gone = save(tmp_path, "drawn", lesion), save(tmp_path, "gone", np.zeros_like(lesion))
    rows = [
        {"subject": name, "label": "a", "visit": visit, "mask": mask}
        | {"ct": save(tmp_path, name + visit, tissue((ord(name), len(visit))))}
        for name, later in (("A", gone), ("B", drawn), ("C", ""))
        for visit, mask in (("pre", drawn), ("post", later))
    ]
    cohort = {**ROWS, "lesions": "volume", "change": "relative", "rim": 3}
    sets = {"plain": [{"use": "base_texture"}, {"use": "burden", "for": "masks"}]}
    table = table_of(manifest(tmp_path, rows), cohort, features=sets)
    found = feature(table, "burden_change_mask_total_volume")
    assert found == pytest.approx([-1, 0, np.nan], nan_ok=True)
    assert np.isnan(feature(table, "ct_change_mean")).tolist() == [True, False, True]
