"""Simulated cohorts for exporting, and a reader of equations that shares no code with `fusion`."""

import re

import numpy as np
import pandas as pd

import fusion

QUICK = {"repeats": 1, "folds": 3, "permutations": 0, "jobs": 1}
STAGES = ["early", "middle", "late"]


def cohort(seed=0, count=60):
    """Return two views with categories, gaps and odd scales, and what the outcomes follow."""
    rng = np.random.default_rng(seed)
    x, place = rng.normal(size=(count, 6)), np.arange(count) % 3
    clinic = pd.DataFrame(
        {
            "age": 60 + 10 * x[:, 0],
            "marker": np.exp(x[:, 1]) * 1e-4,
            "sex": rng.permutation(np.resize(["female", "male"], count)),
            "place": np.array(["arm", "leg", "trunk"])[place],
        }
    )
    scan = pd.DataFrame({"level": 1e5 + x[:, 2], "size": np.exp(x[:, 3]), "noise": x[:, 4]})
    clinic.loc[3::11, "marker"], clinic.loc[5::13, "place"], scan.loc[7::12] = np.nan, None, np.nan
    return {"clinic": clinic, "scan": scan}, x[:, 0] + x[:, 2] + 0.5 * place + 0.5 * x[:, 5]


def outcome(kind, hidden):
    """Return the arguments of `compare` that give this kind of outcome."""
    third = np.argsort(np.argsort(hidden)) * 3 // len(hidden)
    rng = np.random.default_rng(9)
    event, end = rng.exponential(500 * np.exp(-hidden)), rng.uniform(200, 1500, len(hidden))
    return {
        "binary": {"labels": np.where(hidden > 0.5, "ill", "well"), "positive": "ill"},
        "multiclass": {"labels": np.array(STAGES)[third]},
        "ordered": {"labels": np.array(STAGES)[third], "order": STAGES},
        "continuous": {"labels": 100 + 7 * hidden},
        "survival": {"durations": np.minimum(event, end), "events": event <= end},
    }[kind]


def names(count):
    return [f"Patient-{n:03d}" for n in range(count)]


def compare(kind, views=None, hidden=None, **settings):
    if views is None:
        views, hidden = cohort()
    settings = {"subjects": names(len(hidden)), **QUICK, **outcome(kind, hidden), **settings}
    return fusion.compare(views, **settings)


def flat(views):
    return pd.concat([frame.add_prefix(f"{name}_") for name, frame in views.items()], axis=1)


def by_hand(equation, row):
    """Follow the printed equation for one sample's raw features, and return all its variables."""
    levels = {n: eval(f"[{found}]") for n, found in re.findall(r"(?m)^# '(.+?)': (.+)$", equation)}

    def value(match):
        name, _, level = match[1].partition(" = ")
        if level:
            return str(float(row[name] == level)) if row[name] in levels[name] else "nan"
        return repr(float(row[name]))

    lines = [re.sub(r"\[(.+?)\]", value, each) for each in equation.split("\n") if each[0] != "#"]
    known = [each.replace("^", "**") for each in lines if "nan" not in each]
    found = {}
    for line in "\n".join(known).replace("\n  ", " ").split("\n"):
        name, formula = line.split(" = ")
        found[name] = eval(formula, {"exp": np.exp, "tanh": np.tanh}, found)
    return found
