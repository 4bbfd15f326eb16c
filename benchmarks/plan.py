"""Does the size that `fusion plan` gives for 80% power yield that power? All cohorts are simulated.

python -m benchmarks.plan [PILOTS] [REPEATS] [CASE]...     200 pilots a case, and 10 repeats

Each pilot is asked for a size. A new cohort of that size is then drawn and run, and counts if the
run's own p-value, test or verdict settles the question. The columns are:

pilot     the share of pilots that settled it themselves
sized     the share that gave a size. The others said that they show no sign of it
all       the power at each pilot's own size, averaged over the pilots that gave one
open      the same over those that left the question open, as a user's would have
median    the median size, with the pilots that gave none counted as infinite, and its power
true      the size at which the power is 80%, from a probit fit to all of these cohorts
covered   how often the 90% range holds that size: in all pilots, and in the open ones
width     the width of the estimate's interval at the median size: forecast, and found
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.stats import chi2, ncx2, norm

import fusion
from fusion.analysis.planning.power import PilotTest, growth_for
from fusion.analysis.planning.sizes import interval_width
from fusion.tasks import Runner

LARGEST = 500
"""A larger cohort is cut to this size, which understates its power."""


def factors(size, rng, shifts, classes=2, patches=1):
    """Views of 30 features from 4 factors each, plus noise. A class shifts one factor of a view."""
    labels, subjects = np.arange(size) % classes, np.arange(size * patches) // patches
    loadings, views = np.random.default_rng(0).normal(size=(len(shifts), 4, 30)), {}
    for view, shift in enumerate(shifts):
        own = rng.normal(size=(size, 4))
        own[:, 0] += shift * labels
        views[f"v{view}"] = (own @ loadings[view])[subjects] + rng.normal(size=(len(subjects), 30))
    return {"views": views, "labels": labels[subjects], "subjects": subjects}


def quantity(size, rng):
    """A quantity that follows 2 of 100 features, at three sites that shift labels and features."""
    sites, values = np.arange(size) % 3, rng.normal(size=(size, 100))
    labels = 0.3 * values[:, :2].sum(axis=1) + rng.normal(size=size) + sites
    views = {"v0": values + sites[:, None]}
    return {"views": views, "labels": labels, "subjects": np.arange(size), "sites": sites}


def copied(size, rng):
    """Ten independent features that each differ between the classes, and a noisy copy of them."""
    labels = np.arange(size) % 2
    values = rng.normal(size=(size, 10)) + 0.5 * labels[:, None]
    views = {"v0": values, "v1": values + rng.normal(size=values.shape)}
    return {"views": views, "labels": labels, "subjects": np.arange(size)}


def beats_chance(summary):
    return summary["p_value"] <= 0.05


def second_adds(summary):
    return summary["added_value"]["views"][1]["adds"]["corrected"] <= 0.05


def helps(summary):
    return summary["fusion_verdict"] == "helps"


def rules_out(summary):
    return summary["fusion_verdict"] == "no useful gain"


class Case(NamedTuple):
    question: str
    pilot: int
    cohort: Callable
    is_settled: Callable
    unneeded: dict
    """Settings that leave out what this question does not rest on."""


ONLY_P = {"nested": False, "repeats": 1, "permutations": 199}
ONLY_TESTS = {"nested": False, "repeats": 1, "permutations": 0}
NO_P = {"permutations": 0}
CHANCE, NO_GAIN = "Better than chance", "No useful gain from fusion"
CASES = {
    "chance": Case(CHANCE, 40, partial(factors, shifts=(1.0, 0)), beats_chance, ONLY_P),
    "chance, sites": Case(CHANCE, 60, quantity, beats_chance, ONLY_P),
    "adds, patches": Case(
        "v1 adds to v0", 40, partial(factors, shifts=(1.2, 1), patches=3), second_adds, ONLY_TESTS
    ),
    "adds, 3 classes": Case(
        "v1 adds to v0", 60, partial(factors, shifts=(0.8, 0.6), classes=3), second_adds, ONLY_TESTS
    ),
    "helps": Case("Fusion helps", 50, partial(factors, shifts=(1.2, 1.2, 0)), helps, NO_P),
    "no gain, noise": Case(NO_GAIN, 60, partial(factors, shifts=(2.0, 0)), rules_out, NO_P),
    "no gain, copy": Case(NO_GAIN, 60, copied, rules_out, NO_P),
}


def run(name, repeats, size, seed, **more):
    case = CASES[name]
    cohort = case.cohort(int(min(size, LARGEST)), np.random.default_rng(seed))
    settings = {"repeats": repeats, "seed": seed[-1], "jobs": 1} | case.unneeded | more
    return fusion.compare(**cohort, **settings)


def trial(name, repeats, seed):
    """One pilot's answer, and whether a new cohort of that size settles the question."""
    case = CASES[name]
    pilot = run(name, repeats, case.pilot, [0, seed], permutations=199)
    settled = case.is_settled(pilot.summary)
    questions = fusion.plan(pilot, jobs=1).questions.set_index("question")
    size = low = high = np.inf  # A pilot that reached the opposite verdict is not asked this.
    if case.question in questions.index:
        size, low, high = questions.loc[case.question, ["subjects", "low", "high"]]
    again = np.isfinite(size) and case.is_settled(run(name, repeats, size, [1, seed]).summary)
    return settled, size, low, high, again, *estimate_of(pilot.summary)


