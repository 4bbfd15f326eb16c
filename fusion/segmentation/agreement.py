"""Measures how areas and counts agree with their references, by Pearson and Bland-Altman."""

from __future__ import annotations

from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from fusion.interfaces import Exhibit, Floats
from fusion.segmentation.scoring import MEASUREMENTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST = 3
SPREAD = 1.96


def agree(reference: Floats, found: Floats) -> dict[str, float]:
    """Return Pearson's correlation, the bias, and the 95% limits of agreement.

    Differences are taken as `found` minus `reference`.
    """
    differences = found - reference
    bias, reach = differences.mean(), SPREAD * differences.std(ddof=1)
    r = p = np.nan
    if np.ptp(reference) and np.ptp(found):
        r, p = stats.pearsonr(reference, found)
    return {"pearson": r, "p": p, "bias": bias, "low": bias - reach, "high": bias + reach}


def agreement(samples: pd.DataFrame) -> tuple[pd.DataFrame, list[Exhibit]]:
    """Return a table with a row, and a figure, for each measurement that enough subjects have."""
    rows, figures = [], []
    groups = samples.groupby(["output", "source"], sort=False)
    for ((output, source), own), name in product(groups, MEASUREMENTS):
        pair = [f"reference_{name}", name]
        means = own.dropna(subset=pair).groupby("subject")[pair].mean()
        if len(means) >= FEWEST:
            reference, found = means.to_numpy(float).T
            about = {"output": output, "source": source, "measurement": name}
            rows.append({**about, **agree(reference, found), "subjects": len(means)})
            title = f"{output}: {name} by {source}"
            draw = partial(_draw, title, reference, found)
            figures.append(
                Exhibit(
                    title,
                    title,
                    "Each point is a subject's mean.",
                    draw=draw,
                    reading="The two measurements agree where the points lie close to the line.",
                )
            )
    names = ["output", "source", "measurement", "pearson", "p", "bias", "low", "high", "subjects"]
    return pd.DataFrame(rows, columns=names), figures


def _draw(title: str, reference: Floats, found: Floats, figure: Figure) -> None:
    about = agree(reference, found)
    left, right = figure.subplots(1, 2)
    figure.suptitle(f"{title} (a point for each subject)", parse_math=False)
    left.scatter(reference, found)
    left.axline((reference.mean(),) * 2, slope=1, color="grey", linestyle=":")
    left.set(xlabel="Reference", ylabel="Found", title=f"Pearson r = {about['pearson']:.2f}")
    right.scatter((reference + found) / 2, found - reference)
    for name, style in (("low", "--"), ("bias", "-"), ("high", "--")):
        right.axhline(about[name], color="grey", linestyle=style)
    bias, low, high = (f"{float(f'{about[k]:.3g}'):,.10g}" for k in ("bias", "low", "high"))
    limits = f"Bias {bias}, limits {low} to {high}"
    right.set(xlabel="Mean of both", ylabel="Found minus reference", title=limits)
    for axes in (left, right):
        axes.locator_params(axis="x", nbins=4)  # Areas have long numbers.
