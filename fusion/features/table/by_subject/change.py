"""Turns the features of a later visit into their change from the earlier one."""

from collections.abc import Collection, Sequence

import numpy as np
from xarray import DataArray

from fusion.cohort.manifest.visits import pair_visits, rename_visit
from fusion.errors import InputError, listed
from fusion.features.inspection.descriptors import MISSING
from fusion.features.table.by_subject.merge_rows import group_rows, merge_rows
from fusion.features.table.schema import (
    ACQUISITION,
    CHANGES,
    EVERY_SET,
    SIMPLE,
    UNITS,
    acquisition_of,
    coordinate,
    is_category,
    is_extracted,
    simple_of,
    units_of,
)
from fusion.interfaces import Floats, Integers

CHANGE = "change"


def subtract(before: Floats, after: Floats, relative: bool) -> Floats:
    """Return the change. Relative to a baseline of zero, only no change at all has a value."""
    with np.errstate(all="ignore"):
        change = after - before
        change = np.where(change == 0, 0, change / np.abs(before)) if relative else change
    return np.where(np.isfinite(change), change, np.nan)


def change_between_rows(
    table: DataArray,
    visit: Integers,
    names: Sequence[str],
    relative: bool,
    changing: Collection[str] | None,
) -> DataArray:
    """Return a row for each subject, from at most one for each `visit`, which is 0 or 1.

    A given column that changes in no subject, as sex does, gets no change. A view that has only
    such columns is read from either visit. For new samples, `changing` names the other views.
    """
    groups = [rows[np.argsort(visit[rows])] for rows in group_rows(table, np.arange(len(table)))]
    at = np.full((2, len(groups)), -1)
    for number, rows in enumerate(groups):
        at[visit[rows], number] = rows
    before, after = np.vstack([table.values, np.full(table.shape[1], np.nan)])[at]
    changes, channels = subtract(before, after, relative), coordinate(table, "channel")
    if changing is None:
        is_measured = is_extracted(table)
        differs = np.nan_to_num(after - before).any(axis=0)
        has_change = ~is_category(table) & (is_measured | differs)
    else:
        has_change = ~is_category(table) & np.isin(channels, list(changing))
    is_constant = ~np.isin(channels, channels[has_change])
    merged = merge_rows(table, groups, np.where(is_constant & np.isnan(before), after, before))

    coords, units = {}, dict(table.attrs.get("acquisition_units", {}))
    for name, values in simple_of(table).items():
        coords[SIMPLE + name], later = np.append(values, np.nan)[at]
        coords[f"{SIMPLE}{CHANGE} in {name}"] = subtract(coords[SIMPLE + name], later, relative)
    for name, values in acquisition_of(table).items():
        unknown = np.nan if values.dtype.kind == "f" else ""
        gap = "yes" if name.startswith(MISSING) else unknown
        later = f"{name} at {names[1]}"
        coords[ACQUISITION + name], coords[ACQUISITION + later] = np.append(values, gap)[at]
        units |= {later: units[name]} if name in units else {}
    merged = merged.assign_coords({name: ("row", each) for name, each in coords.items()})
    merged = merged.assign_attrs({"acquisition_units": units} if units else {})

    chosen = np.flatnonzero(has_change)
    changed = _add_changes(merged, merged, chosen, chosen, changes[:, chosen], "", relative)
    subjects, samples = (coordinate(changed, name) for name in ("subject", "sample"))
    gaps = [
        {"subject": str(subjects[row]), "sample": str(samples[row]), "view": view, "reason": why}
        for why, rows in zip((f"it lacks the visit {name}" for name in names), at, strict=True)
        for row in np.flatnonzero(rows < 0)
        for view in changed.attrs[CHANGES]
    ]
    notes = [*changed.attrs["notes"], _describe_change(at, names)]
    return changed.assign_attrs(excluded=[*changed.attrs["excluded"], *gaps], notes=notes)


def _describe_change(at: Integers, names: Sequence[str]) -> str:
    text = f"The change runs from the visit '{names[0]}' to the visit '{names[1]}'."
    if not (lacking := int((at < 0).any(axis=0).sum())):
        return text
    return f"{text} It is missing for {lacking} of {at.shape[1]} subjects, who have only one."


