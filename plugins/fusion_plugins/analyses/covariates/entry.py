"""The entry of the covariate checks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fusion import Analysis, Findings, ReportSection, RunView
from fusion_plugins.analyses.covariates import report

if TYPE_CHECKING:
    from fusion import Result


class CovariateChecks(Analysis):
    """Tests whether the score adds to age, sex and the like, and scores each subgroup."""

    def analyse(self, run: RunView) -> Findings:
        notes: list[str] = []
        if not (covariates := run.covariates(notes)):
            return Findings()
        if not run.summary["estimate"]:
            return Findings(notes=["The covariates were not checked: that needs the honest score."])
        from fusion_plugins.analyses.covariates.checks import check_covariates

        found = {"covariates": check_covariates(run, covariates)}
        return Findings(found, sections=[report.make_section(run.summary | found)], notes=notes)

    def recall_sections(self, result: Result) -> list[ReportSection]:
        return [report.make_section(result.summary)] if result.summary["covariates"] else []

    def answers(self, summary: Mapping[str, Any]) -> list[tuple[str, str]]:
        return [report.answer(summary["covariates"])] if summary["covariates"] else []

    def describe_methods(self, summary: Mapping[str, Any]) -> list[str]:
        return list(report.describe_methods(summary["covariates"])) if summary["covariates"] else []
