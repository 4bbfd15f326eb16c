"""How often is imaging said to add to a clinical reference, where it does and where it does not?

python -m benchmarks.reference [COHORTS] [WORD]... [--plain]

COHORTS are simulated for each outcome, case and size, 20 by default. Words keep only the lines
whose outcome and case contain one of them. `--plain` takes the test of a run without a reference.
"""

import sys
from dataclasses import replace
from functools import partial
from itertools import product
from zlib import crc32

import numpy as np
import pandas as pd

from benchmarks.adds import dataset_of, factors, noisy
from fusion.evaluation.added_value import LEVEL, added_to_reference, added_value
from fusion.evaluation.outcomes.survival import Survival
from fusion.tasks import Runner

SIZES = 50, 120, 400


def standard(values):
    return (values - values.mean()) / values.std()


def case(rng, subjects, effect, shows=None, columns=3, adds=0.0):
    """The clinical view, imaging, and the risk. Age is the first clinical column.

    The risk is the `effect` of age. One latent factor of imaging `shows` a function of age.
    """
    clinical, hidden = rng.normal(size=(subjects, columns)), rng.normal(size=subjects)
    age = clinical[:, 0]
    shown = hidden * bool(adds) + (standard(shows(age)) if shows else 0)
    risk = standard(effect(age)) + adds * hidden
    return {"clinical": clinical, "imaging": factors(rng, 3 * shown), "risk": risk}


def v_shape(age):
    return np.abs(age - 0.3)


def threshold(age):
    return 1.0 * (age > 0.6)


def band(age):
    return 1.0 * (np.abs(age - 0.3) < 0.5)


def with_sex(rng, subjects):
    """Age raises the risk of women and lowers that of men, and imaging shows the risk."""
    clinical = rng.normal(size=(subjects, 4))
    clinical[:, 1] = rng.integers(2, size=subjects)
    risk = standard(clinical[:, 0] * (2 * clinical[:, 1] - 1))
    return {"clinical": clinical, "imaging": factors(rng, 3 * risk), "risk": risk}


def category(rng, subjects):
    """One of six tumour types sets the risk, in no order, and shows in the images."""
    kind = rng.integers(6, size=subjects)
    risk = standard(rng.normal(size=6)[kind])
    clinical = pd.DataFrame(rng.normal(size=(subjects, 3)), columns=["age", "size", "weight"])
    clinical["type"] = np.array(list("abcdef"))[kind]
    return {"clinical": clinical, "imaging": factors(rng, 3 * risk), "risk": risk}


def site(rng, subjects):
    """The site moves the risk and the images, beside a V-shaped effect of age."""
    found, sites = case(rng, subjects, v_shape, v_shape), rng.integers(4, size=subjects)
    found["imaging"] += 2 * rng.normal(size=(4, 30))[sites]
    return found | {"risk": standard(found["risk"] + standard(sites)), "sites": sites}


def gaps(rng, subjects, effect=np.positive, adds=0.0):
    """A fifth of the clinical values are missing, and a tenth of the images."""
    found = case(rng, subjects, effect, None if adds else effect, adds=adds)
    found["clinical"][rng.random((subjects, 3)) < 0.2] = np.nan
    found["imaging"][rng.random(subjects) < 0.1] = np.nan
    return found


def telling_gap(rng, subjects):
    """A test is not done in those who are worst off, and imaging shows who they are."""
    clinical, is_ill = rng.normal(size=(subjects, 4)), rng.random(subjects) < 0.3
    clinical[is_ill, 1] = np.nan
    risk = standard(is_ill * 1.0)
    return {"clinical": clinical, "imaging": factors(rng, 3 * risk), "risk": risk}


def patches(rng, subjects):
    """Each subject has 1 to 6 patches, which show a V-shaped effect of age."""
    owner = np.repeat(np.arange(subjects), rng.integers(1, 7, subjects))
    return case(rng, subjects, v_shape, v_shape) | {"owner": owner}


def wide(rng, subjects, adds=0.0):
    """The reference is 300 radiomic features, and the other view shows the same latent factor."""
    risk, hidden = rng.normal(size=(2, subjects))
    clinical = factors(rng, 8 * risk, 300)
    imaging = factors(rng, 3 * hidden) if adds else noisy(rng, clinical[:, :30], 4)
    return {"clinical": clinical, "imaging": imaging, "risk": risk + adds * hidden}


def score(rng, subjects):
    """Eight clinical columns add up to the risk, and imaging shows their sum."""
    clinical = rng.normal(size=(subjects, 8))
    risk = standard(clinical.sum(axis=1))
    return {"clinical": clinical, "imaging": factors(rng, 3 * risk), "risk": risk}


def distilled(rng, subjects):
    """Three bent effects make a strong risk, and imaging shows it with hardly any noise."""
    clinical = rng.normal(size=(subjects, 3))
    age, size, weight = clinical.T
    risk = standard(v_shape(age) + threshold(size) + np.square(weight) / 2)
    imaging = noisy(rng, np.tile(risk[:, None], 3), 0.2)
    return {"clinical": clinical, "imaging": imaging, "risk": 2 * risk}


