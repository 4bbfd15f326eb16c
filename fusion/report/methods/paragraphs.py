"""The sentences of the methods. Each states only what the run recorded."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xarray import DataArray

from fusion.analysis.information.measures import FEWEST_UNITS, Content
from fusion.errors import MOST_LISTED, listed
from fusion.evaluation.fitting.drop_redundant import MOST_ALIKE, MOST_CORRELATED
from fusion.evaluation.inference.intervals import BOOTSTRAPS
from fusion.evaluation.outcomes import stored_outcome
from fusion.evaluation.splits import INNER_FOLDS
from fusion.features.table.schema import EVERY_SET, coordinate, levels_of
from fusion.interfaces import SpectrumMetric
from fusion.interfaces.analysis_hooks import WordsFindings
from fusion.report import wording
from fusion.report.methods.images import describe_combining, describe_reading
from fusion.report.methods.settings import joined, named, own_words, remaining_settings
from fusion.report.sections import acquisition, added_value, reference
from fusion.report.sections.analyses import standard_analyses
from fusion.report.sections.simple_measures import describe_simple_methods
from fusion.report.survival import wording as survival
from fusion.report.wording import counted, outcome_name
from fusion.results.provenance import BASELINE, PERMUTATION_TEST, PREDICTIVE_GAIN, Provenance
from fusion.results.record import RunData
from fusion.study import Compare, Information

PREDICTIVE_REPEATS = 3
"""The repeats of the cross-validation behind an information run's predictive gain."""


def paragraphs(record: RunData, made: Provenance) -> dict[str, str]:
    """Return the methods of a comparison, as a paragraph for each topic."""
    topics = {
        "Cohort": _cohort,
        "Features": _features,
        "Models": _models,
        "Evaluation": _evaluation,
        "Other settings": lambda _, made: remaining_settings(made.entries),
        "Software and inputs": _software,
    }
    return _paragraphs({topic: sentences(record, made) for topic, sentences in topics.items()})


def information_paragraphs(
    table: DataArray,
    contents: Mapping[tuple[str, str], Content],
    about: Mapping[str, Any],
    chosen: Information,
    made: Provenance,
) -> dict[str, str]:
    """Return the methods of a run that measures information, as a paragraph for each topic."""
    views = list(dict.fromkeys(coordinate(table, "channel").tolist()))
    rows, subjects = counted(about["rows"], "row"), counted(about["subjects"], "subject")
    topics: dict[str, Iterable[str]] = {
        "Cohort": [f"We analysed {rows} of features from {subjects} or images."],
        "Features": _measured(table, views, made),
        "Information": _information(contents, chosen, made),
        "Other settings": remaining_settings(made.entries),
        "Software and inputs": _made_with(made, chosen.seed),
    }
    return _paragraphs(topics)


def robustness_paragraphs(
    table: DataArray, sentences: Iterable[str], made: Provenance
) -> dict[str, str]:
    """Return the methods of a run that measures only robustness, which `sentences` describe."""
    views = list(dict.fromkeys(coordinate(table, "channel").tolist()))
    topics: dict[str, Iterable[str]] = {
        "Features": _measured(table, views, made),
        "Robustness": sentences,
        "Other settings": remaining_settings(made.entries),
        "Software and inputs": _made_with(made, None),
    }
    return _paragraphs(topics)


def _paragraphs(topics: Mapping[str, Iterable[str]]) -> dict[str, str]:
    return {topic: text for topic, sentences in topics.items() if (text := " ".join(sentences))}


def versions(software: Mapping[str, str]) -> str:
    return joined(f"{name} {version}" for name, version in software.items())


def _cohort(record: RunData, made: Provenance) -> Iterator[str]:
    summary, study = record.summary, record.study
    sizes = []
    if summary["samples"] != summary["subjects"]:
        sizes.append(counted(summary["samples"], "sample"))
    if summary["rows"] != summary["samples"]:
        sizes.append(f"{summary['rows']:,} rows of features")
    sites = f" from {counted(len(summary['sites']['table']), 'site')}" if summary["sites"] else ""
    within = f", with {joined(sizes)}" if sizes else ""
    yield f"We analysed {counted(summary['subjects'], 'subject')}{sites}{within}."
    if record.features.attrs.get("numbered_subjects") or (study and study.cohort.subject_per_row):
        yield "Each sample was taken to be a different subject."
    if tables := [each["name"] for each in summary["tables"]]:
        yield f"Further data on them came from {joined(tables)}."
    label = study.cohort.label if study else None
    label = outcome_name(summary) or label  # Release 0.2.0 stored none.
    outcome = f"The outcome ({label})" if label and label != "label" else "The outcome"
    yield f"{outcome} {stored_outcome(summary).describe_for_methods(summary['classes'])}."
    if summary["test_subjects"]:
        yield f"Of these subjects, {summary['test_subjects']:,} formed a separate test set."
    table = record.features
    if only := set(coordinate(table, "subject")[coordinate(table, "train_only")]):
        yield f"{counted(len(only), 'subject')} served only for training."
    whole = Counter(each["reason"] for each in summary["excluded"] if not each["view"])
    if whole:
        reasons = "; ".join(f"{count} because {why}" for why, count in whole.items())
        yield f"We excluded {counted(whole.total(), 'sample')}: {reasons}."
    else:
        yield "The analysis excluded none of the samples that it was given."
    lacking = {each["view"]: sum(each["subjects"].values()) for each in summary["missing"]}
    if gaps := [f"{view} in {counted(count, 'subject')}" for view, count in lacking.items()]:
        yield f"Subjects who lacked a view were kept: {joined(gaps)}."


