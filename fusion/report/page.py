"""`report.html`."""

from base64 import b64encode
from collections.abc import Iterable
from math import inf
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fusion.report import candidates, held_out, selectors, wording
from fusion.report.figures import draw
from fusion.report.scale import Scale
from fusion.results.record import Record
from fusion.storage import replacing


def write_report(record: Record, folder: Path) -> None:
    """Write `report.html` and `figures/` into `folder`."""
    figures = draw(record)
    singles, combinations = candidates.leaders(record)
    page = environment().get_template("report.html")
    files = {folder / "figures" / f"{name}.svg": svg for name, svg in figures.items()}
    files[folder / "report.html"] = page.render(
        summary=record.summary,
        figures={name: _data_uri(svg.encode(), "svg+xml") for name, svg in figures.items()},
        explanations=record.explanations,
        singles=singles,
        combinations=combinations,
        ranking=candidates.ranking(record),
        paths=candidates.paths(record.summary),
        confusion=held_out.confusion(record),
        view_confusions=held_out.view_confusions(record, singles),
        by_model=selectors.by_model(record),
        failures=candidates.failures(record.summary),
    )
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8", newline="\n")


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("fusion.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(wording=wording, Scale=Scale)
    templates.filters.update(largest_first=_largest_first, metric_name=wording.metric_name)
    templates.filters["data_uri"] = _data_uri
    return templates


def _largest_first(rows: Iterable[Any], column: str | int) -> list[Any]:
    """Rows without a value come last."""
    return sorted(rows, key=lambda row: inf if row[column] is None else -row[column])


def _data_uri(image: bytes, kind: str) -> str:
    """As an image, a figure keeps its styles and element ids apart from the page's."""
    return f"data:image/{kind};base64,{b64encode(image).decode()}"
