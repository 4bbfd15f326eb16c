"""How often "the score adds value" is claimed on simulated cohorts, beside the plain test.

python -m benchmarks.covariates [COHORTS] [CASE ...]
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fusion
from benchmarks.cohorts import UNDRAWN

FOREST = {"models": [{"use": "fast_rf", "trees": 30}], "selectors": ["anova"], "keep": [8]}
CASES = {
    "nothing": {"drive": 0},
    "nothing-wide": {"drive": 0, "width": 300},
    "age": {},
    "age-24": {"subjects": 24},
    "age-bend": {"bend": True, "subjects": 115},
    "age-loso": {"subjects": 30, "scheme": "leave-one-subject-out"},
    "age-classes": {"labels": "classes"},
    "age-stages": {"labels": "stages"},
    "age-continuous": {"labels": "continuous"},
    "age-paired": {"samples": 3, "subjects": 30},
    "age-forest": FOREST,
    "effect": {"effect": 0.5},
}
SKIN_CASES = {
    "skin-stages": {"models": ["ordinal", "ridge"]},
    "skin-score": {**FOREST, "staged": False},
}


def trial(
    seed, subjects=60, drive=1, effect=0, bend=False, labels="two", samples=1, width=20, **settings
):
    """Age drives the features and the label. With `effect`, the label moves five features too."""
    rng = np.random.default_rng(seed)
    subject = np.arange(subjects).repeat(samples)
    age = rng.normal(size=subjects)[subject]
    cause = drive * (np.abs(age) * 1.7 - 1.3 if bend else age)
    own = rng.normal(size=subjects)[subject] * (samples > 1) * 2
    latent = 1.5 * cause + own + rng.logistic(size=len(subject))
    label = {"two": latent > 0, "continuous": latent}.get(labels)
    label = np.digitize(latent, [-1, 1]) if label is None else label
    values = rng.normal(size=(subjects, width))[subject] + cause[:, None] * rng.normal(size=width)
    values += rng.normal(size=values.shape) * 0.5
    values[:, :5] += effect * 2 * label[:, None]
    return calls({"a": values}, label, subject, age, labels == "stages", settings)


def calls(views, label, subject, age, ordered, settings):
    """Whether the plain test, and ours, find that the score adds to age."""
    settings = {"repeats": 2, "permutations": 0, "jobs": 1, **UNDRAWN, **settings}
    order = np.unique(label) if ordered else None
    result = fusion.compare(views, label, subject, order=order, covariates={"age": age}, **settings)
    (test,) = result.summary["covariates"]["tests"]
    plain = test["plain"] is not None and test["plain"]["score"]["p_value"] <= 0.05
    return plain, test["verdict"] == "adds value"


def skin_pool(folder, subjects):
    """The layers' features, and the ages, of simulated scans that age alone has changed."""
    study = fusion.create(fusion.Demo, "rsom", subjects=subjects, age_only=True).write(folder, 0)
    table = fusion.feature_table(study, jobs=1)
    layer = table["layer"].values
    views = {name: table.values[:, layer == name] for name in np.unique(layer)}
    return views, table["covariate:age"].values.astype(float)


def skin_trial(seed, views, age, subjects=48, staged=True, **settings):
    """Draw a cohort from the pool, and its stages from age alone, with the demo's odds."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(age))[:subjects]
    odds = -np.square((age[rows, None] - 46 - 6 * np.arange(4)) / 9) / 2
    label = np.zeros(subjects, int)
    while np.bincount(label, minlength=4).min() < 5:
        label = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    views, label = {name: x[rows] for name, x in views.items()}, label if staged else label > 0
    return calls(views, label, np.arange(subjects), age[rows], staged, settings)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    for name in sys.argv[2:] or [*CASES, *SKIN_CASES]:
        if name in SKIN_CASES:
            with TemporaryDirectory() as folder:
                views, age = skin_pool(Path(folder), 160)
            one = partial(skin_trial, views=views, age=age, **SKIN_CASES[name])
        else:
            one = partial(trial, **CASES[name])
        plain, ours = np.mean([one(seed) for seed in range(count)], axis=0)
        print(f"{name}: plain test {plain:.1%}, adds value {ours:.1%}", flush=True)