def _features(record: RunData, made: Provenance) -> Iterator[str]:
    yield from _measured(record.features, record.summary["views"], made)
    if (by := made.switches["by"]) != "channel":
        yield f"Features were grouped into views by {by}."
    given = len(set(coordinate(record.features, "name")))
    if (used := made.done.get("features", given)) < given:
        yield (
            f"Of those features, {used:,} entered the analysis. The others had no usable values, "
            "or were no measurements, such as a copy of the label."
        )


def _measured(table: DataArray, views: Sequence[str], made: Provenance) -> Iterator[str]:
    extracted = coordinate(table, "feature_set") != EVERY_SET
    yield from describe_reading(made.reading)
    if modalities := made.of_kind("modality"):
        yield f"Channels were formed by {named('modality', modalities)}."
        yield from own_words(modalities)
    if steps := made.of_kind("step"):
        yield f"Images passed, in order, through {named('step', steps)}."
        yield from own_words(steps)
    if segmenters := made.of_kind("segmenter"):
        yield f"Masks were made by {named('segmenter', segmenters)}."
    if made.masks:
        yield f"Masks were supplied with the images ({joined(made.masks)})."
    if extractors := made.of_kind("extractor"):
        yield f"Features were measured by {named('extractor', extractors)}."
        yield from own_words(extractors)
    elif extracted.any():
        names = joined(coordinate(table, "extractor")[extracted])
        yield f"Features came from {names}, with steps and settings that this run did not record."
    if made.ranges:
        ranges = joined(f"{name} {low:g} to {high:g}" for name, (low, high) in made.ranges.items())
        yield f"Extractors that need one intensity range for the whole cohort were given {ranges}."
    if not extracted.all():
        yield from _supplied(table, coordinate(table, "channel")[~extracted].tolist())
    yield from describe_combining(made.reading)
    if left_out := table.attrs.get("left_out"):
        yield (
            f"We left out {counted(len(left_out), 'supplied column')} that recoded the label, "
            "counted rows or repeated identifiers."
        )
    features = counted(len(set(coordinate(table, "name"))), "feature")
    yield f"There were {features} in all, and {counted(len(views), 'view')}: {listed(views)}."


def _supplied(table: DataArray, views: Sequence[str]) -> Iterator[str]:
    """Describe the views that were given as tables, and name what a clinical one holds."""
    levels, channels = levels_of(table), coordinate(table, "channel")
    held = {view: coordinate(table, "name")[channels == view].tolist() for view in set(views)}
    mixed = [view for view in dict.fromkeys(views) if not levels.keys().isdisjoint(held[view])]
    if plain := [view for view in views if view not in mixed]:
        yield f"The features of {joined(plain)} were supplied as numbers."
    for view in mixed:
        columns = [
            name.removeprefix(f"{view}_")
            + (f" ({listed(levels[name], 5)})" if name in levels else "")
            for name in held[view]
        ]
        words = listed(columns) if len(columns) > MOST_LISTED else joined(columns)
        yield f"The view {view} held {words}."
    if mixed:
        yield "Categories were coded with the levels of each training set."


def _models(record: RunData, made: Provenance) -> Iterator[str]:
    summary, on, done = record.summary, made.switches, made.done
    fused = len(summary["views"]) > 1
    if done.get("gaps", True):
        yield "Within each training set, features were standardised and gaps filled with the mean."
    else:
        yield "No value was missing. Within each training set, features were standardised."
    if on["harmonise"]:
        yield from _harmonising(done.get("harmonised"), summary["scheme"])
    if on["balance"]:
        yield (
            "Where the classes of a training set differed in size, subjects were dropped from it "
            "at random until they were equally large."
        )
    if on["cleanse"]:
        yield (
            f"Any feature with one value in over {MOST_ALIKE:.0%} of the training rows, or "
            f"correlated there beyond {MOST_CORRELATED} with an earlier one of its view, was "
            "removed."
        )
    if selectors := made.of_kind("selector"):
        top = f", and the top {joined(map(str, on['keep']), 'or')} were kept" if on["keep"] else ""
        yield f"Features were ranked on the training rows by {named('selector', selectors)}{top}."
        for strategy, features in done.get("selects_among", {}).items() if fused else ():
            yield f"Under {strategy}, it was {features} that were ranked."
    models = made.of_kind("model")
    strategies = f", and fused views by {named('strategy', made.of_kind('strategy'))}"
    yield f"We fitted {named('model', models, merged=on['tune'])}{strategies if fused else ''}."
    if on["tune"] and len({each.name for each in models}) < len(models):
        yield "Each combination of a model's settings was a candidate of its own."
    for name, words in done.get("fits_in_words", {}).items():
        yield f"The model {name} {words}."
    if done.get("augmented_dropped"):
        yield "Augmented rows were not used, because there were too many rows."
    elif coordinate(record.features, "augmented").any():
        yield "Augmented rows were never scored."
    if on.get("averaged"):
        yield f"Rows were averaged into one for each {summary['level']} before fitting."
    elif done.get("rows_pooled"):
        yield f"Models were fitted to rows, and each {summary['level']}'s scores were averaged."


