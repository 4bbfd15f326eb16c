"""The covariate checks in plain words."""

from collections.abc import Mapping
from typing import Any

Test = Mapping[str, Any]


def answer(checks: Mapping[str, Any]) -> tuple[str, str]:
    """The question and its answer, from the test of all covariates together if there is one."""
    *singles, together = checks["tests"]
    question = f"Beyond {names(together)}"
    if together["p_value"] is not None or not singles:
        return question, verdict(together)
    each = " ".join(f"Beyond {names(test)} alone: {verdict(test)}." for test in singles)
    return question, f"{verdict(together)}. {each}"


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
