"""Makes a manifest's rows of tagged series: one for each patient, or for each of their studies."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fusion.cohort.discovery.layout import ProposedManifest, Row, tally
from fusion.cohort.discovery.masks.structures import choose_structures
from fusion.cohort.discovery.names.channels import is_named_channel
from fusion.cohort.discovery.names.words import Parts, Words, split_words
from fusion.cohort.discovery.series import Series

_CONTRAST = re.compile(r"(?i)post|gd|gad|ce|km|contrast|\+c|c\+")


def name_patients(series: Sequence[Series]) -> bool:
    """Whether the tags tell patients apart, which they no longer do after some anonymisation."""
    names = {each.tags.subject for each in series if not each.item.is_mask}
    return len(names) > 1 and "" not in names


def add_series(layout: ProposedManifest, series: Sequence[Series], wanted: str | None) -> None:
    """Add the rows, with the masks that the tags assign. `wanted` is the name of a structure."""
    images = [each for each in series if not each.item.is_mask]
    masks = [each for each in series if each.item.is_mask]
    outlined = {uid for mask in masks for uid in mask.tags.drawn_on}
    spaces = {mask.tags.space for mask in masks}
    images.sort(
        key=lambda each: (
            each.tags.series not in outlined,
            each.tags.space not in spaces,
            -each.slices,
        )
    )
    patients: dict[str, list[tuple[str, Series]]] = {}
    for column, each in zip(_name_columns(images), images, strict=True):
        patients.setdefault(each.tags.subject, []).append((column, each))
    placed: list[tuple[Row, dict[str, Series]]] = []
    for subject, own in sorted(patients.items()):
        samples = _samples([(column, each) for column, each in own if column])
        for number, sample in enumerate(samples, start=1):
            date = min(each.tags.date for each in sample.values())
            row = Row(
                _shared_parts([each.item.parts for each in sample.values()]),
                f"{subject}_{number}" if len(samples) > 1 else subject,
                files={column: each.item for column, each in sample.items()},
                stated={"subject": subject, "date": date},
            )
            placed.append((row, sample))
    layout.rows = [row for row, _ in placed]
    used = {id(each) for _, sample in placed for each in sample.values()}
    layout.say("Samples", f"{len(placed):,}, from {len(used):,} DICOM series")
    layout.say("Channels", tally(column for row in layout.rows for column in row.files))
    spare = [each for each in images if id(each) not in used]
    layout.leave_out(
        [replace(e.item, name=f"'{e.tags.name}' of {e.tags.subject}") for e in spare],
        "few patients have such a series, or its study has another with a mask or more slices",
    )
    _add_masks(layout, placed, masks, wanted)


def _name_columns(images: Sequence[Series]) -> list[str]:
    """Name each series by its method, and by its description where patients have several kinds.

    A series of a rare kind gets no name.
    """
    kinds = [(each.tags.method, _kind(each)) for each in images]
    subjects = [each.tags.subject for each in images]
    owners = Counter(kind for kind, _ in set(zip(kinds, subjects, strict=True)))
    scanned = Counter(m for m, _ in {(k[0], s) for k, s in zip(kinds, subjects, strict=True)})
    usual = {kind for kind, count in owners.items() if 2 * count > scanned[kind[0]]}
    several = {method for method, count in Counter(m for m, _ in usual).items() if count > 1}
    names = []
    for method, kind in kinds:
        if 4 * scanned[method] < max(scanned.values()):
            names.append("")
        elif method in several:
            names.append(f"{method}_{kind}".strip("_") if (method, kind) in usual else "")
        else:
            names.append(method)
    # A patient's series of the usual kind is not to give way to a larger one of another.
    has_usual = {(s, k[0]) for k, s in zip(kinds, subjects, strict=True) if k in usual and k[1]}
    return [
        "" if kind not in usual and (subject, kind[0]) in has_usual and kind[0] == "MR" else name
        for name, kind, subject in zip(names, kinds, subjects, strict=True)
    ]


def _kind(series: Series) -> str:
    """Return a series' description, or for MRI just its sequence, which sites spell alike."""
    words = split_words(series.tags.description)
    words = tuple(word for word in words if word.upper() != series.tags.method)
    known = [word.lower() for word in words if is_named_channel(word)]
    if series.tags.method == "MR" and known:
        return "_".join([*known, *(["contrast"] if any(map(_CONTRAST.fullmatch, words)) else [])])
    return re.sub(r"\W+|mask", "_", "_".join(words).lower())


