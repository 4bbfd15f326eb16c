"""Repeats that stand in other columns or files than the originals, on the same rows."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.file_columns import addresses, mask_columns
from fusion.cohort.manifest.rows import Manifest, ManifestRow
from fusion.cohort.tables.sheets import SUFFIXES
from fusion.errors import InputError, listed, nearest
from fusion.features.table.schema import FeatureInfo, take_columns
from fusion.interfaces import Floats
from fusion.spelling import normalise_name
from fusion.study.robustness import SECOND_READER

_MASK_WORD = re.compile(r"(?<![a-z])(masks?|rois?|segs?|segmentations?)(?![a-z])", re.IGNORECASE)


def matching_headers(manifests: Sequence[Manifest], patterns: Collection[str]) -> set[str]:
    """Return the headers that any of the patterns or names match, with the masks of those."""
    keys = [normalise_name(each) for each in patterns]
    found = set()
    for manifest in manifests:
        for header in set(manifest.sheet.headers) - set(manifest.role_headers.values()):
            name = normalise_name(header)
            if any(name == key or fnmatchcase(name, key) for key in keys):
                found.update([header, *own_masks(header, manifest.masks)])
    return found


def own_masks(image: str, masks: Sequence[str]) -> list[str]:
    return [name for name in mask_columns(image, masks) if normalise_name(name) != "mask"]


def masks_of_scans(
    named: Mapping[str, str], manifest: Manifest, declared: Collection[str]
) -> dict[str, tuple[str, str | None]]:
    """Return the mask column of each image column that is `named`, and that of its repeat, if any.

    The mask of `ct_2` is `ct_2_mask`, or else is marked as it is: `mask_2` or `ct_mask_2`. A column
    that the study has `declared` as a repeat is not taken for that.
    """
    free = {normalise_name(each): each for each in (*manifest.images, *manifest.masks)}
    free = {key: each for key, each in free.items() if key not in map(normalise_name, declared)}
    found = {}
    for image, repeat in named.items():
        for mask in mask_columns(image, manifest.masks)[:1]:
            marked = normalise_name(repeat).replace(normalise_name(image), normalise_name(mask), 1)
            own = [*own_masks(repeat, manifest.masks), free.get(marked)]
            found[image] = mask, own[0]
    return found


def without_columns(manifest: Manifest, hidden: Collection[str]) -> Manifest:
    """Return the manifest as if it did not have these columns."""
    headers = ["" if header in hidden else header for header in manifest.sheet.headers]
    return replace(
        manifest,
        sheet=replace(manifest.sheet, headers=headers),
        records=[record.without(hidden) for record in manifest.records],
        images=[name for name in manifest.images if name not in hidden],
        masks=[name for name in manifest.masks if name not in hidden],
    )


def files_in(manifests: Sequence[Manifest], name: str, problems: list[str]) -> list[Address | None]:
    """Return each row's file in a column. Only the first manifest has to have that column."""
    manifests[0].sheet.require(name, "repeat")
    found: list[Address | None] = []
    for sheet in (each.sheet for each in manifests):
        if (column := sheet.find(name)) is None:
            found += [None] * len(sheet.lines)
        else:
            found += addresses(sheet, column, Readers.installed(), problems)
    return found


def with_files(
    record: ManifestRow, files: Mapping[str, Address | None], masks: Sequence[str]
) -> ManifestRow:
    """Return the row with other files in some columns. Where it has none, the image is left out.

    Cells that only name the original's files once more are no repeat.
    """
    original = {**record.images, **record.masks}
    if all(file in (None, original.get(name)) for name, file in files.items()):
        return record.without([*record.images, *record.masks])
    absent = [name for name, file in files.items() if not file]
    absent += [name for name in record.images if set(mask_columns(name, masks)[:1]) & set(absent)]
    # A mask that was drawn on a repeat scan does not fit the first scans of other channels.
    own = {name: mask_columns(name, masks)[:1] for name in record.images}
    redrawn = [own[name] for name in own if name in files and files.keys() & own[name]]
    absent += [name for name in own if name not in files and own[name] in redrawn]
    images, regions = (
        {name: files.get(name) or file for name, file in each.items()}
        for each in (record.images, record.masks)
    )
    regions |= {name: file for name, file in files.items() if file and name in masks}
    return replace(record, images=images, masks=regions).without(absent)


