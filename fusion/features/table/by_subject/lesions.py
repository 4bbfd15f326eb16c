"""Pools the features of a subject's lesions, first within each sample and then across samples.

A pooled value keeps its weight, so the two stages give what pooling all lesions at once would.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from xarray import DataArray

from fusion.cohort.images.foreground.padding import BLANK
from fusion.errors import InputError, listed
from fusion.features.extraction.sample_job import Measurement
from fusion.features.extraction.settings.recipe import ExtractorSpec
from fusion.features.table.by_subject.merge_rows import merge_rows
from fusion.features.table.from_measurements import lay_out
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Integers

SUM = "sum"


def pool(values: Floats, weights: Floats, how: str) -> tuple[Floats, Floats]:
    """Pool a (lesions, features) array by "largest", "sum" or else a weighted mean.

    Return each feature's value and its weight. A mean passes over the lesions that lack a value.
    """
    weights = np.nan_to_num(np.broadcast_to(weights, values.shape))
    if how == "largest":
        largest = weights.argmax(axis=0), np.arange(values.shape[1])
        return values[largest], weights[largest]
    weights = np.where(np.isnan(values), 0, weights)
    total = weights.sum(axis=0)
    if how == SUM:
        return np.where(total > 0, np.nansum(values, axis=0), np.nan), total
    lowest = np.fmin.reduce(values)  # Equal values then keep their last digit.
    with np.errstate(invalid="ignore"):
        return lowest + np.nansum((values - lowest) * weights, axis=0) / total, total


def pool_within_samples(
    measurements: Sequence[Measurement], wanted: Sequence[ExtractorSpec], how: str
) -> tuple[list[Measurement], Floats]:
    """Return the measurements with one row each, and the weight of each cell of their table."""
    pairs = [_pool_sample(each, wanted, how) for each in measurements]
    return [values for values, _ in pairs], lay_out([w for _, w in pairs], wanted, []).values


def _pool_sample(
    sample: Measurement, wanted: Sequence[ExtractorSpec], how: str
) -> tuple[Measurement, Measurement]:
    facts = replace(sample.facts, aligned=True)
    pooled, weighed = (Measurement(facts, [[] for _ in wanted]) for _ in range(2))
    for at, (spec, blocks) in enumerate(zip(wanted, sample.blocks, strict=True)):
        for block in blocks:
            if block.patches and not block.sizes:
                raise InputError(
                    "Lesions are measured whole. Remove the step that makes other patches."
                )
            weights = np.array(block.sizes if block.sizes and how != "mean" else [1.0])[:, None]
            if not spec.extractor.is_additive:
                found = pool(block.values, weights, how)
            elif np.isnan(block.values).all() and BLANK not in facts.missing.values():
                # The mask is empty, as after a complete response.
                found = pool(np.zeros(block.values.shape), weights, SUM)
            else:
                found = pool(block.values, weights, SUM)
            whole = replace(block, patches=None, augmented=[False], sizes=None)
            for own, values in zip((pooled, weighed), found, strict=True):
                own.blocks[at].append(replace(whole, values=values[None]))
    return pooled, weighed


def pool_across_rows(
    table: DataArray,
    groups: Sequence[Integers],
    weights: Floats,
    rules: Sequence[str],
    adds_sizes: bool = True,
    size_column: str | None = None,
) -> DataArray:
    """Return a row for each group of rows. `rules` says how each feature is pooled.

    A weight of NaN is refused where it matters, which is where the lesions' values differ.
    """
    remedy = (
        f"Give each its volume in the column '{size_column}'."
        if size_column
        else "Name the column with their volumes (lesion_size, or --lesion-size) and fill it in, "
        "or pool by the mean."
    )
    values, ways = np.empty((len(groups), table.shape[1])), np.array(rules)
    columns = {how: np.flatnonzero(ways == how) for how in set(rules)}
    for at, rows in enumerate(groups):
        own = table.values[rows]
        lowest, unweighed = np.fmin.reduce(own), (np.isnan(weights[rows]) & ~np.isnan(own)).any(0)
        if (unclear := unweighed & (lowest < np.fmax.reduce(own))).any():
            raise InputError(
                f"The rows of {coordinate(table, 'subject')[rows[0]]} differ in "
                f"{listed(coordinate(table, 'name')[unclear].tolist(), 3)}, and not all of those "
                f"lesions have a size. {remedy}"
            )
        for how, chosen in columns.items():
            values[at, chosen] = pool(own[:, chosen], weights[np.ix_(rows, chosen)], how)[0]
        values[at, unweighed] = lowest[unweighed]
    return merge_rows(table, groups, values, adds_sizes)
