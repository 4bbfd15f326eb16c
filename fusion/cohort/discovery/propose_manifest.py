"""Proposes a manifest for the files of a folder tree."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fusion.cohort.discovery.layout import ProposedManifest
from fusion.cohort.discovery.masks.by_pixels import sort_by_pixels
from fusion.cohort.discovery.masks.label_images import (
    are_label_images,
    image_and_labels,
    without_by_products,
)
from fusion.cohort.discovery.masks.pairing import add_masks
from fusion.cohort.discovery.named_rows import add_named_images
from fusion.cohort.discovery.names.offers import offer_patterns
from fusion.cohort.discovery.names.pattern import Pattern
from fusion.cohort.discovery.row_roles import add_roles, subjects_in_several
from fusion.cohort.discovery.scenes import split_scenes
from fusion.cohort.discovery.series import Series, find_series
from fusion.cohort.discovery.series_rows import add_series, name_patients, name_structures
from fusion.cohort.discovery.walk import find_items
from fusion.cohort.images.address import ALL
from fusion.cohort.images.reading.readers import Readers
from fusion.errors import InputError, listed


def propose_manifest(
    folder: Path, out: Path, readers: Readers, pattern: Pattern | None, structure: str | None
) -> tuple[ProposedManifest, list[Series]]:
    """Return the manifest for a folder, and the series that need a folder of links in `out`."""
    contents, layout = find_items(folder, readers), ProposedManifest()
    series, unread = find_series(contents.tagged, folder, out, readers)
    items, by_products = without_by_products(split_scenes(contents.items, readers))
    layout.passed_over = [*contents.others, *by_products, *unread]
    items = [
        *items,
        *(each.item for each in series if each.item.is_mask and each.tags.kind != "mask"),
    ]
    series = [each for each in series if each.item not in items]
    scans = [each.item for each in series if not each.item.is_mask]
    items, has_unnamed_masks = sort_by_pixels(items, readers, has_images=bool(scans))
    images, masks = ([item for item in items if item.is_mask == kind] for kind in (False, True))
    if not (images or scans):
        only_masks = ", only masks" if masks or series else ""
        raise InputError(
            f"{folder} holds no images that can be read{only_masks}. For tables "
            "of features, use `fusion compare TABLE --view NAME=GLOB`."
        )
    if by_tags := not pattern and name_patients(series) and len(images) <= len(scans):
        add_series(layout, series, structure)
        layout.leave_out(images, "they are no DICOM series, as the other images are")
    else:
        add_named_images(layout, [*images, *scans], pattern)
        drawn = name_structures(layout, [each for each in series if each.item.is_mask], structure)
        masks += [each.item for each in drawn]
    add_masks(layout, masks, structure)
    if has_unnamed_masks and any(i.is_mask for row in layout.rows for i in row.files.values()):
        why = "as these files look like drawn regions, not images"
        layout.say("Masks", f"{layout.inferred['Masks']}, {why}", True)
    _add_inner_masks(layout, readers)
    used = [item for row in layout.rows for item in row.files.values()]
    if are_label_images([item.path for item in used if item.is_mask], readers):
        layout.mask_label = ALL
    add_roles(layout, "the Patient ID in the files" if by_tags else "the pattern")
    paths = {item.path for item in used}
    return layout, [each for each in series if each.is_linked and each.item.path in paths]


def _add_inner_masks(layout: ProposedManifest, readers: Readers) -> None:
    """Split the files that hold both an image and its labels."""
    count = 0
    for row in (row for row in layout.rows if row.files.keys() == {"image"}):
        item = row.files["image"]
        if parts := image_and_labels(item.path, readers):
            row.files = {
                "image": replace(item, part=parts[0]),
                "mask": replace(item, part=parts[1], is_mask=True),
            }
            count += 1
    if count:
        layout.say("Masks", f"mask ({count:,}), inside the images' files")


def doubts_on_subjects(layout: ProposedManifest, has_named_classes: bool) -> list[str]:
    """Return what the user must settle about the subjects, once names and sheets have been read."""
    rows, subjects = layout.rows, [row.subject for row in layout.rows]
    if not any(subjects):
        layout.say("Subjects", "not found")
        offers = offer_patterns([row.name for row in rows], [row.parts for row in rows])
        return [
            "The names do not show which patient, animal or donor each sample is from, and samples "
            "of one subject under different names inflate the scores. Fill in the subject column, "
            "or run init again with --force and a pattern that has {subject} in its place"
            + (":" if offers else ", such as --pattern '{date}_{subject}_FOV{field}.tif'.")
            + "".join(_offer(text, names) for text, names in offers)
        ]
    if lacking := [row.sample for row in rows if not row.subject]:
        return [f"Fill in the subject of these samples: {listed(lacking, 5)}."]
    if layout.has_wells_as_subjects:
        is_reread = subjects_in_several(subjects, layout.columns.get("date", subjects))
        again = (
            "A well of several dates counts once. If those are different plates, run init again "
            "with --force and a pattern that has {plate} in the place of the date."
        )
        return [
            *([again] if is_reread else []),
            "Each well counts as one subject, so the result holds for these cultures only. If the "
            "wells come from several donors or animals, add a column 'donor' to the plate map and "
            "run init again.",
        ]
    doubts = []
    if layout.has_parted_subjects:
        doubts.append(
            "Animals that share a number were taken for different ones, as their cage, sex or "
            "genotype differs. If they are the same, run init again with --force and a pattern "
            "that has {subject} in the place of the number alone."
        )
    if has_named_classes and (both := subjects_in_several(subjects, [row.label for row in rows])):
        return [*doubts, _may_be_numbered_afresh(both, "class", "classes")]
    for column, plural in (("batch", "batches"), ("date", "dates")):
        both = subjects_in_several(subjects, layout.columns.get(column, subjects))
        # A few subjects may well be imaged twice, and tags or a pattern leave no doubt of that.
        if 4 * len(both) > len(set(subjects)) and "subject" not in rows[0].stated:
            return [*doubts, _may_be_numbered_afresh(both, column, plural)]
    return doubts


def _may_be_numbered_afresh(subjects: Sequence[str], kind: str, plural: str) -> str:
    return (
        f"These occur in several {plural}, and count as one subject each: {listed(subjects, 5)}. "
        f"If each {kind} is numbered afresh, run init again with --force and a pattern that has "
        f"{{subject}} in the place of both the {kind} and the number."
    )


def _offer(pattern: str, subjects: Sequence[str]) -> str:
    names = list(dict.fromkeys(subjects))
    return f"\n  --pattern {shlex.quote(pattern)} gives {len(names):,}: {listed(names, 3)}"
