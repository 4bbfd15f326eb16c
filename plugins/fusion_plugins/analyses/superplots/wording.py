"""The caption and the table that go with SuperPlots."""

import numpy as np
import pandas as pd

from fusion_plugins.analyses.superplots.panels import ALIKE, Panels


def caption(panels: Panels) -> str:
    return " ".join([*_marks(panels), *_tests(panels)])


def table(panels: Panels) -> pd.DataFrame:
    """Return a line for each large marker, with its feature's test."""
    means = panels.means
    about: dict[str, object] = {"subject": panels.subjects}
    if means.times is not None:
        about |= {"duration": means.times[:, 0], "event": means.times[:, 1].astype(int)}
    elif means.classes:
        about["label"] = np.array(means.classes)[means.label.astype(int)]
    else:
        about["label"] = means.label
    parts = [
        pd.DataFrame(
            {"feature": name, "unit": means.units.get(name, ""), **about}
            | {"rows": panels.counts[:, at], "mean": means.values[:, at]}
            | {"tested": panels.is_tested}
            | {column: panels.tests[column].iloc[at] for column in ("test", "p", "q")}
        )
        for at, name in enumerate(means.names.tolist())
    ]
    return pd.concat(parts, ignore_index=True)


def _marks(panels: Panels) -> list[str]:
    means, drawn = panels.means, len(panels.owner)
    sentences = [
        "A small dot is one row of the feature table, such as a cell or a patch. A large marker is "
        "a subject's mean, in which each of its samples counts alike."
    ]
    if means.classes:
        sentences.append("A black line is the mean of a class's subjects.")
    if len(set(means.subject)) < len(means.subject):
        sentences.append("Thin lines join the means of one subject.")
    if means.times is not None:
        sentences.append("An open marker is a censored subject.")
    if drawn < panels.rows:
        sentences.append(
            f"A random {drawn:,} of the {panels.rows:,} rows are drawn, and the means use them all."
        )
    return [*sentences, "An axis may leave out a few far outliers."]


def _tests(panels: Panels) -> list[str]:
    if not panels.tested:
        return ["There are too few subjects for a test, and more cells cannot make up for that."]
    subjects = panels.means.subject
    tested, others = (len(set(subjects[panels.is_tested == each])) for each in (True, False))
    paired = ", each compared with itself" if panels.within else ""
    sentences = [f"The tests count {tested:,} subjects{paired}, and never the rows."]
    if panels.is_trend:
        sentences.append("They look for a trend along the horizontal axis.")
    if others:
        which = "only one label" if panels.within else "several labels"
        sentences.append(f"Open markers are {others:,} more with {which}, which do not fit them.")
    if panels.is_picked and panels.tested > 1:
        sentences.append(
            f"These features were picked for having the smallest p among {panels.tested:,}, so "
            "read q, the false-discovery rate, which allows for that. Of features whose ranks "
            f"correlate by {ALIKE} or more, only the first is drawn."
        )
    elif panels.tested > 1:
        sentences.append(
            f"The false-discovery rate q allows for all {panels.tested:,} features. Read p only "
            "for a feature that you chose before seeing the data."
        )
    return sentences
