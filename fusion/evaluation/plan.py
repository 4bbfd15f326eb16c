"""Settles what the user left unset, so that a default run is affordable on any cohort."""

from dataclasses import dataclass, replace

import numpy as np

from fusion.errors import InputError, listed
from fusion.evaluation import splits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting.feature_selection import Learner
from fusion.evaluation.inference.permutation import is_smoother
from fusion.evaluation.search.candidates import SearchSpace
from fusion.evaluation.search.resolve_entries import Entries, entries_for
from fusion.interfaces import HasLabelFreePart, Metric
from fusion.study import Compare, EntrySpec, Scheme, Search

# Budgets are seconds on one core, as the entries' own `cost` reckons them. No clock is read, so
# a study gets the same plan on every machine.
REPEATS_BUDGET = 120
EXHAUSTIVE_BUDGET = 400
PERMUTATIONS_BUDGET = 60
MOST_SECONDS = 6 * 3600
MOST_EXHAUSTIVE_VIEWS = 10
MOST_CANDIDATES = 250_000
MOST_PREDICTIONS = 2**32
REPEATS = {"kfold": 10, "holdout": 50}
SMALL_COHORT = 100


@dataclass(frozen=True)
class Plan:
    """Everything that a comparison will do, with each default settled."""

    search_space: SearchSpace
    metrics: dict[str, Metric]
    """The metrics by label. The first one picks the candidates."""
    uses: dict[str, dict[str, EntrySpec]]
    """For each kind, its entries by label, with every setting."""
    keep: list[int]
    scheme: Scheme
    folds: int
    repeats: int
    nested: bool
    permuted: SearchSpace
    """The candidates that the p-value covers."""
    stand_ins: dict[str, list[EntrySpec]]
    """The strategies and models, by kind, that serve only the permutation test."""
    tests_features: bool
    """Whether the p-value also looks at single features, and so finds sparse signal."""
    permutations: int
    permutation_folds: int
    permutation_repeats: int
    seed: int
    candidates: int
    """How many candidates an exhaustive search has. A stepwise search may try fewer."""
    seconds: float
    """The time that it will take on one core, estimated from the entries' `cost`."""
    is_tested: bool = True
    """False where the acquisition fixes the label, so that no p-value could mean anything."""


