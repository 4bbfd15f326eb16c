"""Puts a plan into plain words, for the terminal, `repr` and `plan.txt`."""

from collections.abc import Mapping, Sequence
from math import inf, isinf
from textwrap import fill
from typing import Any

import pandas as pd

from fusion.analysis.planning.questions import ADDS, CHANCE, HELPS, NO_GAIN, REFERENCE
from fusion.analysis.planning.size_plan import PlanData
from fusion.analysis.planning.sizes import WIDTH
from fusion.report.numbers import counted, interval, metric_name, number, places_for

MOST_CLAIMS = 6
"""How many claims that a view adds are put into words. The table has them all."""
IF_SO = {
    CHANCE: "if the signal is as strong as it looks",
    ADDS: "if it adds as much as it seems to",
    REFERENCE: "if as much is added as it seems",
    HELPS: "if the views add as much as they seem to",
    NO_GAIN: "if fusing gains nothing",
}


def answers(plan: PlanData) -> list[tuple[str, str]]:
    """Return each question with the subjects that it needs, and what the learning curve shows."""
    if plan.questions.empty and plan.obstacle:
        return [("More of the same will not help", plan.obstacle)]
    subjects, tested = plan.pilot["subjects"], plan.pilot["test_subjects"]
    make_up = f", {tested:,} of them in the test set" if tested else ""
    found = [
        (
            "Pilot",
            f"{counted(subjects, 'subject')}{make_up}. Each size is that of a new cohort of the "
            f"same make-up, for {plan.power * 100:.4g}% power, with a 90% range.",
        )
    ]
    if plan.obstacle:
        found.append(("More of the same will not help", plan.obstacle))
    rows: list[Any] = questions_to_show(plan).to_dict("records")
    found += [(row["question"], _size(row) + _too_slight(row, rows)) for row in rows]
    if hidden := len(plan.questions) - len(rows):
        found.append(
            ("Other views", f"The table of questions has {counted(hidden, 'more claim')}.")
        )
    if WIDTH in plan.by_size:
        found.append(("Precision", _precision(plan)))
    return [*found, ("Learning curve", _curve(plan))]


def questions_to_show(plan: PlanData) -> pd.DataFrame:
    """Return the questions, with only those claims about views that need the fewest subjects."""
    claims = plan.questions[plan.questions["kind"] == ADDS]
    ordered = claims.sort_values(["settled", "subjects", "low"], kind="stable")
    return plan.questions.drop(ordered.index[MOST_CLAIMS:])


def curve_name(views: str) -> str:
    """Name a curve. The only one with several views has all of them."""
    count = views.count("+") + 1
    return {1: views, 2: "both views"}.get(count, f"all {count} views")


def curve_by_size(plan: PlanData) -> pd.DataFrame:
    """Return the learning curve as text, with a row for each size and a column for each curve."""
    columns = {}
    for at, (views, rows) in enumerate(plan.learning_curve.groupby("views", sort=False)):
        records: list[Any] = rows.to_dict("records")
        columns[curve_name(str(views))] = {
            row["training_subjects"]: number(row["value"]) if at else interval(row)
            for row in records
        }
    return pd.DataFrame(columns).sort_index().fillna("n/a").rename_axis("training subjects")


def as_text(plan: PlanData) -> str:
    parts = [f"{question}: {answer}" for question, answer in answers(plan)]
    parts += [f"Note: {note}" for note in plan.notes]
    return "\n\n".join(fill(part, 100) for part in parts) + "\n"


def _size(row: Mapping[str, Any]) -> str:
    size, low, high = (f"{row[key]:,.0f}" for key in ("subjects", "low", "high"))
    if row["settled"] and (row["kind"] == NO_GAIN or row["at_most"] or isinf(row["subjects"])):
        return "Already shown."
    if isinf(row["low"]):
        return "The pilot speaks against it, and gives no size: the number is unbounded."
    if isinf(row["subjects"]):
        return (
            f"The pilot shows no sign of it. If it is real, it would take at least {low} subjects, "
            "and the upper end is unbounded."
        )
    if row["settled"]:
        reach = f"{low} to {'unbounded' if isinf(row['high']) else high}"
        reach = "" if low == high else f" ({reach})"
        return f"Already shown. A new cohort of about {size}{reach} would show it again."
    text = f"About {size} subjects, {IF_SO[row['kind']]}."
    if not isinf(row["high"]):
        return f"{text} The range is {low} to {high}."
    doubt = "a useful gain may be real" if row["kind"] == NO_GAIN else "the effect may be nil"
    start = "The" if low == size else f"The range starts at {low}, and its"
    return f"{text} {start} upper end is unbounded: {doubt}."


def _too_slight(row: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> str:
    """Warn if a gain would take more subjects to show than a useful one takes to rule out."""
    ruled_out = min((each["subjects"] for each in rows if each["kind"] == NO_GAIN), default=inf)
    is_slight = row["kind"] == HELPS and ruled_out < row["subjects"] < inf
    return " A gain so hard to show may be too small to be useful." if is_slight else ""


def _precision(plan: PlanData) -> str:
    now, *larger = plan.by_size[["subjects", WIDTH]].itertuples(index=False)
    widths = ", ".join(f"{_width(width)} with {size:,}" for size, width in larger[1::2])
    metric = metric_name(plan.pilot["metric"])
    text = f"The interval of the {metric} is {_width(now[1])} wide."
    text += f" It would be about {widths} subjects."
    if plan.pilot["scheme"] == "leave-one-site-out":
        return f"{text} That takes more sites of the same size, not larger ones."
    return text


def _width(width: float) -> str:
    return number(width, places=places_for([width]))


def _curve(plan: PlanData) -> str:
    if not (rise := plan.rise):
        return "The pilot is too small to show a trend."
    sizes = f"from {rise['start']:,} to {rise['end']:,} training subjects"
    if rise["low"] == rise["high"] == 0:
        return f"Flat: no split's score changes {sizes}."
    change = (
        f"{sizes}, "
        f"{'all views together gain' if len(plan.pilot['views']) > 1 else 'the model gains'} "
        f"{interval(rise, signed=True)} in {metric_name(plan.pilot['metric'])}"
    )
    if not plan.pilot["higher_is_better"]:
        change += " (a gain is a fall)"
    return f"{'Still improving' if rise['low'] > 1e-12 else 'No clear trend'}: {change}."
