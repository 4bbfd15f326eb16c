"""Puts the ICC filter into a predictor's file, so that every refit drops the same features."""

from collections.abc import Mapping
from typing import Any

from fusion.evaluation.robustness.feature_filter import IccFilter, RepeatedFeatures

KEY = "icc_filter"


def pack_filter(icc_filter: IccFilter | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what the filter adds to the header, and to the arrays."""
    if icc_filter is None:
        return {}, {}
    arrays: dict[str, Any] = {f"{KEY}/features": icc_filter.features}
    arrays[f"{KEY}/unlabelled"] = icc_filter.unlabelled
    for at, each in enumerate(icc_filter.repeats):
        arrays |= {f"{KEY}/{at}/subjects": each.subjects, f"{KEY}/{at}/values": each.values}
    sources = [[each.source, each.group, each.form] for each in icc_filter.repeats]
    about = {"min_icc": icc_filter.threshold, "lower_bound": icc_filter.lower_bound}
    return {KEY: about | {"sources": sources}}, arrays


def unpack_filter(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> IccFilter | None:
    if not (about := header.get(KEY)):
        return None
    repeats = [
        RepeatedFeatures(
            source, group, form, arrays[f"{KEY}/{at}/subjects"], arrays[f"{KEY}/{at}/values"]
        )
        for at, (source, group, form) in enumerate(about["sources"])
    ]
    features, unlabelled = arrays[f"{KEY}/features"], arrays[f"{KEY}/unlabelled"]
    return IccFilter(about["min_icc"], about["lower_bound"], features, repeats, unlabelled)
