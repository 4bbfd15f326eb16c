"""Which columns are categories, how their levels are spelt, and what a run does with them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fusion
from fusion import InputError

COUNT = 60
QUICK = {"repeats": 1, "permutations": 0, "models": ["ridge"], "jobs": 1}
RNG = np.random.default_rng(0)
SITE = RNG.choice(["larynx", "oral cavity", "pharynx"], COUNT)
SHEET = pd.DataFrame(
    {"age": RNG.normal(60, 9, COUNT).round(1), "sex": RNG.choice(["F", "M"], COUNT), "where": SITE}
)
ILL = (SITE == "oral cavity") ^ (RNG.random(COUNT) < 0.15)
LABELS = np.where(ILL, "yes", "no")


def study_of(folder, sheet, views="*", labels=LABELS, defaults=None, **cohort):
    path = folder / "m.csv"
    names = [f"P{number}" for number in range(len(sheet))]
    sheet.assign(subject=names, label=labels).to_csv(path, index=False)
    cohort = {"manifest": path, "subject": "subject", "label": "label", **cohort}
    compare = {name: each for name, each in QUICK.items() if name != "jobs"}
    study = {"cohort": cohort, "views": {"v": views}, "compare": compare}
    return fusion.Study.checked(study | ({"defaults": defaults} if defaults else {}))


def compare(sheet, labels=LABELS, **settings):
    return fusion.compare({"v": sheet}, labels, subject_per_row=True, **QUICK | settings)


@pytest.fixture(params=["file", "frame"])
def read(request, tmp_path):
    """Return the feature table of a sheet, which is given as a file or as a DataFrame."""

    def table_of(sheet, labels=LABELS):
        if request.param == "frame":
            return compare(sheet, labels).features
        return fusion.feature_table(study_of(tmp_path, sheet, labels=labels), jobs=1)

    return table_of


def cycle(*cells):
    return np.resize(np.array(cells, object), COUNT)[np.random.default_rng(1).permutation(COUNT)]


@pytest.mark.parametrize(
    ("cells", "levels", "gaps"),
    [
        (("Male", "male ", "Male", " MALE", "Female", "Female"), ["Female", "Male"], 0),
        (("a", "b", "NA", "unknown", "n/a", "-", "?", "", "Unknown", "a"), ["a", "b"], 42),
        (("+", "-"), ["+", "-"], 0),
        (("None", "mild", "severe"), ["mild", "None", "severe"], 0),
        (("1", "2", "3", "X"), ["X", "1", "2", "3"], 0),
        (("<50", ">=50"), ["<50", ">=50"], 0),
        (("yes", "yes", "Y", "no", "no", "N"), ["no", "yes"], 0),
        (("AA", "Aa", "aa"), ["AA", "Aa", "aa"], 0),
        (("p.G12D", "p.G12V", "E.coli"), ["E.coli", "p.G12D", "p.G12V"], 0),
        (("a", "b", "[Not Available]", "not reported", "'--"), ["a", "b"], 36),
    ],
)
def test_levels_are_read_as_people_type_them(read, cells, levels, gaps):
    table = read(SHEET[["age"]].assign(kind=cycle(*cells)))
    assert table.attrs["levels"] == {"v_kind": levels}
    assert np.isnan(table.values[:, 1]).sum() == gaps


@pytest.mark.parametrize("stray", ["<5", "pending", "12 mm"])
@pytest.mark.parametrize("numbers", [np.arange(COUNT) * 7 % 31 / 2, np.arange(COUNT) * 7 % 9 // 3])
def test_numbers_with_a_stray_entry_are_refused(read, numbers, stray):
    cells = numbers.astype(object)
    cells[[3, 17, 40]] = stray
    with pytest.raises(InputError, match=stray):
        read(SHEET.assign(marker=cells))


@pytest.mark.parametrize("marker", ["Unknown", "?", "--", "[Not Available]"])
@pytest.mark.parametrize("numbers", [np.arange(COUNT) * 7 % 31 / 2, np.arange(COUNT) * 7 % 9 // 3])
def test_numbers_that_are_said_to_be_unknown_are_missing(read, numbers, marker):
    cells = np.where(np.arange(COUNT) % 7, numbers.astype(object), marker)
    table = read(SHEET[["age"]].assign(marker=cells))
    assert_allclose(table.values[:, 1], np.where(np.arange(COUNT) % 7, numbers, np.nan))


DAYS = pd.to_datetime("2020-01-01") + pd.to_timedelta(cycle(0, 40, 80).astype(int), "D")
OTHER_TEXT = {
    "seen": DAYS,
    "scanned": DAYS.strftime("%d/%m/%Y"),
    "operated": DAYS.strftime("%d %b %Y"),
    "initials": [f"A{chr(65 + n // 8)}{chr(75 + n % 8)}" for n in range(COUNT)],
    "comment": cycle("moved", "fine"),
    "report": cycle(*(f"{n} " + "small nodules are seen in the left lung, and " * 2 for n in "12")),
    "scan": cycle("a/ct.nii", "b/ct.nii"),
    "lesion_id": cycle("La", "Lb", "Lc"),
    "Vital status": cycle("1", "0"),
    "os_months": RNG.exponential(20, COUNT),
    "state": cycle("Alive", "Dead"),
}


def test_dates_text_identifiers_and_follow_up_are_left_out_by_name(read):
    table = read(SHEET.assign(**OTHER_TEXT))
    assert table["name"].values.tolist() == ["v_age", "v_sex", "v_where"]
    notes = " ".join(table.attrs["notes"])
    assert [name for name in OTHER_TEXT if name not in notes] == []


@pytest.mark.parametrize(
    "cells",
    [
        np.where(ILL, "ill", "well"),
        np.where(ILL, cycle("lung", "bone", "liver"), "none"),
        np.where(ILL, cycle("lung", "bone"), ""),
        np.where(ILL, cycle("lung", "bone", ""), ""),
        np.where(ILL, cycle("lung", "bone", ""), cycle("none", "")),
    ],
)
def test_a_category_that_gives_the_label_away_is_left_out(read, cells):
    table = read(SHEET.assign(kind=cells))
    assert table["name"].values.tolist() == ["v_age", "v_sex", "v_where"]
    assert any(note.startswith("v_kind") for note in table.attrs["notes"])


def test_bands_of_a_continuous_label_are_left_out(read):
    amount = np.random.default_rng(2).normal(size=COUNT)
    bands = pd.qcut(amount, 3, ["low", "medium", "high"]).astype(str)
    assert "v_kind" not in read(SHEET.assign(kind=bands), amount)["name"].values


def test_a_category_that_divides_the_events_is_left_out():
    cause = np.where(ILL, cycle("tumour", "heart"), "none")
    times = {"durations": np.random.default_rng(3).exponential(size=COUNT), "events": ILL}
    result = compare(SHEET.assign(cause=cause), None, **times)
    assert "v_cause gives the outcome away, and was left out." in result.summary["notes"]


def test_a_column_that_is_named_in_full_is_used(tmp_path):
    sheet = SHEET.assign(relapse=cycle("yes", "no"))
    table = fusion.feature_table(study_of(tmp_path, sheet, ["age", "relapse"]), jobs=1)
    assert table["name"].values.tolist() == ["v_age", "v_relapse"]


def test_every_kind_of_column_gives_the_same_scores(tmp_path):
    expected = fusion.run(study_of(tmp_path, SHEET), jobs=1).predictions["score"]
    coded = SHEET.assign(where=np.unique(SITE, return_inverse=True)[1] + 1)
    declared = fusion.run(study_of(tmp_path, coded, categories="where"), jobs=1)
    assert_allclose(declared.predictions["score"], expected)
    names = [f"P{number}" for number in range(COUNT)]
    for kind in (object, "string", "category"):
        sheet = SHEET.astype({"sex": kind, "where": kind})
        result = fusion.compare({"v": sheet}, LABELS, names, **QUICK)
        assert_allclose(result.predictions["score"], expected)


def test_a_declared_category_must_be_in_a_view(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'where'"):
        fusion.feature_table(study_of(tmp_path, SHEET, categories="were"), jobs=1)


def test_the_table_on_disk_gives_the_same_run(tmp_path):
    sheet = SHEET.assign(code=pd.Categorical(cycle(10, 20, 30)), flag=cycle(True, False, None))
    first = compare(sheet)
    first.save(tmp_path / "run")
    assert pd.read_csv(tmp_path / "run/features.csv")["v_where"].tolist() == SITE.tolist()
    again = fusion.run(tmp_path / "run/study.toml", out=tmp_path / "again", jobs=1)
    assert_allclose(*(np.sort(each.predictions["score"]) for each in (first, again)))


def test_the_defaults_of_the_first_release_leave_words_out(tmp_path):
    sheet = SHEET.assign(os_months=OTHER_TEXT["os_months"])
    table = fusion.feature_table(study_of(tmp_path, sheet, defaults="0.2.0"), jobs=1)
    assert table["name"].values.tolist() == ["v_age", "v_os_months"]


def test_a_stored_predictor_knows_its_levels(tmp_path):
    fusion.run(study_of(tmp_path, SHEET), out=tmp_path / "run", jobs=1)
    new = pd.DataFrame({"subject": [*"abcde"], "age": 60, "sex": "m"})
    new["where"] = ["oral cavity", "Oral  Cavity ", "larynx", "sinus", ""]
    new.to_csv(tmp_path / "new.csv", index=False)
    found = fusion.predict(tmp_path / "run", tmp_path / "new.csv", jobs=1)
    usual, retyped, other, unseen, gap = found["probability"]
    assert usual == retyped > unseen == gap > other
    note = "These levels of v_where were not learnt in training, so they count as missing: sinus."
    assert note in found.attrs["notes"]
    predictor = fusion.load(tmp_path / "run").predictor()
    for rows in ([0], [3], [0, 1, 2, 3, 4]):
        frame = predictor.predict_table({"v": new.iloc[rows, 1:]})
        assert_allclose(frame["probability"], found["probability"][rows])


def test_a_predictor_is_trained_again_on_other_levels():
    other = SHEET.assign(where=cycle("x", "x", "y", "z", "unknown"))
    refitted = compare(SHEET).predictor().fit({"v": other}, LABELS)
    fresh = compare(other).predictor()
    scores = [each.predict_table({"v": other})["score"] for each in (refitted, fresh)]
    assert_allclose(*scores)


def test_levels_are_tested_as_scipy_tests_them():
    sheet = SHEET.assign(where=["sinus", "sinus", *SITE[2:]])
    tests = fusion.group_tests({"v": sheet}, LABELS, subject_per_row=True)
    assert "Not tested: v_where = sinus." in tests.attrs["notes"][-1]
    tests = tests.set_index("feature")
    assert len(tests) == 5
    for column, level in [("sex", "M"), *(("where", each) for each in set(SITE))]:
        has, row = sheet[column] == level, tests.loc[f"v_{column} = {level}"]
        assert row["p"] == pytest.approx(stats.fisher_exact(pd.crosstab(has, ILL)).pvalue)
        assert row["mean yes"] == pytest.approx(has[ILL].mean())
