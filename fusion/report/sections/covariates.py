"""The covariate checks in plain words."""

from collections.abc import Mapping
from typing import Any

Test = Mapping[str, Any]


def answer(checks: Mapping[str, Any]) -> tuple[str, str]:
    """The question and its answer, from the test of the most covariates that could be made."""
    main = max(checks["tests"], key=lambda test: len(test["covariates"]) * bool(test["plain"]))
    others = [each for each in checks["tests"] if set(each["covariates"]) - {*main["covariates"]}]
    sentences = [verdict(main), *(f"For {names(each)}: {verdict(each)}" for each in others)]
    return f"Beyond {names(main)}", ". ".join(sentences)


def names(test: Test) -> str:
    *others, last = test["covariates"]
    return f"{', '.join(others)} and {last}" if others else str(last)


def verdict(test: Test) -> str:
    if test["verdict"] not in ("adds value", "not shown"):
        return f"Cannot be tested in {test['subjects']} subjects: {test['verdict']}"
    start = "The score adds value" if test["verdict"] == "adds value" else "No added value shown"
    return f"{start}: {p(test['p_value'])} in {test['subjects']} subjects"


def p(value: float | None) -> str:
    return "n/a" if value is None else "p < 0.001" if value < 0.001 else f"p = {value:.2g}"
