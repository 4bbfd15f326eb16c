"""Holds what a study of robustness without labels found, and writes and reads its folder."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fusion.interfaces import ReportSection
from fusion.results.archive import explanations_in, to_archive
from fusion.results.folder import ARCHIVE, STUDY, SUMMARY, opened, staged, write_explanations
from fusion.results.record import Explanation
from fusion.study import Study

FILES = (ARCHIVE, STUDY, "methods.md", "report.html", SUMMARY)


@dataclass(frozen=True, eq=False)
class RobustnessResult:
    summary: Mapping[str, Any]
    sections: list[ReportSection]
    explanations: dict[str, Explanation]
    methods: dict[str, str]
    """The paragraphs of the methods, by topic."""
    study: Study | None

    @property
    def iccs(self) -> pd.DataFrame:
        return next(each.table for each in self.explanations.values() if each.table is not None)


def write(
    measured: RobustnessResult,
    folder: Path,
    report: Callable[[RobustnessResult, Path], None],
    keep_study: bool,
) -> None:
    header, arrays = to_archive({}, measured.explanations)
    header |= {
        "sections": [*map(asdict, measured.sections)],
        "methods": [*measured.methods.items()],
    }
    text = measured.study.to_toml(folder) if measured.study and measured.study.registered else None
    with staged(folder, measured.summary, text, header, arrays, keep_study) as stage:
        write_explanations(measured.explanations, stage)
        report(measured, stage)


def read(folder: Path) -> RobustnessResult:
    """Read from a folder what the report needs. The study is left out."""
    summary, header, arrays = opened(folder)
    sections = [ReportSection(**each) for each in header["sections"]]
    explanations = explanations_in(header, arrays)
    return RobustnessResult(summary, sections, explanations, dict(header["methods"]), None)