def _samples(own: Sequence[tuple[str, Series]]) -> list[dict[str, Series]]:
    """Group one patient's series, the best first. Studies with no channel in common are one sample.

    Single pictures, such as the views of a radiograph, are each a sample.
    """
    studies: dict[tuple[str, str, int], dict[str, Series]] = {}
    pictures = Counter[tuple[str, str]]()
    for column, each in own:
        pictures[each.tags.study, column] += each.slices == 1
        is_picture = all(other.slices == 1 for name, other in own if name == column)
        number = pictures[each.tags.study, column] if is_picture else 1
        studies.setdefault((each.tags.date, each.tags.study, number), {}).setdefault(column, each)
    samples: list[dict[str, Series]] = []
    for _, study in sorted(studies.items()):
        if samples and samples[-1].keys().isdisjoint(study):
            samples[-1] |= study
        else:
            samples.append(study)
    return [dict(sorted(sample.items())) for sample in samples]


def _shared_parts(paths: Sequence[Parts]) -> Parts:
    shared: list[Words] = []
    for parts in zip(*paths, strict=False):
        if len(set(parts)) > 1:
            return (*shared, ())
        shared.append(parts[0])
    return tuple(shared)


def _add_masks(
    layout: ProposedManifest,
    placed: Sequence[tuple[Row, dict[str, Series]]],
    masks: Sequence[Series],
    wanted: str | None,
) -> None:
    """Give each mask to the series that it was drawn on, and to others in that series' space."""
    by_subject: dict[str, list[Series]] = {}
    for mask in name_structures(layout, masks, wanted):
        by_subject.setdefault(mask.tags.subject, []).append(mask)
    used, rivals = set(), set()
    for row, sample in placed:
        own = [*by_subject.get(row.stated["subject"], ()), *by_subject.get("", ())]
        for column, image in sample.items():
            fitting = [mask for mask in own if image.tags.series in mask.tags.drawn_on]
            fitting = fitting or [m for m in own if m.tags.space == image.tags.space != ""]
            fitting.sort(
                key=lambda mask: -len(set(mask.item.path.parents) & set(image.item.path.parents))
            )
            if fitting:
                row.files[f"{column}_mask"] = fitting[0].item
                used.add(fitting[0].item)
                rivals |= {mask.item for mask in fitting[1:]}
    spare = [mask.item for each in by_subject.values() for mask in each if mask.item not in used]
    layout.leave_out([m for m in spare if m in rivals], "another mask was drawn on the same series")
    layout.leave_out([m for m in spare if m not in rivals], "they were drawn on no series in use")


def name_structures(
    layout: ProposedManifest, masks: Sequence[Series], wanted: str | None
) -> list[Series]:
    """Choose a structure in each file. Return the files that have it, or all if none is chosen."""
    chosen = choose_structures(layout, [each.tags.structures for each in masks], wanted)
    if not any(chosen):
        return list(masks)
    lacking = [each.item for each, name in zip(masks, chosen, strict=True) if not name]
    layout.leave_out(lacking, "they have no such structure, or several", "Name it, as 'file#name'.")
    kept = [(each, name) for each, name in zip(masks, chosen, strict=True) if name]
    if len({name for _, name in kept}) == 1:
        layout.mask_label = kept[0][1]
        return [each for each, _ in kept]
    return [replace(each, item=replace(each.item, part=name)) for each, name in kept]
