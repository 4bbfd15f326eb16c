"""How often is fusion said to help where it does, and where it does not?

python -m benchmarks.adds [SHARE] [--tests]      SHARE of the cohorts, 1 by default

The first table has how often the direct test says that the others add to the first view, which
holds all of the signal where there is no gain, and to every view, which "helps" needs. The second
runs whole comparisons, and `--tests` leaves it out. Every label is simulated.
"""

import sys
from functools import cache, partial

import numpy as np
import pandas as pd

import fusion
from benchmarks.timing import DATA
from fusion.evaluation.added_value import LEVEL, added_value
from fusion.evaluation.data.from_table import prepare
from fusion.features.table.from_arrays import table_of
from fusion.study import Compare
from fusion.tasks import Runner

TABLES = DATA / "radmlbench"
PREFIXES = {"Head-Neck-PET-CT": ("CT_", "PET_"), "Song2020": ("T2_", "ADC_", "DWI_")}


def cohort(views, labels, subjects=None, **more):
    """Keywords for `fusion.compare`."""
    subjects = np.arange(len(labels)) if subjects is None else subjects
    named = {f"v{number}": values for number, values in enumerate(views)}
    return {"views": named, "labels": labels, "subjects": subjects, **more}


def dataset_of(views, labels, subjects, sites=None, order=None, task=None):
    rows = {"label": labels, "subject": subjects} | ({} if sites is None else {"site": sites})
    return prepare(table_of(views, rows, False), Compare(), None, task, [], stages=order)[0]


def factors(rng, shift, features=30):
    """A view of 4 latent factors and unit noise. `shift` moves the first factor of each row."""
    latent = rng.normal(size=(len(shift), 4))
    latent[:, 0] += shift
    return latent @ rng.normal(size=(4, features)) + rng.normal(size=(len(shift), features))


def noisy(rng, values, by=1.0):
    return values + by * rng.normal(size=values.shape)


def shifted(rng, subjects, effects):
    labels = np.arange(subjects) % 2
    return cohort([factors(rng, effect * labels) for effect in effects], labels)


def copied(rng, subjects, bend=np.positive, classes=2, ordered=False):
    """One informative view and two noisy copies. Without `classes`, the label is continuous."""
    labels = np.arange(subjects) % classes if classes else rng.exponential(size=subjects)
    view = factors(rng, 0.8 * labels / labels.std())
    copies = [noisy(rng, bend(view), 0.5 * bend(view).std()) for _ in range(2)]
    order = {"order": list(map(str, range(classes)))} if ordered else {}
    return cohort([view, *copies], labels, **order)


def mixed(rng, subjects):
    labels = np.arange(subjects) % 2
    view = factors(rng, 1.6 * labels)
    return cohort([view, noisy(rng, np.tanh(view @ rng.normal(size=(30, 30)) / 8), 0.3)], labels)


def confounder(rng, subjects):
    labels, view = np.arange(subjects) % 2, rng.normal(size=(subjects, 11))
    view[:, 0] += 1.6 * labels
    return cohort([view, noisy(rng, np.tile(view[:, :1], 30), 1.5)], labels)


def v_shaped(rng, subjects):
    view = rng.normal(size=(subjects, 5))
    size = np.abs(view[:, :1] - 0.3)
    labels = (noisy(rng, size[:, 0], 0.3) > 0.7).astype(int)
    return cohort([view, noisy(rng, np.tile(size, 10), 0.5)], labels)


def sparse(rng, subjects):
    labels, view = np.arange(subjects) % 2, rng.normal(size=(subjects, 300))
    view[:, :3] += labels[:, None]
    return cohort([view, noisy(rng, view[:, :3], 0.7)], labels)


def distilled(rng, subjects):
    """The second view is the very function of ten features that sets the label, plus noise."""
    view = rng.normal(size=(subjects, 10))
    index = view.mean(axis=1, keepdims=True) * np.sqrt(10)
    labels = (noisy(rng, index[:, 0], 0.4) > 0).astype(int)
    return cohort([view, noisy(rng, np.tile(np.tanh(2 * index), 3), 0.3)], labels)


def sites(rng, subjects):
    """The site follows the label, and shows in a wide view of noise."""
    labels = np.arange(subjects) % 2
    site = rng.integers(3, size=subjects) + labels
    wide = noisy(rng, rng.normal(size=(4, 500))[site])
    return cohort([factors(rng, 1.6 * labels), wide], labels, sites=site)


def gaps(rng, subjects):
    """A noisy copy is missing more often in one class."""
    labels = np.arange(subjects) % 2
    view = factors(rng, 1.6 * labels)
    copy = noisy(rng, view)
    copy[rng.random(subjects) < 0.15 + 0.4 * labels] = np.nan
    return cohort([view, copy], labels)


def patches(rng, subjects, follow=False):
    """A skewed copy and skewed noise, with 1 to 8 patches. Their number may `follow` the label."""
    labels = (np.arange(subjects) < subjects / 3).astype(int)
    counts = np.where(labels, 1, 8) if follow else rng.integers(1, 9, subjects)
    owner = np.repeat(np.arange(subjects), counts)
    view = noisy(rng, factors(rng, 1.6 * labels, 10)[owner], 2)
    other = np.exp(noisy(rng, 0.5 * rng.normal(size=(subjects, 10))[owner]))
    return cohort([view, noisy(rng, np.exp(view / 3), 0.5), other], labels[owner], owner)


