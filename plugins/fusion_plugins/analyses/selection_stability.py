"""Which features a selector takes, and how much that changes from fold to fold."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion import Analysis, Candidate, Findings, Mask, ReportSection, RunView
from fusion.wording import method, number
from fusion_plugins.analyses.importance.feature_blocks import list_features

if TYPE_CHECKING:
    from fusion import Result

MOST_SPLITS = 20
MOST_SHOWN = 20


class SelectionStability(Analysis):
    """Follows the best candidate's selector through the folds, in a run that has selectors.

    If that candidate selects no named feature, it follows the best single view's.
    """

    def analyse(self, run: RunView) -> Findings:
        ranking = run.ranking
        single = next(each for each in ranking if len(each.views) == 1)
        if not (found := _follow_selector(run, ranking[0]) or _follow_selector(run, single)):
            return Findings()
        section = _write_section(found, run.describe(ranking[0]))
        return Findings(summary={"selection": found}, sections=[section])

    def recall_sections(self, result: Result) -> list[ReportSection]:
        found = result.summary["selection"]
        return [_write_section(found, result.summary["best"])] if found else []


def stability(selected: Mask) -> float | None:
    """Return Nogueira's index of (folds, features): 1 if the folds agree, about 0 by chance.

    It is undefined where nothing or everything is selected. See Nogueira, Sechidis and Brown
    (2018), "On the stability of feature selection algorithms", JMLR 18(174).
    """
    share = selected.mean()
    if len(selected) < 2 or not 0 < share < 1:
        return None
    return float(1 - selected.var(axis=0, ddof=1).mean() / (share * (1 - share)))


def _follow_selector(run: RunView, candidate: Candidate) -> dict[str, Any] | None:
    """Return the summary's `selection`, which compares the selector with the run's others."""
    family, selections = candidate.family, run.selections
    if not ((own := selections.get(family.model)) and own.selector):
        return None
    rivals = {
        other.selector_name: Candidate(family._replace(model=label), candidate.views)
        for label, other in selections.items()
        if (other.base, other.keep) == (own.base, own.keep)
    }
    taken = run.selected_features(list(rivals.values()), MOST_SPLITS)
    selected = dict(zip(rivals, taken, strict=True))
    shares = selected[own.selector_name].mean(axis=0)
    if not shares.any():
        return None
    features = list_features(run, family.features)
    offered = features["view"].isin(run.describe(candidate)["views"]).to_numpy()
    indices = {
        name: stability(each[:, offered]) if each.any(axis=1).all() else None
        for name, each in selected.items()
    }
    return {
        "candidate": run.describe(candidate),
        "selector": own.selector_name,
        "keep": own.keep,
        "cleansed": own.cleanse,
        "offered": offered.sum(),
        "splits": taken.shape[1],
        "stability": indices[own.selector_name],
        "by_selector": indices,
        "selected": [
            {"feature": features["feature"][at], "view": features["view"][at], "share": shares[at]}
            for at in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        ],
    }


def _write_section(found: Mapping[str, Any], best: Mapping[str, Any]) -> ReportSection:
    candidate, selected = found["candidate"], found["selected"]
    text = (
        f"How often each feature was selected in {found['splits']} training folds, for "
        f"{' + '.join(candidate['views'])} with {method(candidate)}."
    )
    if candidate != best:
        text += (
            " This is the best single view, since the best candidate selects among features that "
            "its strategy has transformed."
        )
    if found["stability"] is None:
        text += " There is no stability index, as happens when every feature is kept."
    else:
        text += (
            f" The stability index is **{number(found['stability'])}**: 1 means the same features "
            "in every fold, and 0 no more agreement than chance."
        )
    shares = []
    for row in selected[:MOST_SHOWN]:
        named = len(candidate["views"]) == 1 or row["feature"].startswith(row["view"])
        shares.append(
            (row["feature"] if named else f"{row['view']}: {row['feature']}", row["share"])
        )
    note = f"{len(selected):,} of {found['offered']:,} features were selected at least once"
    if len(selected) > MOST_SHOWN:
        note += "; `summary.json` lists them all"
    note += ". The folds share most of their subjects, so a new cohort would agree less."
    if found["cleansed"]:
        note += (
            " Cleansing counts as part of the selection, so even a random ranking would have an "
            "index above 0."
        )
    section = ReportSection("stability", "Stability of the selection", "Views", exploring=True)
    reading = "A feature near 100% is selected whichever subjects the model is trained on."
    section = section.text(text).bars(dict(shares), ".0%", (0, 1), reading)
    section = section.note(f"{note} `figures/stability.svg, .png, .csv`")
    if len(indices := found["by_selector"]) > 1:
        order = sorted(indices, key=lambda name: inf if indices[name] is None else -indices[name])
        section = section.heading(f"Stability index of each selector, keeping {found['keep']}")
        reading = "The longer the bar, the more often that selector takes the same features."
        section = section.bars({name: indices[name] for name in order}, "z.2f", (0, 1), reading)
    return section
