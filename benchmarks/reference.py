"""How often is imaging said to add to a clinical reference, where it does and where it does not?

python -m benchmarks.reference [COHORTS] [WORD]...     COHORTS for each cell, 200 by default

Words keep only the lines whose outcome and case contain them all. Every cohort is simulated.
"""

import sys
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.adds import dataset_of, factors, noisy
from fusion.cohort.manifest.events import label_of
from fusion.evaluation.added_value import LEVEL, added_to_reference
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
    shown = hidden * bool(adds) if shows is None else standard(shows(age))
    risk = standard(effect(age)) + adds * hidden
    return {"clinical": clinical, "imaging": factors(rng, 3 * shown), "risk": risk}


def v_shape(age):
    return np.abs(age - 0.3)


def threshold(age):
    return 1.0 * (age > 0.6)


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
    found, sites = case(rng, subjects, np.positive), rng.integers(4, size=subjects)
    found["imaging"] += 2 * rng.normal(size=(4, 30))[sites]
    return found | {"risk": standard(found["risk"] + standard(sites)), "sites": sites}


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


CASES = {
    "Noise": partial(case, effect=np.positive),
    "A noisy copy of age": partial(case, effect=np.positive, shows=np.positive),
    "A V-shaped effect of age": partial(case, effect=v_shape, shows=v_shape),
    "A U-shaped effect of age": partial(case, effect=np.square, shows=np.square),
    "A threshold of age": partial(case, effect=threshold, shows=threshold),
    "Age times sex": with_sex,
    "Age among ten irrelevant": partial(case, effect=np.positive, shows=np.positive, columns=11),
    "A sum of eight columns": score,
    "A category's effect": category,
    "The site": site,
    "A wide reference": wide,
    "Imaging adds": partial(case, effect=np.positive, adds=0.7),
    "Imaging adds to a wide one": partial(wide, adds=0.7),
}


def classes(rng, found, count=2):
    latent = noisy(rng, found["risk"])
    return {"labels": np.digitize(latent, np.quantile(latent, np.arange(1, count) / count))}


def stages(rng, found):
    return classes(rng, found, 4) | {"order": list("0123")}


def quantity(rng, found):
    return {"labels": np.exp(noisy(rng, found["risk"]) / 2)}


def survival(rng, found, hazard=1.0, on_risk=0.0, on_imaging=0.0):
    """About half are censored. The arguments are log hazard ratios for one standard deviation."""
    risk, seen = found["risk"], standard(found["imaging"][:, 0])
    event, end = rng.exponential(np.exp([-hazard * risk, -on_risk * risk - on_imaging * seen]))
    labels = list(map(label_of, np.minimum(event, end).tolist(), (event <= end).tolist()))
    return {"labels": labels, "task": "survival"}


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


def p_value(simulate, outcome, subjects, seed):
    rng = np.random.default_rng([seed, subjects])
    found = simulate(rng, subjects)
    views = {name: found[name] for name in ("clinical", "imaging")}
    about = {"subjects": np.arange(subjects), "sites": found.get("sites")}
    return added_to_reference(dataset_of(views, **outcome(rng, found), **about), (0,)).p_value


def main(cohorts, words):
    print(f"{'Said to add, with so many subjects':62}" + "".join(f"{n:7}" for n in SIZES))
    for (kind, outcome), (name, simulate) in product(OUTCOMES.items(), CASES.items()):
        if all(word in f"{kind}: {name}" for word in words):
            cells = (partial(p_value, simulate, outcome, subjects) for subjects in SIZES)
            rates = [np.mean(np.array(Runner().map(c, range(cohorts))) <= LEVEL) for c in cells]
            print(f"{kind + ': ' + name:62}" + "".join(f"{r:7.1%}" for r in rates), flush=True)


if __name__ == "__main__":
    numbers = [int(each) for each in sys.argv[1:] if each.isdigit()]
    main(numbers[0] if numbers else 200, [each for each in sys.argv[1:] if not each.isdigit()])
