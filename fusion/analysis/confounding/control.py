"""The acquisition control: finds what follows the label, and makes a plan allow for it.

docs/explanations/acquisition-control.md gives the method.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from xarray import DataArray

from fusion.analysis.confounding.association import Association, associate, shows_in_features
from fusion.analysis.confounding.descriptors import SITE, Descriptor, descriptors_of, is_ignored
from fusion.analysis.confounding.groups import LEVEL, Grouping, has_few_values, is_shown, refine
from fusion.analysis.confounding.mixes import mixes_of
from fusion.analysis.confounding.standardise_batches import find_batches, standardise_batches
from fusion.evaluation.data.dataset import Dataset, starts
from fusion.evaluation.inference.permuted_labels import sites_of_units
from fusion.evaluation.outcomes.within_groups import centre_within
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.candidates import SearchSpace
from fusion.interfaces import Integers, Mask

Status = Literal["uniform", "unrelated", "adjusted", "inseparable"]
UNITS_PER_TREND = 8
SMALLEST_BATCH = 3
"""Categories that each hold one label are no accident if they average this many units."""


@dataclass(frozen=True)
class Confounding:
    """How the acquisition of some subjects relates to their labels."""

    data: Dataset
    """Those subjects, with a unit for each label."""
    known: int
    """How many descriptors there were, whether or not they vary."""
    descriptors: list[Descriptor]
    """The descriptors that vary."""
    overall: Association
    """Each descriptor's association with the label, over all of these subjects."""
    follows: Mask
    """Whether each descriptor is shown to follow the label."""
    scored: Grouping
    """The groups within which subjects are compared for a score."""
    shuffled: Grouping
    """The groups within which labels are shuffled for the p-value. They may be finer."""
    in_features: Mask
    """Whether each descriptor leaves a trace in the features."""

    @property
    def causes(self) -> list[str]:
        """The names of the descriptors that follow the label, the closest first."""
        order = np.argsort(self.overall.strength, kind="stable").tolist()
        shown = [at for at in order if self.follows[at]]
        # A mix follows the label whenever a part does, so it is named only if it is the closest.
        shown = [at for at in shown if at == shown[0] or not self.descriptors[at].is_mix]
        later = [at for at in self.scored.by if self.descriptors[at].name != SITE]
        if self.scored.left.smallest_p == 1:
            later = list(self.scored.by)
        return self.names([*shown, *later])

    @property
    def status(self) -> Status:
        if not self.descriptors:
            return "uniform"
        if not self.causes:
            return "unrelated"
        return "inseparable" if self.scored.left.smallest_p > LEVEL else "adjusted"

    def names(self, positions: Sequence[int]) -> list[str]:
        return list(dict.fromkeys(self.descriptors[at].name for at in positions))


@dataclass(frozen=True)
class Control:
    """The confounding among the training subjects, and among those of any external test set."""

    training: Confounding
    test: Confounding | None
    learnt_from: Confounding | None = None
    """That among all who train a model, even if never scored. Only an adjusted run has it."""


def find_confounding(
    table: DataArray, data: Dataset, ignored: Sequence[str] | None = None, seed: int = 0
) -> Control:
    """Set what describes the acquisition against the labels.

    `data` is what `prepare` made of `table`, before any averaging. The test set is examined by
    itself, so that its labels cannot sway the training.
    """
    parts = data.is_cross_validated[data.subject], data.external
    training, test = (
        _examine(table, data.take(rows & ~data.augmented), ignored, seed) if rows.any() else None
        for rows in parts
    )
    assert training
    if training.status != "adjusted":
        return Control(training, test)
    everyone = training
    if data.train_only.any():
        everyone = _examine(table, data.take(~data.external & ~data.augmented), ignored, seed)
    return Control(training, test, everyone)


def allow_for(plan: Plan, control: Control, rows: int, notes: list[str]) -> Plan:
    """Return the plan that scores and shuffles within groups. `rows` is the table's length."""
    parts = [each for each in (control.training, control.test) if each]

    def within(space: SearchSpace, groupings: Sequence[Grouping]) -> SearchSpace:
        if not any(each.by for each in groupings):
            return space
        group = np.zeros(rows, np.int64)
        for part, grouping in zip(parts, groupings, strict=False):
            group[part.data.table_row] = group.max() + 1 + grouping.groups[part.data.unit]
        # Augmented rows and train-only subjects stay in group 0, and are never scored.
        return replace(space, data=replace(space.data, group=group[space.data.table_row]))

    search_space = within(plan.search_space, [each.scored for each in parts])
    if control.learnt_from:
        search_space = with_training_groups(search_space, control.learnt_from, rows)
    if search_space.data.group is not None and plan.scheme == "leave-one-subject-out":
        # Leaving a subject out moves its group's mean away from its label, which reverses a score.
        plan = replace(plan, scheme="kfold")
        notes.append(
            "Subjects were split by k-fold, and not left out one at a time, because a score within "
            "sites or acquisition groups compares subjects who are held out together."
        )
    permuted = within(plan.permuted, [control.training.shuffled])
    permuted = _on_one_scale(_with_trends(permuted, control.training, rows), control.training, rows)
    return replace(
        plan,
        search_space=search_space,
        permuted=permuted,
        nested=plan.nested and all(each.status != "inseparable" for each in parts),
        is_tested=control.training.status != "inseparable",
    )