def _harmonising(done: Mapping[str, Any] | None, scheme: str) -> Iterator[str]:
    if done is None:
        yield "Harmonisation was asked for. This run did not record which sites it adjusted."
        return
    if not done["sites"]:
        yield (
            "Harmonisation was asked for, but no site was adjusted: that needs two sites whose "
            "training rows vary."
        )
        return
    yield f"ComBat, fitted to the training rows, adjusted the sites {joined(done['sites'])}."
    cause = "since it had fewer than two training rows"
    if scheme == "leave-one-site-out":
        yield "The held-out site was never adjusted, since it had no training rows."
    else:
        for site in done["only_in_training"]:
            yield f"Site {site} was left as it was whenever it was scored, {cause}."
        for site in done["not_always"]:
            yield f"Site {site} was left as it was in some splits, {cause} there."
    for site in done["never"]:
        yield f"Site {site} was not adjusted at all, {cause}."
    if done["skipped_features"]:
        yield "Features that were constant or missing within a site were not adjusted."


def _evaluation(record: RunData, made: Provenance) -> Iterator[str]:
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
            "The class was called whose cross-validated scores among the training subjects lay "
            "nearest, in standard deviations from their mean."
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


def _information(
    contents: Mapping[tuple[str, str], Content], chosen: Information, made: Provenance
) -> Iterator[str]:
    metrics, tables = made.of_kind(SpectrumMetric.kind), [c.table for c in contents.values()]
    for name, sides in chosen.comparisons.items():
        views = joined(f"{side} ({', '.join(members)})" for side, members in sides.items())
        yield f"The comparison {name} took as its views {views}."
    if not chosen.comparisons:
        alone = (name for table in tables for name in table["views"][table["base"] == ""])
        yield f"The comparison took as its views {joined(alone)}."
    yield (
        f"The features of a set of views were {'standardised' if chosen.standardise else 'centred'}"
        " and set side by side. The shares of their variance in each principal component were "
        f"summarised, without labels, by {named('measure', metrics)}."
    )
    if any(len(table) > 1 for table in tables):
        copy = ", or that rest with a copy of its most similar view if higher"
        control = copy if chosen.controls else ""
        yield f"A combination's gain is its value less that of its richest rest{control}."
        yield "The overlap of two views is their debiased linear centred kernel alignment (CKA)."
    if chosen.controls:
        yield "Gaussian noise of the same size stood in for the added view as a control."
    bounded = [table.filter(regex="(?<!^score)_low$").notna().any(axis=None) for table in tables]
    if any(bounded):
        where = "" if all(bounded) else f", in comparisons with at least {FEWEST_UNITS} of them"
        yield (
            f"Approximate 95% intervals come from the spread between {chosen.resamples} random "
            f"halves of the subjects{where}."
        )
    else:
        yield "The measures have no intervals."
    if models := made.serving(PREDICTIVE_GAIN):
        yield (
            f"The labels served only to score {named('model', models)}, by cross-validation by "
            f"subject with up to {Compare().folds} folds, repeated {PREDICTIVE_REPEATS} times."
        )


def _software(record: RunData, made: Provenance) -> Iterator[str]:
    yield from _made_with(made, record.summary["seed"])
    if made.inputs and not made.done:
        yield "This run did not record the values that its unset settings stood for."
    if not made.inputs:  # Release 0.1.0 recorded none of this.
        yield (
            "Not recorded by this run: the versions of plugins and libraries, the hashes of its "
            "inputs, default settings, and the steps and extractors that a modality added."
        )
        if not record.study:
            yield "It has no study file either, so options such as harmonising are unknown."


def _made_with(made: Provenance, seed: int | None) -> Iterator[str]:
    seeded = "" if seed is None else f", with the seed {seed}"
    yield f"The analysis used {versions(made.software)}{seeded}."
    if not made.inputs:
        return
    known = {f"{name} {version}" for name, version in made.software.items()}
    for source in dict.fromkeys(e.source for e in made.entries if e.source not in known):
        names = joined(each.name for each in made.entries if each.source == source)
        yield f"Not from a package: {names} ({source})."
    noun = "input file" if made.inputs[0]["kind"] == "table" else "input array"
    yield f"The SHA-256 digest of the {counted(len(made.inputs), noun)} is {made.digest}."
