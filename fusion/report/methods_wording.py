"""The sentences of the methods. Each states only what the run recorded."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xarray import DataArray

from fusion.analysis.information.content import FEWEST_UNITS
from fusion.errors import listed
from fusion.evaluation.cleansing import MOST_CORRELATED
from fusion.evaluation.intervals import BOOTSTRAPS
from fusion.evaluation.splits import INNER_FOLDS
from fusion.features.table import EVERY_SET, coordinate, covariates_of
from fusion.interfaces import SpectrumMetric
from fusion.report import wording
from fusion.report.wording import counted
from fusion.results.provenance import Provenance, Used
from fusion.results.record import Record
from fusion.study import Information

FEW_SETTINGS = 5
"""An entry with more shows only those that were set. The table of settings has them all."""


def paragraphs(record: Record, made: Provenance) -> dict[str, str]:
    topics = {
        "Cohort": _cohort,
        "Features": _features,
        "Models": _models,
        "Evaluation": _evaluation,
        "Software and inputs": _software,
    }
    return {topic: " ".join(sentences(record, made)) for topic, sentences in topics.items()}


def information_paragraphs(
    table: DataArray, about: Mapping[str, Any], chosen: Information, made: Provenance
) -> dict[str, str]:
    """Of a run that measures information."""
    views = list(dict.fromkeys(coordinate(table, "channel").tolist()))
    rows, subjects = counted(about["rows"], "row"), counted(about["subjects"], "subject")
    topics = {
        "Cohort": [f"We analysed {rows} of features from {subjects} or images."],
        "Features": _measured(table, views, made),
        "Information": _information(about, chosen, made),
        "Software and inputs": _made_with(made, chosen.seed),
    }
    return {topic: " ".join(sentences) for topic, sentences in topics.items()}


def settings(alike: Sequence[Used], names: Iterable[str]) -> str:
    """The values that these entries of one name have, as in "k = 3 or 5". None is left out."""
    found = []
    for name in names:
        values = [each.settings[name] for each in alike if each.settings.get(name) is not None]
        texts = [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]
        found += [f"{name} = {' or '.join(dict.fromkeys(texts))}"] * bool(texts)
    return ", ".join(found)


def versions(software: Mapping[str, str]) -> str:
    return _joined(f"{name} {version}" for name, version in software.items())


def _cohort(record: Record, made: Provenance) -> Iterator[str]:
    summary, study = record.summary, record.study
    sizes = [counted(summary["samples"], "sample")] * (summary["samples"] != summary["subjects"])
    sizes += [f"{summary['rows']:,} rows of features"] * (summary["rows"] != summary["samples"])
    sites = f" from {counted(len(summary['sites']['table']), 'site')}" if summary["sites"] else ""
    within = f", with {_joined(sizes)}" if sizes else ""
    yield f"We analysed {counted(summary['subjects'], 'subject')}{sites}{within}."
    if record.features.attrs.get("numbered_subjects") or (study and study.cohort.subject_per_row):
        yield "Each sample was taken to be a different subject."
    label = study.cohort.label if study else None
    outcome = f"The outcome ({label})" if label and label != "label" else "The outcome"
    if classes := summary["classes"]:
        kind = "ordered classes" if summary.get("ordered") else "classes"
        counts = _joined(f"{name} ({counted(n, 'subject')})" for name, n in classes.items())
        positive = f"; {summary['positive']} was the positive class" * bool(summary["positive"])
        yield f"{outcome} had the {kind} {counts}{positive}."
    else:
        yield f"{outcome} was continuous."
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
        yield f"Subjects who lacked a view were kept: {_joined(gaps)}."


def _features(record: Record, made: Provenance) -> Iterator[str]:
    return _measured(record.features, record.summary["views"], made)


def _measured(table: DataArray, views: Sequence[str], made: Provenance) -> Iterator[str]:
    extracted = coordinate(table, "feature_set") != EVERY_SET
    if modalities := made.of_kind("modality"):
        yield f"Channels were formed by {_named('modality', modalities)}."
    if steps := made.of_kind("step"):
        yield f"Images passed, in order, through {_named('step', steps)}."
    if segmenters := made.of_kind("segmenter"):
        yield f"Masks were made by {_named('segmenter', segmenters)}."
    if made.masks:
        yield f"Masks were supplied with the images ({_joined(made.masks)})."
    if extractors := made.of_kind("extractor"):
        yield f"Features were measured by {_named('extractor', extractors)}."
    elif extracted.any():
        names = _joined(coordinate(table, "extractor")[extracted])
        yield f"Features came from {names}, with steps and settings that this run did not record."
    if made.ranges:
        ranges = _joined(f"{name} {low:g} to {high:g}" for name, (low, high) in made.ranges.items())
        yield f"Each channel had one intensity range for the whole cohort: {ranges}."
    if not extracted.all():
        given = _joined(coordinate(table, "channel")[~extracted])
        yield f"The features of {given} were supplied as numbers."
    features = counted(len(set(coordinate(table, "name"))), "feature")
    yield f"There were {features} in all, and {counted(len(views), 'view')}: {listed(views)}."


def _models(record: Record, made: Provenance) -> Iterator[str]:
    summary, on = record.summary, made.switches
    yield "Within each training set, features were standardised and gaps filled with the mean."
    if on["harmonise"]:
        yield "Sites were harmonised by ComBat, fitted to the training rows."
    if on["balance"]:
        yield "Training subjects were dropped at random until the classes were equally large."
    if on["cleanse"]:
        yield (
            "Features that were nearly constant in the training rows, or correlated there beyond "
            f"{MOST_CORRELATED} with an earlier one of their view, were removed."
        )
    if selectors := made.of_kind("selector"):
        top = f", and the top {_joined(map(str, on['keep']), 'or')} were kept" * bool(on["keep"])
        yield f"Features were ranked on the training rows by {_named('selector', selectors)}{top}."
    models = _named("model", made.of_kind("model"), merged=on["tune"])
    fused = f", and fused views by {_named('strategy', made.of_kind('strategy'))}"
    yield f"We fitted {models}{fused * (len(summary['views']) > 1)}."
    if on["tune"]:
        yield "Each combination of a model's settings was a candidate of its own."
    if coordinate(record.features, "augmented").any():
        yield "Augmented rows were never scored."
    if on.get("averaged"):
        yield f"Rows were averaged into one for each {summary['level']} before fitting."


def _evaluation(record: Record, made: Provenance) -> Iterator[str]:
    summary = record.summary
    metric, external = wording.metric_name(summary["metric"]), summary["scheme"] == "external"
    verb = "compared" if summary["candidates"] > 1 else "had"
    yield f"We {verb} {wording.procedure(summary).partition('. ')[0].rstrip('.')}."
    yield "No subject was ever split between training and scoring."
    if summary["failed"]:
        yield f"{counted(len(summary['failed']), 'candidate')} failed to fit, and had no score."
    if summary["candidates"] == 1 and not external:
        yield f"With one candidate, no choice was made by {metric}."
    elif not summary["estimate"]:
        yield f"The choice of candidate was not nested, so the best {metric} is optimistic."
    elif external:
        yield f"The candidate with the best {metric} was then scored once on the test set."
    else:
        yield (
            f"The estimate is nested: in each outer split, up to {INNER_FOLDS} inner folds of the "
            f"training subjects picked the candidate with the best {metric}, which was then scored "
            "on the held-out subjects."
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
    if summary["fusion_gain"]:
        where = "test subjects" if external else "splits"
        yield f"The best combination was compared with the best single view on the same {where}."
    if baseline := summary.get("baseline"):
        yield f"The baseline was {baseline['name']}."
    if test := summary["permutation"]:
        count = f"{test['labellings']:,} labellings"
        count = f"all {count}" if test["complete"] else f"{count} (the true one included)"
        yield (
            f"The p-value is from {count}, permuted by subject"
            f"{' without the test set' * external}"
            f"{' within sites' * bool(summary['sites'])}. Its statistic is the highest correlation "
            f"of labels and held-out scores over the search with {_joined(test['models'])}"
            f"{(' under ' + _joined(test['strategies'])) * (len(summary['views']) > 1)}"
            f"{'' if test['covers_best'] else ', which does not include the best candidate'}."
        )
    else:
        yield "No permutation test was run."
    if summary.get("covariates"):
        yield (
            f"Likelihood-ratio tests asked whether the held-out score adds to "
            f"{_joined(covariates_of(record.features))}, and subgroups were scored separately."
        )


def _information(about: Mapping[str, Any], chosen: Information, made: Provenance) -> Iterator[str]:
    metrics = made.of_kind(SpectrumMetric.kind)
    for name, sides in chosen.comparisons.items():
        views = _joined(f"{side} ({', '.join(members)})" for side, members in sides.items())
        yield f"The comparison {name} took as its views {views}."
    yield (
        f"The features of a set of views were {'standardised' if chosen.standardise else 'centred'}"
        " and set side by side. The shares of their variance in each principal component were "
        f"summarised, without labels, by {_named('measure', metrics)}."
    )
    copy = ", or that rest with a copy of its most similar view if higher" * chosen.controls
    yield f"A combination's gain is its value less that of its richest rest{copy}."
    if chosen.controls:
        yield "Gaussian noise of the same size stood in for the added view as a control."
    yield "The overlap of two views is their debiased linear centred kernel alignment (CKA)."
    if chosen.resamples and about["subjects"] >= FEWEST_UNITS:
        yield (
            f"Approximate 95% intervals come from the spread between {chosen.resamples} random "
            "halves of the subjects."
        )
    else:
        yield "There are no intervals."


def _software(record: Record, made: Provenance) -> Iterator[str]:
    yield from _made_with(made, record.summary["seed"])
    if not record.provenance:
        yield (
            "Not recorded by this run: the versions of plugins and libraries, the hashes of its "
            "inputs, default settings, and the steps and extractors that a modality added."
        )
        if not record.study:
            yield "It has no study file either, so options such as harmonising are unknown."


def _made_with(made: Provenance, seed: int) -> Iterator[str]:
    yield f"The analysis used {versions(made.software)}, with the seed {seed}."
    if not made.inputs:
        return
    known = {f"{name} {version}" for name, version in made.software.items()}
    for source in dict.fromkeys(e.source for e in made.entries if e.source not in known):
        names = _joined(each.name for each in made.entries if each.source == source)
        yield f"Not from a package: {names} ({source})."
    yield "Other settings had their defaults."
    noun = "input file" if made.inputs[0]["kind"] == "table" else "input array"
    yield f"The SHA-256 digest of the {counted(len(made.inputs), noun)} is {made.digest}."


def _named(kind: str, entries: Sequence[Used], merged: bool = False) -> str:
    """As in "the models a (k = 3) and b". `merged` joins the entries of one name."""
    groups: dict[object, list[Used]] = {}
    for at, each in enumerate(entries):
        groups.setdefault(each.name if merged else at, []).append(each)
    texts = []
    for alike in groups.values():
        first = alike[0]
        stated = [n for n, v in first.settings.items() if n in first.given or v not in ([], {})]
        shown = stated if len(first.settings) <= FEW_SETTINGS else first.given
        scope = f"for {first.scope}" * (first.scope not in ("", first.name))
        details = "; ".join(filter(None, (scope, settings(alike, shown))))
        texts.append(f"{first.name} ({details})" if details else first.name)
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    return f"the {plural if len(texts) > 1 else kind} {_in_turn(texts)}"


def _joined(names: Iterable[str], word: str = "and") -> str:
    return _in_turn(list(dict.fromkeys(names)), word)


def _in_turn(texts: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))