def with_training_groups(space: SearchSpace, found: Confounding, rows: int) -> SearchSpace:
    """Name the groups that the models must not learn. Augmented rows are in their sample's."""
    data, by_row = space.data, np.full(rows, -1)
    by_row[found.data.table_row] = found.scored.groups[found.data.unit]
    return replace(space, data=replace(data, training_group=_spread_to_augmented(data, by_row)))


def _with_trends(space: SearchSpace, found: Confounding, rows: int) -> SearchSpace:
    """Add the quantities that show in the features, since each still varies within its groups."""
    order = np.argsort(found.overall.strength, kind="stable")
    showing = (found.descriptors[at] for at in order if found.in_features[at])
    quantities = [each.values for each in showing if not has_few_values(each)]
    if not (quantities and found.shuffled.by):
        return space
    by_unit = np.column_stack(quantities[: max(1, len(quantities[0]) // UNITS_PER_TREND)])
    by_unit = np.nan_to_num(centre_within(by_unit, found.shuffled.groups))
    trends = np.zeros((rows, by_unit.shape[1]))
    trends[found.data.table_row] = (by_unit / np.fmax(by_unit.std(axis=0), 1e-300))[found.data.unit]
    return replace(space, data=replace(space.data, trends=trends[space.data.table_row]))


def _on_one_scale(space: SearchSpace, found: Confounding, rows: int) -> SearchSpace:
    """Standardise the features within the batches that show in them."""
    showing = [each for at, each in enumerate(found.descriptors) if found.in_features[at]]
    if not (batches := find_batches(showing, len(found.data.truth))).any():
        return space
    by_row = np.full(rows, -1)
    by_row[found.data.table_row] = batches[found.data.unit]
    batch = _spread_to_augmented(space.data, by_row)
    return replace(space, data=standardise_batches(space.data, batch))


def _spread_to_augmented(data: Dataset, by_row: Integers) -> Integers:
    """Return each row's number in `by_row`. A row with -1 gets its sample's or its subject's."""
    number = by_row[data.table_row]
    for owner in (data.sample, data.subject):
        number = np.where(number < 0, np.maximum.reduceat(number, starts(owner))[owner], number)
    return number


def _examine(
    table: DataArray, data: Dataset, ignored: Sequence[str] | None, seed: int
) -> Confounding:
    data = replace(data, level=data.label_level)
    known = [each for each in descriptors_of(table, data) if not is_ignored(each.name, ignored)]
    descriptors = [each for each in known if each.varies]
    descriptors += [each for each in mixes_of(descriptors) if not is_ignored(each.name, ignored)]
    everyone = np.zeros(len(data.truth), np.int64)
    if not descriptors or not np.ptp(data.truth, axis=0).any():
        none = np.empty(0, bool)
        nothing = Grouping(everyone, (), Association(np.empty(0), np.empty(0), np.empty(0), 0.0))
        return Confounding(data, len(known), [], nothing.left, none, nothing, nothing, none)

    def grouped(groups: Integers, by: Sequence[int]) -> Grouping:
        return Grouping(groups, tuple(by), associate(descriptors, data, groups, seed))

    start = grouped(everyone, [])
    overall, sites = start.left, sites_of_units(data)
    fixing = [at for at, each in enumerate(descriptors) if _fixes_the_label(each, data)]
    if fixing:
        start = grouped(descriptors[fixing[0]].levels + 1, fixing[:1])
    elif named := [at for at, each in enumerate(descriptors) if each.name == SITE]:
        start = grouped(sites, named)
    scored = start = refine(start, descriptors, data, seed)
    # Labels stay within sites, even where the user has asked for sites to be scored together.
    finer = np.unique(np.column_stack([scored.groups, sites]), axis=0, return_inverse=True)[1]
    if finer.max() > scored.groups.max():
        start = grouped(finer, scored.by)
    in_features = shows_in_features(descriptors, data)
    shuffled = refine(start, descriptors, data, seed, in_features)
    follows = is_shown(overall) | np.isin(np.arange(len(descriptors)), fixing)
    return Confounding(
        data, len(known), descriptors, overall, follows, scored, shuffled, in_features
    )


def _fixes_the_label(descriptor: Descriptor, data: Dataset) -> bool:
    """Return whether each of a few values goes with one label, which no cohort is too small for."""
    levels = descriptor.levels
    count = int(levels.max()) + 1
    if levels.min() < 0 or count > max(2, len(levels) / SMALLEST_BATCH):
        return False
    return len(np.unique(np.column_stack([levels, data.truth]), axis=0)) == count
