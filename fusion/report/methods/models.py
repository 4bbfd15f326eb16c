"""The methods' sentences on what was fitted in each training set."""

from collections.abc import Iterator, Mapping
from typing import Any

from fusion.evaluation.fitting.drop_redundant import MOST_ALIKE, MOST_CORRELATED
from fusion.features.table.schema import coordinate
from fusion.report.methods.settings import joined, named
from fusion.results.provenance import Provenance
from fusion.results.record import RunData


def describe_models(record: RunData, made: Provenance) -> Iterator[str]:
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
