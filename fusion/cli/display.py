"""What the commands print."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from fusion.report import wording
from fusion.spelling import identifier_key

if TYPE_CHECKING:
    from pandas import DataFrame
    from xarray import DataArray

    from fusion import Export, Result, SizePlan, tasks
    from fusion.api.init import Proposal
    from fusion.pipeline.check.describe import Check

CANDIDATES_SHOWN = 8


def console() -> Console:
    """Return a console that prints the user's names as they are, and never as markup."""
    return Console(markup=False, highlight=False, emoji=False)


@contextmanager
def progress(first: str = "Reading the study") -> Iterator[tasks.Progress]:
    errors = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(first, total=None)

        def report(stage: str, done: int, total: int) -> None:
            if not done:
                bar.reset(task, total=total, description=stage)
            bar.update(task, completed=done)

        yield report


def _grid(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def show_check(check: Check) -> None:
    from fusion.report.check import VERDICTS, in_words

    out = console()
    out.print(f"{VERDICTS.get(check.confounding, 'No problems found.')}\n", style="bold")
    out.print(_grid(check.overview))
    varying = in_words(check.acquisition, check.site)
    for heading, frame in (("channel", check.channels), ("varies", varying)):
        if len(frame):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
            for name in (heading, *frame.columns):
                table.add_column(name, overflow="fold")
            for row in frame.itertuples():
                table.add_row(*map(str, row))
            out.print(table)
    _show_notes(check.notes)
    if check.contact_sheet:
        out.print(f"Contact sheet: {check.contact_sheet}", soft_wrap=True)


def _show_notes(notes: Iterable[str]) -> None:
    from fusion.report.wording import is_routine

    for note in notes:
        console().print(f"Note: {note}", style="" if is_routine(note) else "yellow")


def show_proposal(proposal: Proposal) -> None:
    out = console()
    rows = (
        (f"{topic} (a guess)" if topic in proposal.guesses else topic, text)
        for topic, text in proposal.inferred.items()
    )
    out.print(_grid(rows), end="\n")
    for doubt in proposal.unresolved:
        first, *choices = doubt.split("\n")
        out.print(f"To do: {first}", style="yellow")
        for choice in choices:  # A pattern is copied from here, so no line may break it.
            out.print(choice, soft_wrap=True)
    out.print(f"\nWrote {proposal.manifest} and {proposal.study}", soft_wrap=True)
    following = shlex.join(["fusion", "check", str(proposal.study)])
    out.print(f"Read them through, then: {following}", soft_wrap=True)


def show(result: Result | DataFrame, folder: Path) -> None:
    from pandas import DataFrame

    if isinstance(result, DataFrame):
        _show_information(result, folder)
        return
    _show_comparison(result, folder)
    if "information" in result.explanations:
        console().print(f"Information: {folder / 'information' / 'report.html'}", soft_wrap=True)


def _show_information(table: DataFrame, folder: Path) -> None:
    out, about = console(), table.attrs
    if about["title"]:
        out.print(about["title"], style="bold", end="\n\n")
    for name, sentences in about["answers"].items():
        out.print(name, style="bold")
        out.print(_grid(("-", sentence) for sentence in sentences))
    for note in about["notes"]:
        out.print(f"Note: {note}", style="yellow")
    out.print(f"\nReport: {folder / 'report.html'}", soft_wrap=True)


def _show_comparison(result: Result, folder: Path) -> None:
    from fusion.report.opening.story import story_of

    summary, story, out = result.summary, story_of(result), console()
    if summary["title"]:
        out.print(summary["title"], style="bold", end="\n\n")
    out.print(_grid(story.about))
    for each in story.answers:
        colour = "yellow" if each.tone == "warning" else ""
        out.print(f"\n{each.question} {each.verdict}.", style=f"bold {colour}")
        out.print(Padding(each.detail, (0, 0, 0, 2), expand=False))
    if story.further:
        out.print(Padding(_grid(story.further), (1, 0, 0, 0), expand=False))
    if notes := story.cautions + story.routine:
        out.print()
    _show_notes(notes)
    out.print("\nIn technical terms", style="bold")
    out.print(_grid(story.details))

    scores = result.scores.head(summary["candidates"])
    # The leaders, and then each view's best by itself.
    singles = scores[~scores["views"].str.contains("+", regex=False)].drop_duplicates("views")
    shown = sorted({*scores.index[:CANDIDATES_SHOWN], *singles.index[:CANDIDATES_SHOWN]})
    if "selector" in scores:
        top = scores["keep"].astype(str) + " by " + scores["selector"]
        scores = scores.assign(model=scores["base_model"], selection=top)
    columns = [name for name in ("model", "features") if scores[name].nunique() > 1]
    if scores["strategy"][scores["views"].str.contains("+", regex=False)].nunique() > 1:
        columns.insert(0, "strategy")
    if "selection" in scores:
        columns.append("selection")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("#", justify="right")
    for name in (story.terms.views, *columns):
        table.add_column(name, overflow="fold")
    table.add_column(wording.metric_name(summary["metric"]), no_wrap=True)
    for rank in shown:
        row = {str(name): value for name, value in scores.loc[rank].items()}
        if "+" not in row["views"]:  # A single view is not fused by anything.
            row["strategy"] = ""
        views = row["views"].replace("+", " + ")
        table.add_row(str(rank + 1), views, *(row[name] for name in columns), wording.interval(row))
    out.print("\nCandidates, for exploring (picking the top one inflates its score):", style="bold")
    out.print(table)
    out.print(wording.procedure(summary), style="dim")
    out.print(f"\nReport: {folder / 'report.html'}", soft_wrap=True)


def show_plan(plan: SizePlan, folder: Path | None) -> None:
    from fusion.report.planning.wording import answers, curve_by_size

    out = console()
    out.print(_grid(answers(plan)))
    if len(curve := curve_by_size(plan)):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for name in (curve.index.name, *curve.columns):
            table.add_column(str(name), overflow="fold")
        for row in curve.itertuples():
            table.add_row(*map(str, row))
        out.print(table)
    for note in plan.notes:
        out.print(f"Note: {note}", style="yellow")
    if folder:
        out.print(f"Plan: {folder}", soft_wrap=True)
    elif len(curve):
        out.print("Add --out DIR for the figure and the tables.", style="dim")


def show_export(exported: Export, file: Path) -> None:
    from fusion.report.export import answers

    out = console()
    out.print(exported.equation, soft_wrap=True, end="\n\n")
    out.print(_grid(answers(exported.saved())))
    for note in exported.notes:
        out.print(f"Note: {note}", style="yellow")
    out.print(f"\nPredictor, with this equation and no training row: {file}", soft_wrap=True)


def show_features(table: DataArray, file: Path, units: Path | None) -> None:
    out = console()
    for note in table.attrs["notes"]:
        out.print(f"Note: {note}", style="yellow")
    for each in table.attrs["excluded"]:
        out.print(
            f"Note: {each['sample']} has no {each['view']}: {each['reason']}.", style="yellow"
        )
    features = len(set(table["name"].values))
    out.print(f"{len(table):,} rows of {features:,} features: {file}", soft_wrap=True)
    if units:
        out.print(f"Their units: {units}", soft_wrap=True)


def show_predictions(table: DataFrame, file: Path) -> None:
    out, about = console(), table.attrs
    for note in about["notes"]:
        out.print(f"Note: {note}", style="yellow")
    subjects = table["subject"].map(identifier_key).nunique()
    counts = f"{len(table):,} samples of {subjects:,} subjects"
    out.print(
        f"{counts}, by {about['use']} on {' + '.join(about['views'])}: {file}", soft_wrap=True
    )
    if "evidence" in about:
        out.print(f"Evidence maps: {about['evidence']}", soft_wrap=True)
