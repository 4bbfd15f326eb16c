"""Holds what a measurement of information found, and writes and reads its folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusion import __version__
from fusion.analysis.information.measures import Content
from fusion.errors import InputError
from fusion.results import folder as run_folder
from fusion.results.archive import explanations_in, from_archive, to_archive
from fusion.results.folder import ARCHIVE, STUDY, SUMMARY, staged, write_explanations
from fusion.results.record import Explanation
from fusion.storage import write_csv
from fusion.storage.paths import without_folders_in_notes
from fusion.study import Study

FORMAT = 1
TABLES = ("information.csv", "redundancy.csv", "spectra.csv")
FILES = (ARCHIVE, STUDY, *TABLES, "methods.md", "report.html", SUMMARY)


@dataclass(frozen=True, eq=False)
class InformationResult:
    contents: dict[tuple[str, str], Content]
    """The measures, by comparison and extractor."""
    about: dict[str, Any]
    """The title, counts, metrics, answers and notes."""
    definitions: dict[str, str]
    explanations: dict[str, Explanation]
    study: Study | None
    methods: dict[str, str]
    """The paragraphs of the methods, by topic."""

    @property
    def table(self) -> pd.DataFrame:
        return self.stacked(lambda content: content.table)

    def stacked(self, part: Callable[[Content], pd.DataFrame]) -> pd.DataFrame:
        parts = {place: part(content) for place, content in self.contents.items()}
        whole = pd.concat(parts, names=["comparison", "extractor", "row"])
        return whole.droplevel("row").reset_index()


def write(
    measured: InformationResult,
    folder: Path,
    report: Callable[[InformationResult, Path], None],
    keep_study: bool = False,
) -> None:
    measured = replace(measured, about=without_folders_in_notes(measured.about))
    table, study = measured.table, measured.study
    summary = {"format": FORMAT, "version": __version__, **measured.about}
    summary["comparisons"] = json.loads(table.to_json(orient="records"))
    text = study.to_toml(folder) if study and study.registered else None
    with staged(folder, summary, text, *_archive(measured), keep_study) as stage:
        frames = table, measured.stacked(lambda each: each.redundancy), measured.stacked(_spectra)
        for name, frame in zip(TABLES, frames, strict=True):
            write_csv(frame, stage / name)
        write_explanations(measured.explanations, stage)
        report(measured, stage)


def read(folder: Path) -> InformationResult:
    """Read from a folder what the report needs. The study is left out."""
    summary, header, arrays = run_folder.opened(folder)
    if "contents" not in header:
        raise InputError(f"{folder} stores no spectra. Run `fusion information` to measure them.")
    contents = {}
    for at, (place, spectra, fits) in enumerate(header["contents"]):
        table, redundancy = (
            from_archive(f"{at}/{part}", header, arrays) for part in ("table", "redundancy")
        )
        contents[tuple(place)] = Content(
            table,
            dict(zip(spectra, arrays[f"{at}/spectra"], strict=True)),
            dict(zip(fits, arrays[f"{at}/fits"], strict=True)),
            redundancy,
        )
    explanations = explanations_in(header, arrays)
    methods = dict(header.get("methods", ()))
    about = without_folders_in_notes(summary)
    return InformationResult(contents, about, header["definitions"], explanations, None, methods)


def _archive(measured: InformationResult) -> tuple[dict[str, Any], dict[str, Any]]:
    tables, curves, contents = dict[str, pd.DataFrame](), {}, []
    for at, (place, each) in enumerate(measured.contents.items()):
        tables |= {f"{at}/table": each.table, f"{at}/redundancy": each.redundancy}
        curves[f"{at}/spectra"] = np.array(list(each.spectra.values()))
        curves[f"{at}/fits"] = np.array(list(each.fits.values()))
        contents.append((place, list(each.spectra), list(each.fits)))
    header, arrays = to_archive(tables, measured.explanations)
    header["methods"] = list(measured.methods.items())
    return header | {"contents": contents, "definitions": measured.definitions}, arrays | curves


def _spectra(content: Content) -> pd.DataFrame:
    frame = pd.concat(
        pd.DataFrame({"views": views, "component": np.arange(len(shares)) + 1, "share": shares})
        for views, shares in content.spectra.items()
    )
    return frame[frame["share"] > 0]
