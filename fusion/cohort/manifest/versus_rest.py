"""Makes two classes of a label column: some of its values against all the others."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from fusion.cohort.manifest.classes import REST, class_names, matching_classes, missing_labels
from fusion.cohort.manifest.rows import Manifest
from fusion.cohort.tables.covariates import UNKNOWN
from fusion.errors import InputError, listed, nearest
from fusion.spelling import normalise_name, with_hyphens
from fusion.study import Cohort


def with_two_classes(manifests: list[Manifest], cohort: Cohort, notes: list[str]) -> list[Manifest]:
    """Return the manifests with the labels that `versus_rest` asks for, if it is set."""
    if not cohort.versus_rest or not all("label" in each.roles for each in manifests):
        return manifests
    # A subject that the label's table lacks has no cell, which is not the same as an empty one.
    cells = {
        (at, row): record.label
        for at, each in enumerate(manifests)
        for row, record in enumerate(each.records)
        if each.sheet.source(row, each.roles["label"])
    }
    positive = " or ".join(cohort.versus_rest)
    classes = _choose_classes(list(cells.values()), cohort, positive, notes)
    labels = dict(zip(cells, classes, strict=True))
    return [
        replace(
            each,
            records=[
                replace(r, label=labels.get((at, row), "")) for row, r in enumerate(each.records)
            ],
        )
        for at, each in enumerate(manifests)
    ]


def _choose_classes(
    cells: Sequence[str], cohort: Cohort, positive: str, notes: list[str]
) -> list[str]:
    """Return `positive`, `REST` or "" for each cell, and add a note on what went where."""
    dashes = {cell for cell in cells if set(with_hyphens(cell)) == {"-"}}
    if "+" in cells:  # A lone dash is then the opposite of a plus.
        dashes.discard("-")
    unknown = {cell for cell in cells if normalise_name(cell) in UNKNOWN - {"-", "null"}}
    unknown |= missing_labels(cells) | dashes
    names = class_names(["" if cell in unknown else cell for cell in cells])
    if not any(names):
        raise InputError(f"No row has a value in the label '{cohort.label}'. Fill some in.")
    # Whoever marks "none" with a dash leaves a cell empty only if nothing is known.
    doubtful = dashes or {""}.intersection(cells)
    if doubtful and cohort.blank_means is None:
        shown = listed(f"'{each}'" for each in sorted(dashes)) or "an empty cell"
        raise InputError(
            f"The label '{cohort.label}' has {shown} in {sum(c in doubtful for c in cells):,} "
            "rows, which could mean that there was none, or that it is not known. Pass "
            "--blank-means none to count them among the others, or --blank-means unknown to leave "
            "them out. In a study file, the key is blank_means."
        )
    if cohort.blank_means == "none":
        pairs = zip(cells, names, strict=True)
        names = [(cell or "(empty)") if cell in doubtful else name for cell, name in pairs]
    counts = Counter(filter(None, names))
    chosen = {name for typed in cohort.versus_rest or () for name in _find_values(typed, counts)}

    def tally(values: Collection[str]) -> str:
        return listed(f"'{name}' ({n:,})" for name, n in counts.most_common() if name in values)

    notes.append(
        f"The label '{cohort.label}' sets {tally(chosen)} against all others: "
        f"{tally(counts.keys() - chosen) or 'there are none'}."
    )
    return [name and (positive if name in chosen else REST) for name in names]


def _find_values(typed: str, values: Collection[str]) -> list[str]:
    """Return the values that a setting names, in full or with wildcards."""
    pattern, spelt = _plain(typed), {value: _plain(value) for value in values}
    same = matching_classes(pattern, list(spelt.values()))
    found = [value for value in values if spelt[value] in same] or [
        value
        for value in values
        if fnmatchcase(spelt[value].casefold(), pattern.casefold())
        or fnmatchcase(normalise_name(value), normalise_name(typed))
    ]
    if not found:
        raise InputError(f"No label is '{typed}'. {nearest(typed, values)}")
    return found


def _plain(value: str) -> str:
    """Return a value without what differs from one typist to the next: dashes, and a full stop."""
    return re.sub(r"\s*-\s*", "-", with_hyphens(" ".join(value.split()))).removesuffix(".")
