"""Durations and events as people write them."""

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion.cohort.manifest.events import split_labels
from fusion.cohort.manifest.time_labels import find_endpoints
from fusion.features.screening.follow_up import follow_up_columns
from fusion.features.screening.time_copies import later_events, time_copies

RNG = np.random.default_rng(0)
DAYS, DIED = RNG.permutation(900)[:30] + 1.0, np.arange(30) % 5 < 3
FEATURES = {"ct_a": RNG.normal(size=30), "ct_b": RNG.normal(size=30)}


@pytest.fixture
def study(tmp_path):
    def write(columns=(), event="status", sep=",", decimal=".", **cohort):
        sheet = {"subject": [f"p{n}" for n in range(30)], "days": DAYS, event: DIED.astype(int)}
        frame = pd.DataFrame(sheet | FEATURES | dict(columns))
        frame.to_csv(tmp_path / "m.csv", index=False, sep=sep, decimal=decimal)
        roles = {} if "label" in cohort else {"duration": "days", "event": event}
        cohort = {"manifest": tmp_path / "m.csv", "subject": "subject", **roles, **cohort}
        return fusion.Study.checked({"cohort": cohort, "views": {"ct": "ct_*"}})

    return write


def truth_of(study):
    return split_labels(fusion.feature_table(study)["label"].values.tolist())


def changed(values, changes):
    return [changes.get(row, value) for row, value in enumerate(values)]


@pytest.mark.parametrize(
    "words",
    [
        *("1/0", "1.0/0.0", "Yes/no", "Y/N", "TRUE/FALSE", "dead/Alive", "Deceased/living"),
        *("1:DECEASED/0:LIVING", "relapse/none", "Event/censored", "Recurrence/no recurrence"),
        *("1:Recurred/0:DiseaseFree", "0:dead/1:alive", " died / survived "),
    ],
)
def test_clear_words_give_the_same_events(study, words):
    found = truth_of(study({"status": np.where(DIED, *words.split("/"))}))
    assert found.tolist() == np.column_stack([DAYS, DIED]).tolist()


@pytest.mark.parametrize(
    ("header", "event", "others"),
    [
        ("status", "2", ["1"]),
        ("status", "-1", ["1"]),
        ("censored", "0", ["1"]),
        ("CNSR", "0", ["1"]),
        ("is_alive", "no", ["yes"]),
        ("DiseaseFree", "0", ["1"]),
        ("status", "1", ["0", "2"]),
        ("status", "dead", ["alive", "relapsed"]),
        ("status", "D", ["NED", "AWD"]),
    ],
)
def test_an_unclear_coding_is_refused_until_the_event_is_stated(study, header, event, others):
    column = {header: np.where(DIED, event, np.resize(others, 30))}
    with pytest.raises(fusion.InputError, match=f"'{header}' has the values.*--event-value"):
        fusion.check(study(column, header))
    assert truth_of(study(column, header, event_values=event))[:, 1].tolist() == DIED.tolist()


def test_several_words_for_censoring_are_clear(study):
    column = {"status": np.where(DIED, "dead", np.resize(["alive", "Lost to follow-up"], 30))}
    assert truth_of(study(column))[:, 1].tolist() == DIED.tolist()


def test_a_stated_event_takes_its_synonyms_along_and_a_misspelling_shows(study):
    states = changed(np.where(DIED, "Dead", "Other cause"), {0: "deceased", 1: "Daed"})
    note = (
        "These values count as the event: Dead (16), deceased (1). These count as censored: "
        "Other cause (12), Daed (1)."
    )
    assert note in fusion.check(study({"status": states}, event_values="dead")).notes
    quick = {"subject_per_row": True, "repeats": 1, "permutations": 0, "jobs": 1}
    result = fusion.compare(FEATURES, durations=DAYS, events=states, event_values="dead", **quick)
    assert note in result.summary["notes"]


def test_words_need_no_help_under_a_misleading_header(study):
    column = {"alive": np.where(DIED, "dead", "alive")}
    assert truth_of(study(column, "alive"))[:, 1].tolist() == DIED.tolist()


def test_decimal_commas_are_read(study):
    found = truth_of(study({"days": DAYS / 4, "status": DIED * 1.0}, sep=";", decimal=","))
    assert found.tolist() == np.column_stack([DAYS / 4, DIED]).tolist()


