"""The data of a finished comparison."""

from base64 import b64encode
from dataclasses import dataclass, field
from html import escape

import pandas as pd
from xarray import DataArray

from fusion.errors import InputError
from fusion.interfaces import ReportSection
from fusion.interfaces.attachment import Attachment
from fusion.interfaces.summary import Summary
from fusion.prediction.file import UNNAMED, SavedPredictor
from fusion.results.provenance import Provenance
from fusion.study import Study


@dataclass(frozen=True, eq=False)
class Explanation:
    """An exhibit with its figure drawn. A notebook shows all of it."""

    title: str
    caption: str
    table: pd.DataFrame | None
    png: bytes | None = field(repr=False)
    svg: bytes | None = field(default=None, repr=False)
    """Runs of release 0.1.0 stored none."""
    reading: str = ""
    """One sentence on how to read the figure. Runs up to release 0.2.0 stored none."""

    @property
    def pictures(self) -> dict[str, bytes]:
        """The figure's files, by suffix."""
        return {kind: each for kind, each in (("png", self.png), ("svg", self.svg)) if each}

    def _repr_html_(self) -> str:
        text = f"{self.reading} {self.caption}".strip()
        parts = [f"<h4>{escape(self.title)}</h4><p>{escape(text)}</p>"]
        if self.png:
            source = f"data:image/png;base64,{b64encode(self.png).decode()}"
            parts.append(f'<img src="{source}" alt="{escape(self.title)}" width="760">')
        if self.table is not None:
            parts.append(self.table.to_html(index=False, max_rows=10, max_cols=12))
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _repr_png_(self) -> bytes | None:
        return self.png


@dataclass(frozen=True, eq=False, repr=False)
class RunData:
    summary: Summary
    """The content of `summary.json`."""
    scores: pd.DataFrame
    """Every candidate, best first. It is for exploring: its top score is too high to quote."""
    predictions: pd.DataFrame
    """The held-out predictions behind `estimate`, `blend` and `best`."""
    held_out: DataArray
    """Every candidate's held-out predictions, over (candidate, prediction, output)."""
    features: DataArray
    """The feature table, over (row, feature)."""
    study: Study | None
    """The study with its defaults filled in. None if a feature table was given."""
    explanations: dict[str, Explanation] = field(default_factory=dict)
    """The exhibits by name. Most come only if the comparison was asked to `explain`."""
    kept: SavedPredictor | str = UNNAMED
    """The saved predictor, or why there is none."""
    provenance: Provenance = field(kw_only=True)
    """The entries, software and inputs that the run was made with."""

    sections: list[ReportSection] | None = None
    """What analyses add to the report. None for a run from before sections were stored."""
    files: dict[str, Attachment] = field(default_factory=dict)
    """The files that analyses add, by their paths in the run folder."""

    def saved(self) -> SavedPredictor:
        if isinstance(self.kept, str):
            raise InputError(self.kept)
        return self.kept