def at_size(name, repeats, size, seed):
    summary = run(name, repeats, size, [2, seed]).summary
    return CASES[name].is_settled(summary), *estimate_of(summary)


def estimate_of(summary):
    return [(summary["estimate"] or {}).get(key, np.nan) for key in ("value", "low", "high")]


def true_size(sizes, settled):
    """The size with 80% power, where the probit of the power is linear in the size's root."""
    roots = np.sqrt(np.minimum(sizes, LARGEST) / 100)
    fit = minimize(
        lambda line: -norm.logcdf((2 * settled - 1) * (line[0] + line[1] * roots)).sum(), [0, 1]
    )
    return 100 * ((norm.ppf(0.8) - fit.x[0]) / fit.x[1]) ** 2


def measure(name, pilots, repeats):
    first = CASES[name].pilot
    trials = np.array(Runner().map(partial(trial, name, repeats), range(pilots)), float)
    settled, size, low, high, again = trials.T[:5]
    median = min(np.quantile(size, 0.5, method="higher"), LARGEST)
    checks = np.array(Runner().map(partial(at_size, name, repeats, median), range(pilots)), float)
    sized, is_open = np.isfinite(size), settled == 0
    true = true_size(
        np.concatenate([np.full(pilots, first), size[sized], np.full(pilots, median)]),
        np.concatenate([settled, again[sized], checks[:, 0]]),
    )
    covered = (low <= true) & (true <= high)
    text = (
        f"{name:16} {first:3} {settled.mean():5.0%} {sized.mean():5.0%} {again[sized].mean():4.0%} "
        f"{again[sized & is_open].mean():4.0%} of {(sized & is_open).sum():3} {median:5.0f} "
        f"{checks[:, 0].mean():4.0%} {true:5.0f} "
        f"{covered.mean():5.0%} {covered[is_open].mean():4.0%}"
    )
    if np.isfinite(checks[:, 1]).all():
        figures = (dict(zip(("value", "low", "high"), each, strict=True)) for each in trials[:, 5:])
        forecast = np.mean([interval_width(each, (0, 1), median / first) for each in figures])
        text += f" {forecast:6.3f} {np.mean(checks[:, 3] - checks[:, 2]):5.3f}"
    return text


def selection_effect(pilot_power, freedom=8):
    """The mean power over all and over open pilots, for a test that is just as `plan` assumes."""
    needed = chi2.isf(0.05, freedom)
    effect = brentq(lambda each: ncx2.sf(needed, freedom, each) - pilot_power, 0, 100)
    p_values = chi2.sf(ncx2.ppf((np.arange(200) + 0.5) / 200, freedom, effect), freedom)
    p_values = p_values[p_values < 0.49]
    tests = (PilotTest(each, freedom, 0.05) for each in p_values)
    growths = [growth_for(partial(test.power, outlook="likely"), 0.8) for test in tests]
    powers = ncx2.sf(needed, freedom, effect * np.array(growths))
    return f"{pilot_power:4.0%} {powers.mean():4.0%} {powers[p_values > 0.05].mean():4.0%}"


if __name__ == "__main__":
    numbers = [int(each) for each in sys.argv[1:3]]
    pilots, repeats = numbers + [200, 10][len(numbers) :]
    print("case               n pilot sized  all open        median      true  covered    width")
    for name in sys.argv[3:] or CASES:
        print(measure(name, pilots, repeats), flush=True)
    print("\nIn theory, by the pilot's own power:\npilot all open")
    print(*map(selection_effect, (0.1, 0.2, 0.3, 0.4, 0.6)), sep="\n")