@pytest.mark.parametrize(
    ("columns", "cohort", "message"),
    [
        ({"days": changed(DAYS, {3: -2})}, {}, "row 5, column 'days': the duration is -2"),
        ({"days": changed(DAYS, {3: "ca. 5"})}, {}, "row 5.*ca. 5"),
        ({"status": (np.arange(30) < 5) * 1}, {}, "too few events: 5 of the 30"),
        ({"status": 0}, {}, "too few events: 0 of the 30"),
        ({"days": 5}, {}, "no times can be compared"),
        ({"days": np.where(DIED, DAYS, np.nan)}, {}, "12 of them have no duration"),
        ({"status": np.where(DIED, "1", "")}, {}, "only events and empty cells"),
        ({"subject": [f"p{n or 1}" for n in range(30)]}, {}, "disagree on the duration.*: p1"),
        ({}, {"event_values": "dead"}, "has no value 'dead'"),
        ({}, {"covariates": "days"}, "'days' is the duration"),
        ({}, {"task": "regression"}, "for survival, not regression"),
    ],
)
def test_what_cannot_be_a_time_to_an_event_is_refused(study, columns, cohort, message):
    with pytest.raises(fusion.InputError, match=message):
        fusion.check(study(columns, **cohort))


def test_a_duration_needs_its_event(study):
    with pytest.raises(fusion.InputError, match="needs two columns"):
        study(label="status", duration="days")


def test_a_duration_of_zero_counts_and_an_empty_cell_does_not(study):
    columns = {"days": changed(DAYS, {0: 0, 3: 0, 5: np.nan})}
    columns["status"] = changed(DIED * 1, {6: "NA", 8: "unknown"})
    found = fusion.check(study(columns))
    assert (found.subjects, found.outcome) == (27, "a time to an event, with 16 events")
    assert "Left out row 7, row 8, row 10: it lacks a duration or a status." in found.notes


def test_copies_of_the_outcome_are_no_features(study):
    copies = {
        "ct_months": (DAYS / 30.44).round(1),
        "ct_flag": 2 - DIED,
        "ct_until": np.where(DIED, DAYS, np.nan),
        "ct_earlier": np.where(DIED, DAYS * RNG.random(30), DAYS),
    }
    assert fusion.feature_table(study(copies))["name"].values.tolist() == ["ct_a", "ct_b"]


@pytest.mark.parametrize(
    ("time", "event", "days_in_unit"),
    [
        ("ct_DM_time", "ct_DM", 1),
        ("ct_bcr (months)", "ct_BCR status", 30),
        ("ct_x_yrs", "ct_x", 365),
    ],
)
def test_another_endpoint_is_found_by_its_times_and_takes_its_event_along(
    study, time, event, days_in_unit
):
    rng = np.random.default_rng(1)
    happened = rng.random(30) < 0.3
    times = np.where(happened, DAYS * rng.random(30), DAYS) / days_in_unit
    baseline = {"ct_smoking": rng.integers(2, size=30), "ct_smoking_years": rng.random(30) * 40}
    table = fusion.feature_table(study({time: times.round(2), event: happened * 1} | baseline))
    assert table["name"].values.tolist() == ["ct_a", "ct_b", *baseline]


@pytest.mark.parametrize("seed", range(3))
def test_no_measurement_passes_for_an_endpoint_where_follow_up_ends_at_a_fixed_time(seed):
    rng = np.random.default_rng(seed)
    death, end = rng.exponential(700, 40).round(), rng.integers(355, 375, 40)
    truth = np.column_stack([np.minimum(death, end), death < end])
    scales, spreads = rng.choice([1, 12, 52, 400], 2000), rng.choice([0.01, 0.1, 1], 2000)
    values = scales * np.exp(spreads * rng.normal(size=(40, 2000)))
    assert not time_copies(values, truth, np.arange(40), list(map(str, range(2000)))).any()


def test_an_event_that_implies_the_studys_own_is_no_feature_whatever_its_header():
    datasets = pytest.importorskip("lifelines.datasets")
    # In the GBSG2 trial, `censdead` marks a death.
    sheet = datasets.load_lymph_node().rename(columns={"censdead": "x"})
    outcome = {"durations": sheet["rectime"], "events": sheet["censrec"], "event_values": 1}
    outcome |= {"subject_per_row": True, "repeats": 1, "permutations": 0, "models": "ridge"}
    views = {"clinic": sheet[["menopause", "hormone", "x"]], "asked": sheet[["x"]]}
    result = fusion.compare(views, nested=False, jobs=1, **outcome)
    assert "clinic_x gives the outcome away, and was left out." in result.summary["notes"]
    assert result.summary["views"] == ["clinic", "asked"]


