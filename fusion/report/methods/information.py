"""The methods' sentences on how information was measured."""

from collections.abc import Iterator, Mapping

from fusion.analysis.information.measures import FEWEST_UNITS, Content
from fusion.interfaces import SpectrumMetric
from fusion.report.methods.settings import joined, named
from fusion.results.provenance import PREDICTIVE_GAIN, Provenance
from fusion.study import Compare, Information

PREDICTIVE_REPEATS = 3
"""The repeats of the cross-validation behind an information run's predictive gain."""


def describe_information(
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