def cells(rng, subjects, each=20, effects=(1, 0)):
    """Every subject has cells of both classes, and responds in its own way in every feature."""
    owner, labels = np.repeat(np.arange(subjects), each), np.arange(subjects * each) % 2

    def view(effect):
        level, response = rng.normal(size=(2, subjects, 10))[:, owner]
        response = 0.7 * response + effect * (np.arange(10) < 3)
        return noisy(rng, level + (labels[:, None] - 0.5) * response, 0.5)

    return cohort([view(effect) for effect in effects], labels, owner)


@cache
def real_views(name):
    table = pd.read_csv(TABLES / f"{name}.csv.gz")
    return [table.filter(regex=f"^{prefix}").to_numpy(float) for prefix in PREFIXES[name]]


def real(rng, name, informative):
    """Real features, with a label from so many features of the first view."""
    views = real_views(name)
    views = [views[at] for at in rng.permutation(len(views))]
    view = views[0][:, views[0].std(axis=0) > 0]
    chosen = view[:, rng.choice(view.shape[1], informative, replace=False)]
    index = ((chosen - chosen.mean(axis=0)) / chosen.std(axis=0)) @ rng.normal(size=informative)
    latent = noisy(rng, index / index.std(), 0.7)
    return cohort(views, (latent > np.median(latent)).astype(int))


GAINS = {
    f"Two of three views, {n} subjects": partial(shifted, subjects=n, effects=(1.2, 1.2, 0))
    for n in (30, 60, 120)
}
ONE_VIEW = {
    f"One of three views, {n} subjects": partial(shifted, subjects=n, effects=(1.6, 0, 0))
    for n in (30, 60, 120)
}
NO_GAINS = ONE_VIEW | {
    "Five views of noise, 60 subjects": partial(shifted, subjects=60, effects=(0,) * 5),
    "Noisy copies, 60 subjects": partial(copied, subjects=60),
    "Bent copies, 120 subjects": partial(copied, subjects=120, bend=np.tanh),
    "Squared copies, 120 subjects": partial(copied, subjects=120, bend=np.square),
    "Copies, four classes": partial(copied, subjects=80, classes=4),
    "Copies, four stages": partial(copied, subjects=80, classes=4, ordered=True),
    "Copies, a skewed quantity": partial(copied, subjects=60, classes=0),
    "A bent mixture of the features": partial(mixed, subjects=120),
    "Copies of one feature among 11": partial(confounder, subjects=60),
    "Copies of a V-shaped effect": partial(v_shaped, subjects=100),
    "Copies of 3 features among 300": partial(sparse, subjects=100),
    "Copies of the label's own function": partial(distilled, subjects=100),
    "Sites that follow the label": partial(sites, subjects=60),
    "Gaps that follow the label": partial(gaps, subjects=80),
    "Unequal patches": partial(patches, subjects=45),
    "Patches that follow the label": partial(patches, subjects=45, follow=True),
    "Cells of 10 subjects": partial(cells, subjects=10),
}
REAL = {
    f"{name}, a label from {count} features": partial(real, name=name, informative=count)
    for name in PREFIXES
    for count in (3, 50)
}


def direct_tests(simulate, seed):
    """The direct tests on one cohort."""
    return added_value(dataset_of(**simulate(np.random.default_rng(seed))), each_view=False)


def compared(simulate, seed):
    found = simulate(np.random.default_rng(seed))
    summary = fusion.compare(**found, permutations=0, seed=seed, jobs=1).summary
    return summary["fusion_verdict"] == "helps", *summary["fusion_gain"].values()


def main(share):
    print(f"{'The direct test':48} cohorts  to the first  to every view")
    for name, simulate in (GAINS | NO_GAINS | (REAL if TABLES.is_dir() else {})).items():
        count = round(share * (200 if name in REAL else 1000))
        found = Runner().map(partial(direct_tests, simulate), range(count))
        shown = np.array([each.others_add for each in found]) <= LEVEL
        first, every = shown[:, 0].mean(), shown.all(axis=1).mean()
        print(f"{name:48} {count:7} {first:13.1%} {every:14.1%}", flush=True)
    if "--tests" in sys.argv:
        return
    # An interval covers if it holds the mean gain over the cohorts.
    print(f"\n{'Whole runs':48} cohorts  'helps'    gain     SD  width coverage")
    for name, simulate in (GAINS | ONE_VIEW).items():
        count = round(200 * share)
        helps, gain, low, high = np.array(Runner().map(partial(compared, simulate), range(count))).T
        covered = (low <= gain.mean()) & (gain.mean() <= high)
        print(
            f"{name:48} {count:7} {helps.mean():8.1%} {gain.mean():+7.3f} {gain.std(ddof=1):6.3f} "
            f"{np.mean(high - low):6.3f} {covered.mean():8.1%}",
            flush=True,
        )


if __name__ == "__main__":
    from benchmarks import adds  # Workers cannot find a cached function of the main script.

    adds.main(next((float(each) for each in sys.argv[1:] if each != "--tests"), 1))
