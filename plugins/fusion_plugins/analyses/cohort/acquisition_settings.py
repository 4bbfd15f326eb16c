"""The table of acquisition settings: what the files of each image column state."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fusion import Analysis, Exhibit, Findings, ReportSection, RunView
from fusion.wording import capitalise
from fusion_plugins.analyses.cohort import cells

NAME, TITLE = "acquisition_settings", "Acquisition settings"
CAPTION = (
    "What the image files state, before any resampling or step. Where files differ, a cell has "
    "each value with its number of files, or the median and the range. Files that were cropped or "
    "resampled before the run state their new grid."
)
MOST_SITES, FEW_NUMBERS, MOST_TEXTS = 6, 3, 8
UNITS = {
    "slice thickness": "mm",
    "tube voltage": "kV",
    "field strength": "T",
    "repetition time": "ms",
    "echo time": "ms",
    "inversion time": "ms",
    "flip angle": "degrees",
    "exposure time": "s",
}
"""Those of the settings that the built-in readers state, by the start of their names."""
UNREMARKABLE = {"number of channels": 1, "compression": "lossless"}
Settings = Mapping[str, Any]


class AcquisitionSettings(Analysis):
    """Summarises the scanner, its settings and the grid of each image column, as a paper does."""

    def analyse(self, run: RunView) -> Findings:
        if not (protocols := run.table.attrs.get("protocols")):
            return Findings()
        groups, rows = _form_groups(run), dict[tuple[tuple[str, ...], ...], list[str]]()
        for image in dict.fromkeys(each["image"] for each in protocols):
            own = [each for each in protocols if each["image"] == image]
            files = [
                [each["settings"] for each in own for name in each["subjects"] if name in subjects]
                for subjects in groups.values()
            ]
            if files[0]:  # Columns that were acquired alike, as channels are, share their rows.
                rows.setdefault(tuple(_describe_files(files)), []).append(image)
        if not rows:
            return Findings()
        table = pd.DataFrame(
            [[", ".join(images), *row] for block, images in rows.items() for row in block],
            columns=["Image", "Setting", *groups],
        )
        section = ReportSection("acquisition-settings", TITLE, cells.CHAPTER)
        return Findings(sections=[section.listing(Exhibit(NAME, TITLE, CAPTION, table))])


def _form_groups(run: RunView) -> dict[str, set[str]]:
    """Return the subjects of each column: all, those of each set, and those of each site."""
    data, table = run.cohort, run.table
    subjects, sites = (table[name].values[data.table_row] for name in ("subject", "site"))
    parts = {cells.TRAINING: ~data.external, cells.TEST: data.external}
    # A file is known by its subject, so it has no site if the subject has several.
    is_nested = (pd.Series(data.site).groupby(data.subject).nunique() == 1).all()
    if len(data.site_names) <= MOST_SITES and is_nested:
        for number in np.unique(data.site[sites != ""]):
            inside = data.site == number
            parts[f"Site: {pd.Series(sites[inside]).mode()[0]}"] = inside
    groups = {cells.OVERALL: set(subjects.tolist())}
    for name, inside in parts.items():
        if inside.any() and (own := set(subjects[inside].tolist())) not in groups.values():
            groups[name] = own
    return groups


def _describe_files(groups: Sequence[Sequence[Settings]]) -> Iterator[tuple[str, ...]]:
    """Yield the rows of one image column. The first group holds all of its files."""
    yield "Files", *(str(len(files)) for files in groups)
    for name in dict.fromkeys(name for file in sorted(groups[0], key=len)[::-1] for name in file):
        values, title = [file.get(name) for file in groups[0]], name
        if name in UNREMARKABLE and set(values) == {UNREMARKABLE[name]}:
            continue
        if name.startswith(("pixel width", "pixel height")):
            unit = name.split(" ", 2)[-1]
            sides = f"pixel width {unit}", f"pixel height {unit}"
            if all(file.get(sides[0]) == file.get(sides[1]) for file in groups[0]):
                if name == sides[1]:
                    continue
                title = f"pixel size {unit}"
        title += "".join(f" ({unit})" for start, unit in UNITS.items() if name.startswith(start))
        said = (_summarise([file.get(name) for file in files]) for files in groups)
        yield capitalise(title), *said


def _summarise(values: Sequence[str | float | None]) -> str:
    """Write one value by itself, a few with their counts, and many as their median and range."""
    counts = Counter(value for value in values if value is not None)
    are_numbers = not any(isinstance(value, str) for value in counts)
    if are_numbers and len(counts) > FEW_NUMBERS:
        middle, low, high = np.quantile(np.array([*counts.elements()], float), [0.5, 0, 1])
        parts = [f"median {_format(middle)} (range {_format(low)} to {_format(high)})"]
    elif len(counts) == 1 and counts.total() == len(values):
        return _format(*counts)
    else:
        order = sorted(counts, key=lambda each: each if are_numbers else (-counts[each], str(each)))
        parts = [f"{_format(each)} (n = {counts[each]})" for each in order[:MOST_TEXTS]]
        if rest := order[MOST_TEXTS:]:
            parts.append(f"{len(rest)} more (n = {sum(counts[each] for each in rest)})")
    if gaps := len(values) - counts.total():
        parts.append(f"not stated (n = {gaps})")
    return "; ".join(parts)


def _format(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if abs(value) >= 1000 and value == round(value) else f"{value:.5g}"
