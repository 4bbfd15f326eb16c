"""Fills in each row's class, subject, date, plate and well."""

import re
from collections import Counter
from collections.abc import Sequence

from fusion.cohort.discovery.layout import ProposedManifest, tally
from fusion.cohort.discovery.names.animal_groups import GENOTYPE, find_groups, number_within_groups
from fusion.cohort.discovery.names.dates import in_iso_form
from fusion.cohort.discovery.names.roles import (
    find_batches,
    find_dates,
    find_labels,
    find_subjects,
    is_split,
)
from fusion.cohort.discovery.names.wells import Wells, find_plates, find_wells, well_name
from fusion.cohort.discovery.names.words import (
    CLASS,
    Parts,
    as_typed,
    loose_key,
    split_words,
    without,
)
from fusion.errors import listed
from fusion.spelling import one_spelling


def add_roles(layout: ProposedManifest, source: str) -> None:
    """Take each role from what is stated by `source`, or else from the names."""
    rows = layout.rows
    stated = {role: [row.stated[role] for row in rows] for role in rows[0].stated}
    paths = _add_labels(layout, stated.get("label"))
    taken = ("subject", "label", "channel", "field", "visit")
    layout.columns = {
        role: cells for role, cells in stated.items() if role not in taken and any(cells)
    }
    if dates := layout.columns.get("date") or find_dates([row.parts for row in rows]):
        layout.columns["date"] = in_iso_form(["-".join(split_words(each)) for each in dates])
    if "batch" not in stated and (batches := find_batches(paths)):
        layout.columns["batch"] = batches
    wells = find_wells(paths)
    if "well" in stated:
        layout.columns["well"] = [well_name(each) or each for each in stated["well"]]
        if wells:
            add_wells(layout, wells)
    elif wells and wells.is_certain:
        add_wells(layout, wells)
    if wells and "well" in layout.columns:
        paths = [without(path, [word]) for path, word in zip(paths, wells.words, strict=True)]

    if "subject" in stated:
        layout.set_subjects(one_spelling(stated["subject"], loose_key), source)
    else:
        _add_named_subjects(layout, paths)
    if "Subjects" not in layout.inferred and "well" in layout.columns:
        take_wells_as_subjects(layout)
    splits = {"_".join(part) for row in rows for part in row.parts[:-1] if is_split(part)}
    if len(splits := splits - set(layout.columns.get("batch", ()))) > 1:
        layout.unresolved.append(
            f"The folders {listed(sorted(splits), 5)} were pooled. If they are sites or a test "
            "set, add a column, and name it with `site` or `test_where`."
        )


def _add_named_subjects(layout: ProposedManifest, paths: Sequence[Parts]) -> None:
    """Fill in the subjects, if the `paths` show them."""
    rows, labels = layout.rows, [row.label for row in layout.rows]
    groups = find_groups(paths, [row.name for row in rows])
    found = find_subjects(list(map(without, paths, groups)))
    if not found or _are_plates(layout, found[0]) or _are_ages(found[0], labels):
        return
    typed = [as_typed(n.split("_"), row.name) for n, row in zip(found[0], rows, strict=True)]
    source = found[1]
    if parted := number_within_groups(typed, groups, labels):
        typed, source = parted, f"{source}, where each cage, sex or genotype is numbered afresh"
        layout.has_parted_subjects = True
    spelling: dict[str, str] = {}  # "P01" and "p_1" may well be one subject.
    names = [spelling.setdefault(loose_key(name), name) for name in typed]
    layout.set_subjects(names, source, is_guess=source != "names")


def _are_ages(names: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether words such as `P14` are postnatal days, as they are if one has two genotypes."""
    is_day = all(re.fullmatch(r"P\d+", name) for name in set(names))
    has_genotypes = all(map(GENOTYPE.fullmatch, set(labels)))
    return is_day and has_genotypes and bool(subjects_in_several(names, labels))


def _add_labels(layout: ProposedManifest, stated: Sequence[str] | None) -> list[Parts]:
    """Fill in the classes, and return the rows' paths without them."""
    paths = [row.parts for row in layout.rows]
    if stated:
        rests = [without(p, split_words(label)) for p, label in zip(paths, stated, strict=True)]
        found = list(stated), rests, "the pattern"
    elif inferred := find_labels(paths):
        found = inferred
    else:
        return paths
    labels, rests, evidence = found
    for row, label in zip(layout.rows, labels, strict=True):
        row.label = label
    layout.has_sure_classes = bool(stated) or any(map(CLASS.fullmatch, set(labels)))
    layout.say("Classes", f"{tally(labels)}, from {evidence}", not layout.has_sure_classes)
    return rests


def add_wells(layout: ProposedManifest, wells: Wells) -> None:
    layout.columns.setdefault("well", wells.names)
    paths = [row.parts for row in layout.rows]
    if "plate" not in layout.columns and (plates := find_plates(paths, wells)):
        layout.columns["plate"] = [
            as_typed(name.split("_"), row.name)
            for name, row in zip(plates, layout.rows, strict=True)
        ]


def _are_plates(layout: ProposedManifest, names: Sequence[str]) -> bool:
    """Whether numbered folders, or words such as `P1`, are the plates that hold the wells."""
    plates = layout.columns.get("plate")
    is_unsaid = not names[0].lower().startswith(("donor", "patient", "mouse", "subject"))
    return bool(plates and is_unsaid and len(set(names)) == len(set(plates)))


def well_subjects(layout: ProposedManifest) -> list[str]:
    """Return each row's well, with its plate if there are several."""
    wells, plates = layout.columns["well"], layout.columns.get("plate")
    return list(map("_".join, zip(plates, wells, strict=True))) if plates else wells


def take_wells_as_subjects(layout: ProposedManifest) -> None:
    layout.set_subjects(well_subjects(layout), "the wells, each with all of its fields", True)
    layout.has_wells_as_subjects = True


def subjects_in_several(subjects: Sequence[str], cells: Sequence[str]) -> list[str]:
    """Return the subjects whose rows differ in a column, such as the class or the batch."""
    pairs = set(filter(all, zip(subjects, cells, strict=True)))
    return sorted(name for name, count in Counter(s for s, _ in pairs).items() if count > 1)