@pytest.mark.parametrize("log_ratio", [0, 2, 5])
def test_a_baseline_risk_is_no_later_event_however_high_it_is(log_ratio):
    flagged = 0
    for rng in map(np.random.default_rng, range(100)):
        values = (rng.random((300, 5)) < [0.2, 0.02, 0.05, 0.1, 0.5]) * 1.0
        death, end = rng.exponential(np.exp(-log_ratio * values[:, 0])), rng.uniform(0, 3, 300)
        truth = np.column_stack([np.minimum(death, end), death < end])
        flagged += later_events(values, truth, np.arange(300), np.zeros(5, bool)).any()
    assert flagged <= 1


@pytest.mark.parametrize(
    ("duration", "event"),
    [
        *(("rectime", "censrec"), ("survtime", "censdead"), ("lenfol", "fstat"), ("T", "E")),
        *(("t.tdm", "e.tdm"), ("duration", "observed"), ("Survival (months)", "Vital status")),
        *(("days_to_last_information", "survival_status"), ("Follow-up (years)", "Dead")),
    ],
)
def test_the_times_of_public_cohorts_are_paired_with_their_events(study, duration, event):
    with pytest.raises(fusion.InputError, match=f"with --event '{event}'"):
        fusion.check(study({duration: DAYS}, event, label=duration))
    answers = list(map(str, DIED * 1))
    columns = {"HPV status": answers, "Vitamin E": answers, event: answers, "Age (years)": DAYS}
    columns[duration] = DAYS
    texts = {header: list(map(str, cells)) for header, cells in columns.items()}
    assert find_endpoints(texts) == [(duration, event)]


def test_the_endpoints_of_public_clinical_sheets_are_follow_up():
    later = {"PFI", "PFI.time", "DFI", "DFI.time", "Disease Free (Months)", "Disease Free Status"}
    later |= {"Length FU", "os_2y", "pfs_cens", "CNSR", "survtime", "rfstime", "osevent"}
    baseline = {"disease_duration", "Disease status", "free T4", "RNFL_OS", "TTP", "5-FU", "TTR"}
    later |= {"censdead", "censrec", "osmonths", "daystodeath", "time2death", "DFS(mo)", "lenfol"}
    baseline |= {"OS_length", "progrec", "estrec", "Fstat", "daytime", "tofu", "OS (D)"}
    assert follow_up_columns(later | baseline) == later


@pytest.mark.parametrize(
    "header", ["os_days", "OS.time", "days_to_death", "PFS", "Survival (months)"]
)
def test_a_time_to_an_event_is_no_label_unless_the_task_is_stated(study, header):
    with pytest.raises(fusion.InputError, match="seems to be a time to an event"):
        fusion.check(study({header: DAYS, "status": "x"}, label=header))
    with pytest.raises(fusion.InputError, match="durations= and events="):
        fusion.compare(FEATURES, pd.Series(DAYS, name=header), subject_per_row=True)
    assert fusion.check(study({header: DAYS}, label=header, task="regression")).subjects == 30


def test_a_plain_time_is_refused_only_beside_an_event(study):
    with pytest.raises(fusion.InputError, match="--duration 'days' with --event 'status'"):
        fusion.check(study(label="days"))
    assert fusion.check(study({"status": "x"}, label="days")).outcome == "a continuous target"


@pytest.mark.parametrize("header", ["age_years", "time_to_peak", "cell survival", "clotting time"])
def test_other_quantities_stay_labels(study, header):
    assert fusion.check(study({header: DAYS}, label=header)).outcome == "a continuous target"


@pytest.mark.parametrize(("header", "codes"), [("status", [1, 2]), ("cens", [0, 1, 2])])
def test_a_time_beside_an_unclear_status_is_no_label_either(study, header, codes):
    status = {header: np.resize(codes, 30)}
    with pytest.raises(fusion.InputError, match=f"with --event '{header}'"):
        fusion.check(study(status, header, label="days"))
    views = {"ct": pd.DataFrame(FEATURES | status)}
    with pytest.raises(fusion.InputError, match="seems to be a time to an event"):
        fusion.compare(views, pd.Series(DAYS, name="time"), subject_per_row=True)


def test_one_column_is_survival_only_if_it_marks_the_censored(study):
    with pytest.raises(fusion.InputError, match="does not say who was censored"):
        fusion.check(study(label="days", task="survival"))
    marked = np.strings.add(DAYS.astype(str), np.where(DIED, "", "+"))
    columns = {"marked": marked, "ct_scaled": DAYS / 7, "ct_flag": DIED * 1}
    table = fusion.feature_table(marked := study(columns, label="marked", task="survival"))
    assert table["name"].values.tolist() == ["ct_a", "ct_b"]
    assert fusion.check(marked).outcome == "a time to an event, with 18 events"
