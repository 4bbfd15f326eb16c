"""Puts the covariate checks into words: a headline, a report section and the methods."""

from collections.abc import Iterable, Iterator, Mapping
from math import isnan
from typing import Any

import pandas as pd

from fusion import ReportSection, wording

Test = Mapping[str, Any]


def answer(checks: Mapping[str, Any]) -> tuple[str, str]:
    """Return the headline's question and answer, led by the test of the most covariates."""
    main = max(checks["tests"], key=lambda test: len(test["covariates"]) * bool(test["plain"]))
    others = [each for each in checks["tests"] if set(each["covariates"]) - {*main["covariates"]}]
    sentences = [_verdict(main)]
    sentences += [f"For {_join(each['covariates'])}: {_verdict(each)}" for each in others]
    return f"Does it add to {_join(main['covariates'])}?", ". ".join(sentences)


def describe_methods(checks: Mapping[str, Any]) -> Iterator[str]:
    """Yield the sentences that say which checks were made."""
    named = [(name, each["plain"]) for each in checks["tests"] for name in each["covariates"]]
    if tested := [name for name, was_tested in named if was_tested]:
        yield f"Likelihood-ratio tests asked whether the held-out score adds to {_join(tested)}."
    if untested := [name for name, _ in named if name not in tested]:
        yield f"No such test was possible for the covariates {_join(untested)}."
    if groups := [e["covariate"] for e in checks["subgroups"] if any(e["metrics"].values())]:
        yield f"Subgroups by {_join(groups)} were scored separately."


def make_section(summary: Mapping[str, Any]) -> ReportSection:
    """Lay out the tests and the subgroups of a summary that has them."""
    tests, subgroups = summary["covariates"]["tests"], summary["covariates"]["subgroups"]
    method = (
        "Likelihood-ratio tests of nested models: the covariate, plus the score, plus their "
        "interaction. The effect of a number may be curved"
    )
    if summary["sites"]:
        method += ", sites are allowed for"
    method += ", and a score that is worse than chance adds nothing."
    if summary["scheme"] != "external":
        method += " The tests allow for cross-validated scores not being independent."
    return (
        ReportSection("covariates", "Covariates", "Honest score")
        .text(
            "A score can succeed by recognising age or the like. Each row asks whether the "
            "held-out score says anything about the label that the covariate has not already said."
        )
        .table(pd.DataFrame(map(_test_row, tests)))
        .note(f"{method} Subjects whose covariate is not known are left out of its test.")
        .heading("Performance by subgroup", "subgroups", exploring=True)
        .table(_subgroup_table(subgroups), numbers=len(subgroups[0]["metrics"]))
        .note(
            "The honest score's predictions, split by subgroup; nothing is fitted again. A "
            "subgroup of under three subjects has no figure, and one with a single label has none "
            "that compares labels. Where intervals overlap widely, a difference may be chance."
        )
    )


def _test_row(test: Test) -> dict[str, str]:
    alone = test["plain"]["covariates"]["p_value"] if test["plain"] else None
    return {
        "Covariate": _join(test["covariates"]),
        "Does it follow the label?": _yes_or_not_shown(alone),
        "Does the score add to it?": _verdict(test),
        "Does the score's effect depend on it?": _yes_or_not_shown(test["p_interaction"]),
    }


def _subgroup_table(subgroups: list[Mapping[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "Covariate": row["covariate"],
            "Subgroup": row["group"],
            "Subjects": wording.counts(row["classes"]) if row["classes"] else row["subjects"],
            **{
                wording.metric_name(name): wording.interval(score) if score else "n/a"
                for name, score in row["metrics"].items()
            },
        }
        for row in subgroups
    )
    table.loc[table["Covariate"].duplicated(), "Covariate"] = ""
    return table


def _join(names: Iterable[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


def _verdict(test: Test) -> str:
    if test["verdict"] not in ("adds value", "not shown"):
        return f"Cannot be tested in {test['subjects']} subjects: {test['verdict']}"
    start = "The score adds value" if test["verdict"] == "adds value" else "No added value shown"
    return f"{start}: {_format_p(test['p_value'])} in {test['subjects']} subjects"


def _yes_or_not_shown(p: float | None) -> str:
    if p is None or isnan(p):
        return "n/a"
    return f"{'Yes' if p <= 0.05 else 'No evidence'}: {_format_p(p)}"


def _format_p(p: float | None) -> str:
    if p is None or isnan(p):
        return "n/a"
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
