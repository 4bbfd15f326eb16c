"""The entry that reports robustness."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from fusion import Analysis, Findings, Repeatability, RunView
from fusion_plugins.analyses.robustness import wording
from fusion_plugins.analyses.robustness.section import make_section

_FAMILY = re.compile(r"_(shape|shape2D|firstorder|glcm|glrlm|glszm|gldzm|gldm|ngldm|ngtdm)_")
"""Finds the family of a supplied feature that is named as PyRadiomics names them."""


class Robustness(Analysis):
    """Reports the ICCs by view and family, the filter's work, and how far predictions move."""

    def analyse(self, run: RunView) -> Findings:
        found = run.repeatability()
        return self.show_repeatability(found, run.summary["metric"]) if found else Findings()

    def show_repeatability(self, found: Repeatability, metric: str = "") -> Findings:
        iccs = _with_families(found.iccs)
        sources = []
        for source in found.sources:
            own = iccs[(iccs["source"] == source["source"]) & (iccs["group"] == source["group"])]
            views = {
                view: _tally(part) | {"families": {n: _tally(f) for n, f in part.groupby("family")}}
                for view, part in own.groupby("view", sort=False)
            }
            sources.append(source | _tally(own) | {"views": views})
        about = {"sources": sources, "filter": found.filter, "predictions": found.predictions}
        section = make_section(about, iccs, metric)
        return Findings({"robustness": about}, sections=[section], notes=wording.notes(about))

    def answers(self, summary: Mapping[str, Any]) -> list[tuple[str, str]]:
        return wording.answers(summary["robustness"]) if summary.get("robustness") else []

    def describe_methods(self, summary: Mapping[str, Any]) -> list[str]:
        return wording.methods(summary["robustness"]) if summary.get("robustness") else []


def _with_families(iccs: pd.DataFrame) -> pd.DataFrame:
    """Give each feature a family: its tag, else the one in its name, else its extractor."""
    named = iccs["feature"].str.extract(_FAMILY)[0].where(iccs["extractor"] == "table")
    family = iccs["family"].where(iccs["family"] != "", named)
    family = family.fillna(iccs["extractor"].replace("table", "other"))
    return iccs.assign(family=family).drop(columns="extractor")


def _tally(iccs: pd.DataFrame) -> dict[str, Any]:
    """Count the features that have an ICC, and those among them that reach the usual marks."""
    values = iccs["icc"].dropna()
    return {
        "features": len(values),
        "undefined": len(iccs) - len(values),
        "median": values.median() if len(values) else None,
        "good": int((values >= wording.GOOD).sum()),
        "excellent": int((values >= wording.EXCELLENT).sum()),
        "surely_good": int((iccs["low"] >= wording.GOOD).sum()),
    }
