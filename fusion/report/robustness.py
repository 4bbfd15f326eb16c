"""Writes the report of a study of robustness without labels."""

from pathlib import Path

from fusion.report.methods.document import as_markdown
from fusion.report.page import environment
from fusion.results.robustness import RobustnessResult


def write_report(measured: RobustnessResult, folder: Path) -> None:
    page = environment().get_template("robustness.html").render(vars(measured))
    methods = as_markdown(measured.methods, measured.summary["title"])
    for name, text in (("report.html", page), ("methods.md", methods)):
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