CASES = {
    "Noise": partial(case, effect=np.positive),
    "A noisy copy of age": partial(case, effect=np.positive, shows=np.positive),
    "A V-shaped effect of age": partial(case, effect=v_shape, shows=v_shape),
    "A U-shaped effect of age": partial(case, effect=np.square, shows=np.square),
    "A threshold of age": partial(case, effect=threshold, shows=threshold),
    "A band of age": partial(case, effect=band, shows=band),
    "Age times sex": with_sex,
    "Age among ten irrelevant": partial(case, effect=np.positive, shows=np.positive, columns=11),
    "A sum of eight columns": score,
    "A category's effect": category,
    "Sites and a V shape": site,
    "Patches and a V shape": patches,
    "Gaps in age, and a copy": gaps,
    "Gaps in age, and a V shape": partial(gaps, effect=v_shape),
    "A gap that tells the risk": telling_gap,
    "A wide reference": wide,
}
LIMITS = {"Three bent effects, shown sharply": distilled}
GAINS = {
    "Imaging adds": partial(case, effect=np.positive, adds=0.7),
    "Imaging adds, beside a V shape": partial(case, effect=v_shape, shows=v_shape, adds=0.7),
    "Imaging adds, with gaps": partial(gaps, adds=0.7),
    "Imaging adds to a wide one": partial(wide, adds=0.7),
}
EVERY_CASE = CASES | LIMITS | GAINS


def classes(rng, found, count=2):
    latent = noisy(rng, found["risk"])
    return {"labels": np.digitize(latent, np.quantile(latent, np.arange(1, count) / count))}


def stages(rng, found):
    return classes(rng, found, 4) | {"order": list("0123")}


def quantity(rng, found):
    return {"labels": np.exp(noisy(rng, found["risk"]) / 2)}


def survival(rng, found, hazard=1.0, on_risk=0.0, on_imaging=0.0):
    """About half are censored. The arguments are log hazard ratios for one standard deviation."""
    risk, seen = found["risk"], standard(np.nan_to_num(found["imaging"][:, 0]))
    event, end = rng.exponential(np.exp([-hazard * risk, -on_risk * risk - on_imaging * seen]))
    return {"labels": 1 * (event <= end), "durations": np.minimum(event, end)}


OUTCOMES = {
    "two classes": classes,
    "three classes": partial(classes, count=3),
    "four stages": stages,
    "a quantity": quantity,
    "survival": survival,
    "survival, strong reference": partial(survival, hazard=2),
    "survival, censored by risk": partial(survival, hazard=1.5, on_risk=-1),
    "survival, censored by imaging": partial(survival, hazard=1.5, on_imaging=1),
}


def simulated(outcome, name, subjects, seed):
    """Return one cohort's dataset, whose first view is the reference."""
    rng = np.random.default_rng([seed, subjects, crc32(f"{outcome}{name}".encode())])
    found = EVERY_CASE[name](rng, subjects)
    about, owner = OUTCOMES[outcome](rng, found), found.get("owner", np.arange(subjects))
    imaging = noisy(rng, found["imaging"][owner], 2 if "owner" in found else 0)
    views = {"clinical": found["clinical"].take(owner, axis=0), "imaging": imaging}
    labels = about["labels"][owner]
    data = dataset_of(views, labels, owner, found.get("sites"), about.get("order"))
    if "durations" not in about:
        return data
    truth = np.column_stack([about["durations"][owner], labels])
    return replace(data, outcome=Survival(), targets=truth[data.table_row])


def p_value(outcome, name, subjects, seed, plain=False):
    data = simulated(outcome, name, subjects, seed)
    if plain:
        return added_value(data, each_view=False).others_add[0]
    return added_to_reference(data, (0,)).p_value


def rate(cohorts, plain, cell):
    return 100 * np.mean([p_value(*cell, seed, plain) <= LEVEL for seed in range(cohorts)])


def show(rates):
    for title, cases, by in (
        ("Said to add", EVERY_CASE, ["outcome", "case"]),
        ("Said to add, over the outcomes", EVERY_CASE, "case"),
        ("Falsely said to add, over the cases but the limit", CASES, "outcome"),
        ("Rightly said to add, over the cases", GAINS, "outcome"),
    ):
        if len(part := rates[rates["case"].isin(cases)]):
            table = part.pivot_table("said", by, "subjects", sort=False)
            print(f"{title}, in %\n{table.round(1).to_string()}\n")


def main(cohorts, words, plain):
    cells = product(OUTCOMES, EVERY_CASE, SIZES)
    cells = [cell for cell in cells if any(w in f"{cell[0]}: {cell[1]}" for w in words or [""])]
    rates = pd.DataFrame(cells, columns=["outcome", "case", "subjects"])
    show(rates.assign(said=Runner().map(partial(rate, cohorts, plain), cells)))


if __name__ == "__main__":
    given = [each for each in sys.argv[1:] if each != "--plain"]
    count = next((int(each) for each in given if each.isdigit()), 20)
    main(count, [each for each in given if not each.isdigit()], "--plain" in sys.argv)