def match_repeat_columns(
    columns: Sequence[FeatureInfo],
    patterns: Sequence[str],
    repeat: tuple[Floats, Sequence[FeatureInfo]],
    pattern: str,
    notes: list[str],
) -> Floats:
    """Return a repeat's values in the columns of the view that `patterns` select.

    Two columns are one feature if they have the same name, or if their wildcards stand for the
    same text, as in `manual_*` and `auto_*`. So are the only columns of both.
    """
    values, others = repeat
    place = {_stem(each, [pattern]): at for at, each in enumerate(others)}
    stems = [_stem(each, patterns) for each in columns]
    if len(set(stems)) < len(stems):  # The view lists its columns, so they go by whole names.
        stems = [_stem(each, []) for each in columns]
    place |= {_stem(each, []): at for at, each in enumerate(others)}
    at = [place.get(_stem(c, []), place.get(s, -1)) for c, s in zip(columns, stems, strict=True)]
    if len(columns) == len(others) == 1:
        at = [0]
    at = [
        n if c.levels is None and others[n].levels is None else -1
        for c, n in zip(columns, at, strict=True)
    ]
    lone = [c.name for c, found in zip(columns, at, strict=True) if found < 0 and c.levels is None]
    view = columns[0].channel
    if max(at) < 0:
        raise InputError(
            f"No column of '{pattern}' repeats a quantity of the view {view}, such as "
            f"{(lone or [columns[0].name])[0]}. "
            "Their names must be the same apart from the fixed parts of the two patterns, as with "
            "'first_*' and 'second_*'."
        )
    if lone:
        notes.append(f"'{pattern}' has no repeat of these features of {view}: {listed(lone, 5)}.")
    return take_columns(values, at)


def _stem(column: FeatureInfo, patterns: Sequence[str]) -> str:
    """Return a feature's name without its view's, and without the fixed ends of its pattern."""
    name, view = normalise_name(column.name), re.escape(normalise_name(column.channel))
    for pattern in [*(p for p in map(normalise_name, patterns) if not p.endswith(SUFFIXES)), "*"]:
        head, *rest = re.split(r"[*?]|\[.+?\]", pattern)
        tail = re.escape(rest[-1] if rest else "")
        if found := re.fullmatch(f"(?:{view}_)?{re.escape(head)}(.*){tail}", name):
            return found[1]
    return name


def find_original(name: str, known: Collection[str], source: str) -> str:
    """Return the image column, mask column or view that a key of `[robustness]` stands for."""
    for each in known:
        if normalise_name(each) == normalise_name(name):
            return each
    raise InputError(
        f"The {source} is said to repeat '{name}', which is no image column, mask column or view. "
        + nearest(name, known)
    )


def resolve_mask_column(name: str, repeats: Sequence[str], source: str, manifest: Manifest) -> str:
    """Return the column that `repeats` stand in for. If `name` is an image, it may be its mask.

    Another reader draws masks, and a column that is headed as a mask repeats no image.
    """
    of_masks = [each for each in repeats if _MASK_WORD.search(each)]
    if name not in manifest.images or _MASK_WORD.search(name):
        return name
    masks = mask_columns(name, manifest.masks)[:1]
    if not (of_masks or (masks and source == SECOND_READER)):
        return name
    if source == SECOND_READER and masks and (own_masks(name, masks) or len(manifest.images) == 1):
        return masks[0]
    raise InputError(
        f"The {source} in {listed(of_masks or repeats)} is taken for masks, and '{name}' holds "
        f"images. Name the mask column that it repeats ({listed(manifest.masks) or 'there is none'}"
        "), or give repeat scans as the retest, in a column that is not headed as masks."
    )


def refuse_files_as_marks(name: str, source: str, manifest: Manifest) -> None:
    """Refuse files or a pattern that are given as the column that tells readers or scans apart."""
    files, option = [*manifest.masks, *manifest.images], f"--{source.replace(' ', '-')}"
    if manifest.sheet.find(name) is None and (name.lower().endswith(SUFFIXES) or "*" in name):
        raise InputError(
            f"Say which view '{name}' repeats, as in {option} {shlex.quote(f'VIEW={name}')}."
        )
    if (at := manifest.sheet.find(name)) is None or manifest.sheet.headers[at] not in files:
        return
    others = [each for each in files if each != manifest.sheet.headers[at]] or ["mask"]
    example = others[0] if source == SECOND_READER else next(iter(manifest.images), "ct")
    raise InputError(
        f"The column '{name}' holds files. Say which column it repeats, as in "
        f"{option} {shlex.quote(f'{example}={name}')}."
    )
