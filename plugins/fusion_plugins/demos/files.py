"""Writes the manifest and the study file of a demo."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_study(folder: Path, rows: Sequence[Mapping[str, object]], study: str) -> Path:
    """Write manifest.csv and study.toml, and return the path of study.toml."""
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        manifest = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        manifest.writeheader()
        manifest.writerows(rows)
    (path := folder / "study.toml").write_text(study, encoding="utf-8")
    return path
