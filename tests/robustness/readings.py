"""Simulated readings of features, and the studies of them."""

import numpy as np
import pandas as pd

import fusion
from fusion.study import Study

QUICK = {"repeats": 1, "folds": 3, "permutations": 19, "skipped_analyses": ["misclassified"]}
BOUNDED = ["icc", "low", "high"]
STABLE = ["f0", "f1", "f2"]


def readings(subjects=30, repeated=20, seed=0):
    """Two readers' features. The first three agree, and the last three do not."""
    generator = np.random.default_rng(seed)
    label = np.arange(subjects) % 2
    first = generator.normal(size=(subjects, 6)) + label[:, None]
    second = first + generator.normal(size=first.shape) * [0.05, 0.05, 0.05, 3, 3, 3]
    about = pd.DataFrame({"subject": [f"P{n:02}" for n in range(subjects)], "label": label})
    first, second = (pd.DataFrame(each).add_prefix("f") for each in (first, second[:repeated]))
    return about, first, second


def study_of(frame, folder, views=None, robustness=None, cohort=None, **more):
    frame.to_csv(folder / "manifest.csv", index=False)
    roles = {role: role for role in ("subject", "label") if role in frame}
    cohort = {"manifest": folder / "manifest.csv", **roles, **(cohort or {})}
    values = {"cohort": cohort, "views": views or {}, "robustness": robustness, "compare": QUICK}
    return Study.checked(values | more)


def laid_out(layout, folder, about, first, second, **settings):
    """The same readings in each of the ways in which people keep them."""
    if layout == "rows":
        parts = about.join(first).assign(reader="A"), about.join(second, how="inner")
        frame = pd.concat([parts[1].assign(reader="B", label=None), parts[0]])
        return study_of(frame, folder, {"v": "*"}, {"second_reader": "reader", **settings})
    if layout == "file":
        about[["subject"]].join(second, how="inner")[::-1].to_csv(folder / "b.csv", index=False)
        frame, views, repeat = about.join(first), {"v": "f*"}, "b.csv"
    elif layout == "suffix":
        frame, views, repeat = about.join([first, second.add_suffix(" (B)")]), {"v": "*"}, "* (b)"
    else:
        frame = about.join([first.add_prefix("a_"), second.iloc[:, ::-1].add_prefix("b_")])
        views, repeat = {"v": "a_*"}, "b_*"
    return study_of(frame, folder, views, {"second_reader": {"v": repeat}, **settings})


def run(study, out=None):
    result = fusion.run(study, out, jobs=1)
    assert not [note for note in result.summary["notes"] if "failed" in note]
    return result
