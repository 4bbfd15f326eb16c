"""The five answers that open the report, for each kind of run."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

import fusion
from fusion.cli.app import app
from fusion.report.numbers import better_or_worse
from fusion.report.opening import needed_views
from fusion.report.opening.story import story_of
from fusion.report.terms import Terms, plural, terms_of

STORED = Path(__file__).parents[1] / "stored"
METHOD_WORDS = re.compile(
    r"smoother|candidate|ridge|rank_ensemble|nested|blend|concatenation", re.I
)
QUICK = {"models": ["ridge"], "folds": 3, "repeats": 2, "permutations": 39}


def simulate(effects=(1.0, 0.8, 0), count=60, classes=2, **settings):
    """Compare views whose features are shifted by so many SDs from one class to the next."""
    rng = np.random.default_rng(1)
    truth = np.arange(count) % classes if classes else rng.normal(size=count)
    views = {
        name: rng.normal(size=(count, 4)) + effect * truth[:, None]
        for name, effect in zip(("ct", "pet", "mri"), effects, strict=False)
    }
    labels = np.array(list("ABCDEFGH"))[truth] if classes else truth
    if settings.pop("timed", False):
        settings |= {"durations": rng.exponential(np.exp(-truth)), "events": np.ones(count)}
        labels = None
    return fusion.compare(views, labels, np.arange(count), **QUICK | settings, jobs=1)


def verdicts(result):
    story = story_of(result)
    said = " ".join([*(each.text for each in story.answers), *story.cautions])
    assert not METHOD_WORDS.findall(said.replace("`nested`", ""))
    assert not re.findall(r"\b(?:None|nan)\b|n/a|\.\.|  ", said)
    return [each.verdict for each in story.answers]


@pytest.fixture(scope="module")
def two_matter():
    return simulate((0.6, 0.6, 0), 120)


def changed(result, **keys):
    return replace(result, summary=result.summary | keys)


def test_the_views_with_a_planted_effect_are_the_needed_ones(two_matter):
    assert verdicts(two_matter) == [
        "The measurements tell B from A better than chance",
        "Not checked",
        "Not tested",
        "ct and pet together",
        "Confirm it on new subjects",
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"effects": (0, 0, 0)}, {0: "no evidence that the measurements tell", 3: "no evidence"}),
        ({"count": 6}, {0: "too few subjects", 3: "no evidence for any", 4: "Add subjects"}),
        ({"permutations": 9}, {0: "not tested", 4: "Run again"}),
        ({"nested": False}, {0: "better than chance", 3: "Not tested", 4: "Get a score"}),
        ({"effects": (1,)}, {3: "Only ct was analysed"}),
        ({"classes": 8, "count": 96}, {0: "tell the 8 classes apart"}),
        ({"classes": 3, "order": list("ABC")}, {0: "put the 3 stages in order"}),
        ({"classes": 0, "metrics": ["mae"]}, {0: "predict the outcome better"}),
        ({"classes": 0, "timed": True}, {0: "predict the risk of the event better"}),
        ({"test": np.arange(60) >= 36}, {0: "better than chance", 4: "Report the test set"}),
        ({"reference": "mri"}, {0: "Yes", 1: "better than chance"}),
        ({"sites": np.arange(60) // 30}, {1: "No sign of it"}),
        (
            {"sites": np.arange(60) % 2},
            {0: "No answer", 1: "Yes", 2: "cannot be said", 3: "cannot be said", 4: "same way"},
        ),
        ({"sites": (np.arange(60) + (np.arange(60) < 12)) % 2}, {1: "the score allows for that"}),
        ({"sites": np.arange(60) % 2, "ignore_acquisition": "*"}, {1: "Not ruled out"}),
    ],
)
def test_each_kind_of_run_gets_its_own_answers(settings, expected):
    found = verdicts(simulate(**settings))
    for at, words in expected.items():
        assert words in found[at]


@pytest.mark.parametrize(
    ("scheme", "p_value", "scores", "words"),
    [
        ("kfold", 0.2, (0.8, 0.6, 0.9), "It is unclear"),
        ("kfold", 0.03, (0.45, 0.3, 0.6), "It is unclear"),
        ("kfold", 0.03, (0.62, 0.45, 0.8), "But the score's interval includes guessing"),
        ("external", 0.03, (0.62, 0.45, 0.8), "The test set does not confirm"),
        ("external", 0.2, (0.8, 0.6, 0.9), "tell B from A better than chance"),
    ],
)
def test_a_p_value_and_a_score_that_disagree_are_both_told(
    two_matter, scheme, p_value, scores, words
):
    estimate = dict(zip(("value", "low", "high"), scores, strict=True))
    result = changed(two_matter, scheme=scheme, p_value=p_value, estimate=estimate)
    assert words in story_of(result).answers[0].text


@pytest.mark.parametrize(
    "folder", ["release_0_2_0/pictures", "release_0_2_0/volumes", "modalities_0_2_0"]
)
def test_a_run_of_an_earlier_release_is_not_said_to_have_checked_the_instrument(folder):
    assert verdicts(fusion.load(STORED / folder))[1] in ("Not checked", "Not ruled out")


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """In the treated animals, only `green` is rougher. Each group was imaged on its own days."""
    folder, rng, rows = tmp_path_factory.mktemp("opening"), np.random.default_rng(0), []
    for at in range(16):
        row = {"mouse": f"m{at}", "group": ("sham", "treated")[at % 2], "plate": f"p{at // 8}"}
        for name, spread in (("red", 10), ("green", 10 + 10 * (at % 2))):
            tifffile.imwrite(folder / f"{name}{at}.tif", rng.normal(100, spread, (16, 16)))
            row[name] = f"{name}{at}.tif"
        rows.append(row | {"batch": f"b{at % 2}{at // 8}"})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def run(manifest, out=None, compare=None, modalities=None, **cohort):
    cohort = {"manifest": manifest, "label": "group", "subject": "mouse", **cohort}
    study = fusion.Study(
        cohort=cohort,
        modalities=modalities or {},
        features={"base": ["base_texture"]},
        compare=QUICK | (compare or {}),
    )
    return fusion.run(study, out, jobs=1)


def test_a_batch_that_was_not_named_is_the_first_thing_to_mend(manifest):
    _, instrument, _, needed, next_step = story_of(run(manifest)).answers
    assert (instrument.verdict, instrument.tone) == ("Yes, it could be a batch", "warning")
    assert "'batch'" in instrument.detail
    assert needed.question == "Which channels are needed?"
    assert next_step.verdict == "Run again with the batch named"


def test_the_page_uses_the_user_s_words_and_shows_the_specimens_first(manifest, report):
    result = run(manifest, site="plate", modalities={"red": "shg", "green": "tpef"})
    sections = report(result).sections
    assert "Could it be the instrument or the plate?" in sections["first"]
    assert "Which modalities are needed?" in sections["first"]
    assert "same plate" in sections["sites"]
    assert list(sections)[:3] == ["head", "first", "specimens"]
    shown = result.explanations["specimens"].table
    assert shown["channel"].tolist() == ["green", "red"] * 2
    labels = dict(zip(*(result.features[n].values for n in ("sample", "label")), strict=True))
    assert [labels[each] for each in shown["sample"]] == shown["group"].tolist()


def test_a_measured_view_is_not_called_a_channel(two_matter):
    unsure = changed(two_matter, fusion_verdict="this cohort cannot tell").summary
    leader = unsure["best_by_size"][0]["views"][0]
    unsure["alone"] = {view: {"value": 0.8 if view == leader else 0.6} for view in unsure["views"]}
    plain = needed_views.answer(unsure, Terms("channel"))
    assert plain.verdict.startswith(f"{leader} is the best single channel")
    measured = needed_views.answer(unsure, Terms("channel", derived=frozenset([leader])))
    assert measured.verdict.startswith(f"{leader} is the best single view")
    assert measured.detail.startswith(f"{leader} is not a channel")

    unsure["alone"] = {view: {"value": 0.8 + (view == leader) / 1000} for view in unsure["views"]}
    assert "do about equally well" in needed_views.answer(unsure, Terms()).verdict


def test_a_run_without_a_signal_names_no_fewest_views(two_matter):
    fewer = two_matter.summary["smallest_sufficient"] | {"views": ["ct"]}
    for p_value in (0.01, 0.3):
        story = story_of(changed(two_matter, smallest_sufficient=fewer, p_value=p_value))
        assert ("Fewest views" in dict(story.details)) == (p_value < 0.05)


def test_tables_have_views(two_matter):
    assert (terms_of(two_matter).views, terms_of(two_matter).has_images) == ("views", False)
    assert [*map(plural, ("layer", "family", "class"))] == ["layers", "families", "classes"]


def test_the_terminal_tells_what_print_tells_and_no_strategy_beside_a_single_view(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(24, 4)), columns=["a_1", "a_2", "b_1", "b_2"])
    table.assign(id=range(24), y=[0, 1] * 12).to_csv(tmp_path / "t.csv", index=False)
    options = "--label y --subject id --view a=a_* --view b=b_* --model ridge --jobs 1 --repeats 1"
    options += " --strategy concatenation --strategy late"
    command = ["compare", str(tmp_path / "t.csv"), *options.split(), "--out", str(tmp_path / "run")]
    printed = CliRunner().invoke(app, command).output
    result = fusion.load(tmp_path / "run")
    for each in story_of(result).answers:
        for text in (printed, str(result)):
            assert f"{each.question} {each.text}" in " ".join(text.split())
    assert re.search(r"\d +a \+ b +late", printed)
    assert len(re.findall(r"\d +[ab] +\d\.\d\d \(", printed)) == 2


def test_classes_named_yes_and_no_are_told_by_their_column(two_matter):
    names = {"classes": {"no": 60, "yes": 60}, "positive": "yes", "outcome_columns": ["Fracture"]}
    assert verdicts(changed(two_matter, **names))[0].endswith("predict Fracture better than chance")


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        ((0.15, 0.08, 0.21), "0.15 better than ct (difference +0.08 to +0.21)"),
        ((-0.01, -0.13, 0.11), "0.01 worse than ct (difference -0.13 to +0.11)"),
        ((-0.001, -0.17, 0.17), "the same as ct (difference -0.17 to +0.17)"),
        ((0.2, None, None), "0.20 better than ct"),
    ],
)
def test_a_loss_is_not_called_a_gain(gain, words):
    assert better_or_worse(dict(zip(("value", "low", "high"), gain, strict=True)), "ct") == words


def test_a_gain_that_helps_although_its_interval_includes_zero_is_explained(two_matter):
    for low in (-0.03, 0.01):
        story = story_of(changed(two_matter, fusion_gain={"value": 0.05, "low": low, "high": 0.1}))
        for text in (story.answers[3].detail, dict(story.details)["Fusion"]):
            assert ("rests on a more sensitive test" in text) == (low < 0)


def test_arrays_are_not_sent_to_a_manifest_and_only_one_answer_names_views(two_matter):
    advice = story_of(two_matter).answers[-1].detail
    assert "result.predictor()" in advice
    assert not re.findall(r"(?i)manifest|\b(?:ct|pet|mri)\b", advice)


def test_a_p_value_from_another_model_is_a_caution_only_if_it_could_hide_a_signal(two_matter):
    test = two_matter.summary["permutation"] | {"covers_best": False}
    for p_value in (0.01, 0.3):
        story = story_of(changed(two_matter, permutation=test, p_value=p_value))
        assert any("may miss a signal" in each for each in story.cautions) == (p_value > 0.05)
        assert "not among them" in dict(story.details)["Better than chance"]


@pytest.mark.parametrize("lacking", [0, 1])
def test_a_join_is_a_caution_only_if_rows_are_left_over(tmp_path, lacking):
    rng, ids = np.random.default_rng(0), [f"s{at}" for at in range(24)]
    table = pd.DataFrame({"id": ids, "y": [0, 1] * 12, "a": rng.normal(size=24)})
    table.to_csv(tmp_path / "t.csv", index=False)
    sheet = pd.DataFrame({"id": ids, "sex": rng.choice(["F", "M"], 24)})
    sheet[lacking:].to_csv(tmp_path / "sheet.csv", index=False)
    cohort = {"manifest": tmp_path / "t.csv", "label": "y", "subject": "id"}
    cohort["tables"] = [tmp_path / "sheet.csv"]
    study = fusion.Study(cohort=cohort, views={"a": ["a"], "b": ["sex"]}, compare=QUICK)
    story = story_of(fusion.run(study, jobs=1))
    assert "was joined" in " ".join(story.cautions if lacking else story.routine)
    assert "are categories" in " ".join(story.routine)
    assert "are categories" not in " ".join(story.cautions)