def change_between_columns(
    table: DataArray, names: Sequence[str], relative: bool, is_new: bool
) -> DataArray:
    """Replace each feature that is named for the later visit by its change from the earlier."""
    earlier, later = names
    about = (coordinate(table, each).tolist() for each in ("channel", "name", "feature_set"))
    place = {column: at for at, column in enumerate(zip(*about, strict=True))}
    folded = {(c.casefold(), n.casefold(), own): at for (c, n, own), at in place.items()}
    extractors, pairs = coordinate(table, "extractor"), {}
    for (channel, name, own), at in place.items():
        view = rename_visit(channel, later, earlier)
        # Only in given columns and in the view of masks does a feature's own name tell its visit.
        rest = name[len(channel) :] if name.startswith(f"{channel}_") else ""
        tries = [view + rest] if view != channel else []
        if own == EVERY_SET or extractors[at] == channel:
            tries += [view + rename_visit(rest, later, earlier), rename_visit(name, later, earlier)]
        found = (folded.get((view.casefold(), each.casefold(), own), at) for each in tries)
        pairs[at] = next((other for other in found if other != at), at)
    is_number = ~is_category(table)
    after = np.array([at for at, other in pairs.items() if other != at and is_number[at]], int)
    if not (len(after) or is_new):
        raise InputError(
            f"No two views or columns differ only in the visits {earlier} and {later}, as "
            f"ct_{earlier} and ct_{later} would. The views are: "
            f"{listed(dict.fromkeys(coordinate(table, 'channel').tolist()))}. Rename them or, if "
            "the visits are rows, name the column that tells them (visit, or --visit)."
        )
    before = np.array([pairs[at] for at in after.tolist()], int)
    changes = subtract(table.values[:, before], table.values[:, after], relative)
    kept = table[:, np.setdiff1d(np.arange(table.shape[1]), after)]
    kept = _with_simple_changes(kept, names, relative)
    return _add_changes(kept, table, before, after, changes, earlier, relative)


def _with_simple_changes(table: DataArray, names: Sequence[str], relative: bool) -> DataArray:
    """Replace the simple measures of the later visit's channels by their change, too."""
    simple = simple_of(table)
    for later, earlier in pair_visits(simple, names).items():
        if rename_visit(later, names[1], "") != later:
            title = f"{SIMPLE}{CHANGE} in {rename_visit(earlier, names[0], '')}"
            change = subtract(simple[earlier], simple[later], relative)
            table = table.drop_vars(SIMPLE + later).assign_coords({title: ("row", change)})
    return table


def _add_changes(
    kept: DataArray,
    table: DataArray,
    before: Integers,
    after: Integers,
    values: Floats,
    visit: str,
    relative: bool,
) -> DataArray:
    """Return `kept` with the changes of some features of `table`, which lose the name `visit`."""
    import xarray

    def name_change(name: str) -> str:
        return "_".join(filter(None, (rename_visit(name, visit, ""), CHANGE)))

    channels, names, modalities = (
        coordinate(table, each)[before].tolist() for each in ("channel", "name", "modality")
    )
    views = list(map(name_change, channels))
    if taken := set(views) & set(coordinate(kept, "channel").tolist()):
        raise InputError(f"The change would be called {listed(taken)}, as a view is. Rename that.")
    coords = {
        "channel": views,
        "modality": list(map(name_change, modalities)),
        "name": [
            f"{view}_{name.removeprefix(f'{channel}_')}"
            for view, channel, name in zip(views, channels, names, strict=True)
        ],
    }
    changes = table[:, before].copy(deep=False, data=values)
    changes = changes.assign_coords({n: ("feature", np.array(v, str)) for n, v in coords.items()})
    later = coordinate(table, "channel")[after].tolist()
    sources = {
        v: list(dict.fromkeys(pair)) for v, *pair in zip(views, channels, later, strict=True)
    }
    joined = xarray.concat([kept, changes], "feature", coords="minimal", compat="override")
    units = units_of(table)
    if units and not relative:  # A relative change is a ratio, which has no unit.
        renamed = zip(coords["name"], names, strict=True)
        joined.attrs[UNITS] = units | {new: units[old] for new, old in renamed if old in units}
    return joined.assign_attrs({CHANGES: sources})
