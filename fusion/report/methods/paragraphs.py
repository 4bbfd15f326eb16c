"""Joins the sentences of the methods into paragraphs. They state only what a run recorded."""

from collections.abc import Iterable, Mapping
from typing import Any

from xarray import DataArray

from fusion.analysis.information.measures import Content
from fusion.features.table.schema import coordinate
from fusion.report.methods.cohort import describe_cohort
from fusion.report.methods.evaluation import describe_evaluation
from fusion.report.methods.features import describe_features, describe_measuring
from fusion.report.methods.information import describe_information
from fusion.report.methods.models import describe_models
from fusion.report.methods.settings import remaining_settings
from fusion.report.methods.software import describe_software, describe_versions
from fusion.report.wording import counted
from fusion.results.provenance import Provenance
from fusion.results.record import RunData
from fusion.study import Information


def comparison_paragraphs(record: RunData, made: Provenance) -> dict[str, str]:
    """Return the methods of a comparison, as a paragraph for each topic."""
    topics = {
        "Cohort": describe_cohort,
        "Features": describe_features,
        "Models": describe_models,
        "Evaluation": describe_evaluation,
        "Other settings": lambda _, made: remaining_settings(made.entries),
        "Software and inputs": describe_software,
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
        "Features": describe_measuring(table, views, made),
        "Information": describe_information(contents, chosen, made),
        "Other settings": remaining_settings(made.entries),
        "Software and inputs": describe_versions(made, chosen.seed),
    }
    return _paragraphs(topics)


def robustness_paragraphs(
    table: DataArray, sentences: Iterable[str], made: Provenance
) -> dict[str, str]:
    """Return the methods of a run that measures only robustness, which `sentences` describe."""
    views = list(dict.fromkeys(coordinate(table, "channel").tolist()))
    topics: dict[str, Iterable[str]] = {
        "Features": describe_measuring(table, views, made),
        "Robustness": sentences,
        "Other settings": remaining_settings(made.entries),
        "Software and inputs": describe_versions(made, None),
    }
    return _paragraphs(topics)


def _paragraphs(topics: Mapping[str, Iterable[str]]) -> dict[str, str]:
    return {topic: text for topic, sentences in topics.items() if (text := " ".join(sentences))}