def make_plan(data: Dataset, settings: Compare, notes: list[str]) -> Plan:
    """Choose the folds, repeats, search and permutations, and add each cut to `notes`."""
    scheme = _scheme(data, settings)
    most = _most_folds(data)
    folds, membership = min(settings.folds, most), data.holds[data.is_cross_validated]
    if folds < settings.folds and scheme in ("kfold", "external"):
        cause = data.outcome.explain_most_folds(membership, data.subjects)
        notes.append(f"There are {folds} folds, not {settings.folds}: {cause}.")
    nested = settings.nested and data.outcome.can_nest(membership)
    if settings.nested and not nested:
        notes.append("There is no estimate: it needs at least three subjects in each class.")

    entries = entries_for(data, settings, notes)
    search_space = _search_space(data, entries, settings)
    # This is how often one repeat fits each candidate, in the outer and the inner folds.
    fits = (1 if scheme == "holdout" else folds) * (1 + splits.INNER_FOLDS * nested)
    # Leaving out each subject adds these fits, which are not repeated.
    once = data.subjects * (scheme == "leave-one-subject-out") * fits // folds
    usual = REPEATS.get(scheme, REPEATS["kfold"])
    least = max(1, usual * (3 if data.subjects < SMALL_COHORT else 1) // 10)
    if settings.search is None:
        seconds = _seconds(search_space) * (fits * (settings.repeats or least) + once)
        if len(data.views) > MOST_EXHAUSTIVE_VIEWS or (
            seconds > EXHAUSTIVE_BUDGET and len(data.views) > 3
        ):
            search_space = replace(search_space, search="forward")
            notes.append(
                f"Trying every subset of {len(data.views)} views would take too long, so views "
                "were added greedily. Set search to exhaustive to try them all."
            )
    candidates = _count_candidates(search_space)
    if candidates > MOST_CANDIDATES:
        raise InputError(
            f"That is {candidates:,} candidates, and the limit is {MOST_CANDIDATES:,}. "
            "Use fewer views or models, or a forward search."
        )
    repeats = settings.repeats
    if repeats is None:
        affordable = REPEATS_BUDGET / (_seconds(search_space) * fits)
        repeats = int(np.clip(min(affordable, usual * 500 / data.subjects), least, usual))
        if repeats < usual and scheme != "leave-one-site-out":
            notes.append(f"Repeats were cut from {usual} to {repeats} to suit the size of the run.")

    if once * _seconds(search_space) > MOST_SECONDS:
        raise InputError(
            f"Leaving out each of {data.subjects:,} subjects would take about "
            f"{once * _seconds(search_space) / 3600:.0f} hours. Use k-fold, or fewer views or "
            "models."
        )
    rounds = 1 if scheme == "leave-one-site-out" else repeats
    if (predictions := candidates * data.truth.size * rounds) > MOST_PREDICTIONS:
        raise InputError(
            f"{candidates:,} candidates would make {predictions:,} predictions, and the limit is "
            f"{MOST_PREDICTIONS:,}. Use fewer repeats, views or models, or a forward search."
        )
    notes += _unscored(data, scheme)

    permuted, stand_ins, tests_features = search_space, dict[str, list[EntrySpec]](), False
    if not settings.refit_permutations:
        permuted, stand_ins, tests_features = _smoothers(search_space, settings)
    permuted = replace(permuted, balance=False)  # Its folds must not depend on the labels.
    permutations = _permutations(permuted, settings, notes)
    all_fits = {
        "external": folds * repeats + 1,
        "leave-one-site-out": len(data.site_names) * fits // folds,
    }.get(scheme, fits * repeats + once)
    return Plan(
        search_space=search_space,
        metrics=entries.metrics,
        uses=entries.uses,
        keep=entries.keep,
        scheme=scheme,
        folds=folds,
        repeats=repeats,
        nested=nested,
        permuted=permuted,
        stand_ins=stand_ins if permutations else {},
        tests_features=tests_features,
        permutations=permutations,
        permutation_folds=settings.folds,
        permutation_repeats=3 if data.subjects < SMALL_COHORT and _all_smoothers(permuted) else 1,
        seed=settings.seed,
        candidates=candidates,
        seconds=_seconds(search_space) * all_fits
        + permutations * _seconds_per_labelling(permuted, settings),
    )


def _scheme(data: Dataset, settings: Compare) -> Scheme:
    has_test = bool(data.external.any())
    scheme = settings.scheme or ("external" if has_test else "kfold")
    if has_test != (scheme == "external"):
        raise InputError("An external test set and the scheme 'external' go together.")
    if settings.harmonise and not len(data.site_names):
        raise InputError("Harmonising needs a site column. Name one with site, or --site.")
    return scheme


def _unscored(data: Dataset, scheme: Scheme) -> list[str]:
    """Return a note on held-out sets with one label, where a metric like the AUC is undefined."""
    groups = {"the test set": data.external} if scheme == "external" else {}
    if scheme == "leave-one-site-out":
        groups = {f"site {name}": data.site == at for at, name in enumerate(data.site_names)}
    alike = [
        name for name, rows in groups.items() if not data.outcome.can_be_ranked(data.targets[rows])
    ]
    return [data.outcome.explain_unranked(listed(alike))] if alike else []


def _most_folds(data: Dataset) -> int:
    most = splits.most_folds(data, data.is_cross_validated)
    if most < 2:
        where = " outside the test set" if data.external.any() else ""
        if data.train_only.any():
            where += " that can be scored"
        raise InputError(data.outcome.explain_too_few(data.holds[data.is_cross_validated], where))
    return most


def _search_space(data: Dataset, entries: Entries, settings: Compare) -> SearchSpace:
    metric = next(iter(entries.metrics.values()))
    search = settings.search or "exhaustive"
    if settings.balance and (data.holds.sum(axis=1) != 1).any():
        raise InputError("Balancing needs one class for each subject. Leave balance unset.")
    fitting = settings.harmonise, settings.balance
    return SearchSpace(data, entries.strategies, entries.models, metric, search, *fitting)


def _smoothers(
    search_space: SearchSpace, settings: Compare
) -> tuple[SearchSpace, dict[str, list[EntrySpec]], bool]:
    """Return the candidates that are cheap to permute, and any other entries used to get some.

    Only a linear smoother is cheap. The default models stand in for any model that is none. Last
    comes whether single features are to be tested too, for a model that weighs them by the labels.
    """
    strategies = {name: each for name, each in search_space.strategies.items() if each.linear()}
    models = {name: each for name, each in search_space.models.items() if _is_covered(each)}
    stand_ins = {}
    if not strategies or len(models) < len(search_space.models):
        asked = Compare(
            strategies=settings.permutation_strategies or [],
            models=settings.permutation_models or [],
        )
        usual = entries_for(search_space.data, asked, [])
        if not strategies:
            strategies = usual.strategies
            stand_ins["strategy"] = list(usual.uses["strategy"].values())
        if len(models) < len(search_space.models):
            more = {
                name: each
                for name, each in usual.models.items()
                if name not in models and (asked.models or _is_covered(each))
            }
            models |= more
            stand_ins |= {"model": [usual.uses["model"][name] for name in more]} if more else {}
    parts = {
        name: replace(each, model=each.model.label_free_part())
        for name, each in models.items()
        if isinstance(each.model, HasLabelFreePart)
    }
    permuted = replace(search_space, strategies=strategies, models=models | parts)
    return permuted, stand_ins, bool(parts)


def _is_covered(learner: Learner) -> bool:
    """Return whether the p-value can cover a model without fitting it for each labelling."""
    return learner.smoother or (isinstance(learner.model, HasLabelFreePart) and not learner.keep)


def _permutations(search_space: SearchSpace, settings: Compare, notes: list[str]) -> int:
    if settings.permutations is not None:
        return settings.permutations
    seconds = _seconds_per_labelling(search_space, settings)
    count = next((n for n in (999, 199) if n * seconds <= PERMUTATIONS_BUDGET), 99)
    if count < 999:
        notes.append(f"Permutations were cut from 999 to {count} to suit the size of the run.")
    return count


def _seconds_per_labelling(search_space: SearchSpace, settings: Compare) -> float:
    data = search_space.data
    subsets = _count_subsets(search_space.search, len(data.views))
    seconds = subsets * len(search_space.families) * len(data.truth) * data.truth.size * 5e-11
    if not _all_smoothers(search_space):
        seconds += _seconds(search_space) * settings.folds
    elif search_space.direction:  # Each labelling walks a few steps of its own.
        own = min(2 ** min(len(data.views), 40) / 999, 3 * len(data.views))
        seconds += _seconds(search_space) * settings.folds * 3 * own / subsets
    return seconds


def _count_candidates(search_space: SearchSpace) -> int:
    """Count the candidates. A single view needs no fusing, so it counts once for all strategies."""
    fused, singles = 0, set()
    for family in search_space.families:
        views = search_space.views(family)
        singles |= {search_space.candidate(family, (view,)) for view in views}
        subsets = _count_subsets(search_space.search, len(views)) - len(views)
        fused += subsets if search_space.searched(family) else len(views) > 1
    return fused + len(singles)


def _all_smoothers(search_space: SearchSpace) -> bool:
    return all(is_smoother(search_space, family) for family in search_space.families)


def _count_subsets(search: Search, views: int) -> int:
    if search == "together":
        return views + 1
    return (1 << views) - 1 if search == "exhaustive" else views * (views + 1) // 2


def _seconds(search_space: SearchSpace) -> float:
    """Estimate the seconds that it takes to fit and score all candidates in one split."""
    data = search_space.data
    rows, total = int(0.7 * data.rows) + 1, 0.0
    for family in search_space.families:
        views = len(search_space.views(family))
        subsets = (
            _count_subsets(search_space.search, min(views, 40))
            if search_space.searched(family)
            else 1
        )
        subsets += views * (search_space.search == "together")
        width = data.sets[family.features].edges[-1] // 2 + 1
        fit = search_space.models[family.model].cost(rows, width)
        scoring = 3e-8 * data.truth.size * subsets
        total += search_space.strategies[family.strategy].fits(views, subsets) * fit + scoring
    return total
