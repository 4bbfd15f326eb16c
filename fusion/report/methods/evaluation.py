"""The methods' sentences on the splits, the scores, the intervals and the tests."""

from collections.abc import Iterator, Mapping
from typing import Any

from fusion.evaluation.inference.intervals import BOOTSTRAPS
from fusion.evaluation.splits import INNER_FOLDS
from fusion.interfaces.analysis_hooks import WordsFindings
from fusion.report import wording
from fusion.report.methods.settings import joined, named
from fusion.report.sections import acquisition, added_value, reference
from fusion.report.sections.analyses import standard_analyses
from fusion.report.sections.simple_measures import describe_simple_methods
from fusion.report.survival import wording as survival
from fusion.report.wording import counted
from fusion.results.provenance import BASELINE, PERMUTATION_TEST, Provenance
from fusion.results.record import RunData


def describe_evaluation(record: RunData, made: Provenance) -> Iterator[str]:
    summary = record.summary
    metric, external = wording.metric_name(summary["metric"]), summary["scheme"] == "external"
    verb = "compared" if summary["candidates"] > 1 else "had"
    # A strategy that chooses its own views is given them all, whatever the search.
    tried = summary if made.done.get("searched", True) else {**summary, "search": "together"}
    yield f"We {verb} {wording.procedure(tried).partition('. ')[0].rstrip('.')}."
    yield "No subject was split between training and scoring."
    if summary["failed"]:
        yield f"{counted(len(summary['failed']), 'candidate')} failed to fit, and had no score."
    if summary["candidates"] == 1 and not external:
        yield f"With one candidate, no choice was made by {metric}."
    elif not summary["estimate"]:
        yield f"The choice of candidate was not nested, so the best {metric} is optimistic."
        if external:
            yield "The test set was not scored."
    elif external:
        yield f"The candidate with the best {metric} was then scored once on the test set."
    else:
        yield (
            f"The estimate is nested: in each outer split, up to {INNER_FOLDS} inner folds of the "
            f"training subjects picked the candidate with the best {metric}, which was then scored "
            "on the held-out subjects."
        )
    if (metrics := made.of_kind("metric")) and summary["estimate"]:
        yield f"The estimate was scored by {named('metric', metrics)}."
    elif metrics:
        scored = {label.partition("(")[0] for label in record.scores["metric"]}
        if reported := [each for each in metrics if each.name in scored]:
            yield f"Candidates were scored by {named('metric', reported)}."
    if summary["calls"]:
        yield (
            "Each score was assigned to the class with the nearest mean score, in standard "
            "deviations. The means came from cross-validation among the training subjects."
        )
    corrected = "the corrected resampled t method of Nadeau and Bengio (2003)"
    if external and summary["estimate"]:
        corrected = f"{BOOTSTRAPS:,} bootstrap draws of the test subjects"
    elif summary["scheme"] == "leave-one-subject-out":
        corrected += " on repeated k-fold splits"
    yield (
        f"Approximate 95% intervals come from {corrected}, widened to the metric's own interval "
        "for this number of subjects where it has one."
    )
    yield from survival.describe_methods(summary)
    if summary["fusion_gain"]:
        where = "test subjects" if external else "splits"
        yield f"The best combination was compared with the best single view on the same {where}."
    yield from added_value.describe_methods(summary)
    yield from reference.describe_methods(summary)
    if summary["simple"]:
        yield from describe_simple_methods(summary)
    elif baseline := summary["baseline"]:  # A run of release 0.2.0.
        models = made.serving(BASELINE)
        fitted = f", with {named('model', models)}" if models else ""
        yield f"The baseline was {baseline['name']}{fitted}."
    yield from acquisition.describe_methods(summary)
    yield from _permutations(summary, made)
    for analysis in standard_analyses():
        if isinstance(analysis, WordsFindings):
            yield from analysis.describe_methods(summary)


def _permutations(summary: Mapping[str, Any], made: Provenance) -> Iterator[str]:
    done, external = made.done, summary["scheme"] == "external"
    if test := summary["permutation"]:
        where = acquisition.within(summary, "shuffled_within")
        if where == " within sites" and len(summary["sites"]["table"]) < 2:
            where = ""
        inside = " and among each subject's samples" if done.get("labels_vary") else ""
        count = f"{test['labellings']:,} labellings"
        count = f"all {count}" if test["complete"] else f"{count} (the true one included)"
        yield (
            f"The p-value is from {count}, permuted by subject{inside}"
            f"{' without the test set' if external else ''}"
            f"{where}. Its statistic is the highest correlation "
            f"of labels and held-out scores over the search with {joined(test['models'])}"
            f"{' under ' + joined(test['strategies']) if len(summary['views']) > 1 else ''}"
            f"{'' if test['covers_best'] else ', which does not include the best candidate'}."
        )
        if done.get("tests_features"):
            yield (
                "Weights that follow the labels were left out of those fits. A second statistic "
                "covered them: the mean Bayes factor of the single features' normal scores. The "
                "smaller of the two p-values was itself referred to the labellings."
            )
        if done:
            repeats = done["blind_repeats"]
            again = f", repeated {repeats} times" if repeats > 1 else ""
            folds = done["blind_folds"]
            yield f"It used {folds} folds of its own that ignore the labels{again}."
        if made.switches["balance"]:
            yield "Their training sets were not balanced."
        if models := made.serving(PERMUTATION_TEST):
            yield f"For that test alone, we fitted {named('model', models)} to all features."
    else:
        yield "No permutation test was run."
