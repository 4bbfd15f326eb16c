"""Says, for `fusion check`, what varies in the acquisition and what a run will make of it."""

import pandas as pd

from fusion.errors import listed
from fusion.report.numbers import Summary
from fusion.report.sections.acquisition import REMEDY, UNIFORM, causes, why_inseparable
from fusion.report.terms import Terms

VERDICTS = {
    "adjusted": "The study can run, but its outcome is linked to the acquisition.",
    "inseparable": "The study can run, but its label cannot be told apart from the acquisition.",
}
MOST_CLASSES = 4
MOST_LINES = 15


def foretell(training: Summary, test: Summary | None, terms: Terms) -> str:
    """Say what a run will do about the acquisition. Both come from `describe_confounding`."""
    if training["status"] == "inseparable":
        text = why_inseparable(training, terms=terms)
        text += " A run will give no p-value and no honest score."
    elif training["causes"]:
        text = f"The outcome is linked to {causes(training, terms)}."
        text += " A run will score what the features add."
    elif training["descriptors"]:
        names = listed((terms.descriptor(each["name"]) for each in training["descriptors"]), 2)
        text = f"It varies ({names}), with no evidence of a link to the outcome."
    else:
        text = UNIFORM
    if test and test["status"] == "inseparable":
        text += f" {why_inseparable(test, True, terms)} A run will not score the test set."
    elif test and test["causes"]:
        text += f" In the test set, the outcome is linked to {causes(test, terms)}."
    is_lost = any(each and each["status"] == "inseparable" for each in (training, test))
    return f"{text} {REMEDY}" if is_lost else text


def tabulate(found: Summary) -> pd.DataFrame:
    """Return a line for each descriptor that varies, with the closest to the label first."""
    lines = {
        each["name"]: {
            **{f"in {name}": values for name, values in each["by_class"].items()},
            "p_value": float(each["p_value"]),
            "follows_label": each["follows_label"],
        }
        for each in found["descriptors"]
    }
    return pd.DataFrame.from_dict(lines, orient="index")


def in_words(acquisition: pd.DataFrame, site: str) -> pd.DataFrame:
    """Return the first lines of that table as text, without the classes if they are many."""
    if acquisition.empty:
        return acquisition
    shown = acquisition.head(MOST_LINES).rename(index=Terms(site=site).descriptor)
    by_class = shown.drop(columns=["p_value", "follows_label"])
    answers = [
        f"{'yes' if follows else 'no evidence'} (p = {p_value:.2g})"
        for p_value, follows in zip(shown["p_value"], shown["follows_label"], strict=True)
    ]
    by_class = by_class if by_class.shape[1] <= MOST_CLASSES else by_class.iloc[:, :0]
    return by_class.assign(**{"linked to the outcome": answers})
