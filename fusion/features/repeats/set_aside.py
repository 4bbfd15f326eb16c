"""Takes the repeats out of a study's input, so that none becomes a sample, a view or a mask."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion.cohort.images.address import Address
from fusion.cohort.manifest.rows import Manifest, ManifestRow
from fusion.errors import InputError, listed
from fusion.features.repeats import columns, rows
from fusion.features.repeats.pooled import drop_partial_repeats
from fusion.features.repeats.repeat import Repeat, Repeats
from fusion.features.table.category_columns import ColumnRules
from fusion.features.table.from_files import given_view
from fusion.features.table.schema import FeatureInfo
from fusion.interfaces import Floats
from fusion.spelling import identifier_key, one_spelling
from fusion.study import Study
from fusion.study.robustness import RETEST, Robustness

Given = list[tuple[Floats, list[FeatureInfo]]]


def hide_repeats(manifests: Sequence[Manifest], settings: Robustness) -> list[Manifest]:
    """Return the manifests without the columns that hold repeats. Their rows all stay."""
    sources = settings.sources.values()
    hidden = columns.matching_headers(manifests, settings.patterns)
    for image, repeats in settings.retest.items() if isinstance(settings.retest, dict) else ():
        for repeat in repeats:
            masks = columns.masks_of_scans({image: repeat}, manifests[0], settings.patterns)
            hidden.update(own for _, own in masks.values() if own)
    marking = [each for each in (*sources, settings.per) if isinstance(each, str)]
    found = []
    for manifest in manifests:
        if settings.subject_pattern:
            manifest = rows.with_subjects(manifest, settings.subject_pattern)
        # A column that has a role is never a feature.
        places = {f"repeat ({name})": manifest.sheet.find(name) for name in marking}
        roles = manifest.roles | {role: at for role, at in places.items() if at is not None}
        found.append(columns.without_columns(replace(manifest, roles=roles), hidden))
    return found


@dataclass
class Originals:
    """A study's input. `set_aside` narrows it to the rows that are no repeats."""

    study: Study
    whole: list[Manifest]
    """The manifests as they were read."""
    manifests: list[Manifest]
    """The same after `hide_repeats`."""
    records: list[ManifestRow]
    given: Given
    notes: list[str]
    problems: list[str]

    def set_aside(self, settings: Robustness) -> Repeats:
        """Return the repeats that the study supplies."""
        groups = [""] * len(self.records)
        if settings.per and self.study.cohort.merges_rows:
            raise InputError(
                "`per` gives each region its own ICCs, whereas `lesions` and `visit` merge a "
                "subject's rows into one. Leave one of them out."
            )
        if settings.per:
            groups = one_spelling(rows.cells_of(self.manifests, settings.per, "per"))
            self._name_samples_apart(groups)
        supplied: list[Repeat] = []
        kept = np.ones(len(self.records), bool)
        for source, column in settings.sources.items():
            if isinstance(column, str):
                columns.refuse_files_as_marks(column, source, self.manifests[0])
                marks = rows.cells_of(self.manifests, column, source)
                pairs = rows.pair_rows(self.records, marks, groups, settings.original)
                kept[list(pairs)] = False
                supplied += self._in_rows(source, column, marks, pairs)
        for source, named in settings.sources.items():
            if isinstance(named, dict):
                supplied += self._in_columns(source, named, np.flatnonzero(kept).tolist())
        of_samples = {(r.subject, r.sample): g for r, g in zip(self.records, groups, strict=True)}
        self.manifests = rows.only_rows(self.manifests, kept.tolist())
        self.records = [record for record, stays in zip(self.records, kept, strict=True) if stays]
        self.given = [(values[kept], about) for values, about in self.given]
        if self.study.cohort.merges_rows:
            supplied = [drop_partial_repeats(each, self.records, self.notes) for each in supplied]
        return Repeats(supplied, of_samples)

    def _name_samples_apart(self, groups: Sequence[str]) -> None:
        """Add its group to the name of a sample that has rows in several, as one scan may."""
        names = [(record.subject, record.sample) for record in self.records]
        counts = Counter(name for name, _ in set(zip(names, groups, strict=True)))
        self.records = [
            replace(record, sample=f"{record.sample} ({group})") if counts[name] > 1 else record
            for record, name, group in zip(self.records, names, groups, strict=True)
        ]

    def _in_rows(
        self, source: str, column: str, marks: Sequence[str], pairs: Mapping[int, tuple[int, int]]
    ) -> Iterator[Repeat]:
        """Yield the repeats that have rows of their own. `pairs` comes from `pair_rows`."""
        if not pairs:
            raise InputError(
                f"No subject has rows with two values of '{column}', so there is no {source}. "
                "Check the subject column. If its cells also name the scan, say which part is the "
                "subject with subject_pattern (--subject-pattern '[^_]+')."
            )
        originals = dict.fromkeys(marks[original] or "(empty)" for _, original in pairs.values())
        self.notes.append(
            f"{len(pairs):,} rows are repeats, and no samples. The originals are the rows whose "
            f"'{column}' is {listed(originals, 3)}; `original` (--original) chooses others."
        )
        for occasion in sorted({occasion for occasion, _ in pairs.values()}):
            own = {row: original for row, (at, original) in pairs.items() if at == occasion}
            own = dict(sorted(own.items(), key=lambda pair: pair[::-1]))
            records = [
                _as_repeat_of(self.records[original], self.records[row])
                for row, original in own.items()
            ]
            readers = {tuple(identifier_key(marks[at]) for at in pair) for pair in own.items()}
            name = marks[next(iter(own))] if len(readers) == 1 else str(occasion + 1)
            given = [values[list(own)] for values, _ in self.given]
            yield Repeat(source, f"{column} {name}", records, given, len(readers) == 1)

    def _in_columns(
        self, source: str, named: Mapping[str, Sequence[str]], kept: Sequence[int]
    ) -> Iterator[Repeat]:
        """Yield the repeats that the `kept` rows have in other columns or files."""
        first, views = self.manifests[0], list(self.study.views)
        known = [*first.images, *first.masks, *views]
        named = {columns.find_original(name, known, source): each for name, each in named.items()}
        named = {
            columns.resolve_mask_column(n, each, source, first): each for n, each in named.items()
        }
        for occasion in range(max(map(len, named.values()))):
            here = {name: each[occasion] for name, each in named.items() if occasion < len(each)}
            files = self._files(source, {n: each for n, each in here.items() if n not in views})
            given = [
                self._values(view, here[view], about) if view in here else np.nan * values
                for view, (values, about) in zip(views, self.given, strict=True)
            ]
            records = {
                row: columns.with_files(
                    self.records[row], {name: own[row] for name, own in files.items()}, first.masks
                )
                for row in kept
            }
            repeated = [
                row
                for row, record in records.items()
                if record.images or any(np.isfinite(values[row]).any() for values in given)
            ]
            name = ", ".join(here.values())
            if not repeated:
                raise InputError(f"No row has a {source} in {name}. Fill some in, or leave it out.")
            yield Repeat(
                source, name, [records[row] for row in repeated], [v[repeated] for v in given]
            )

    def _files(self, source: str, named: Mapping[str, str]) -> dict[str, list[Address | None]]:
        """Return the files that stand in for those of each column. A scan brings its own mask."""
        assert self.study.robustness
        scans = {name: each for name, each in named.items() if name in self.manifests[0].images}
        masks = columns.masks_of_scans(scans, self.whole[0], self.study.robustness.patterns)
        brought: dict[str, str] = {}
        for image, (mask, own) in masks.items():
            if mask in named:
                continue
            if own and brought.setdefault(mask, own) != own:
                raise InputError(
                    f"The repeats have masks of their own in {brought[mask]} and {own}, but the "
                    f"originals share '{mask}'. Give each a column, as in '{image}_mask'."
                )
            if not own and source == RETEST:
                self.notes.append(
                    f"The scans in {scans[image]} have no masks of their own, so they are measured "
                    f"with those in '{mask}'. Unless they are registered to the first scans, add "
                    f"a column '{scans[image]}_mask'."
                )
        named = brought | dict(named)
        return {
            name: columns.files_in(self.whole, each, self.problems) for name, each in named.items()
        }

    def _values(self, view: str, pattern: str, about: Sequence[FeatureInfo]) -> Floats:
        rules = ColumnRules.of_study(self.study, ())
        repeat = given_view(view, [pattern], self.whole, rules, self.notes)
        return columns.match_repeat_columns(
            about, self.study.views[view], repeat, pattern, self.notes
        )


def _as_repeat_of(original: ManifestRow, row: ManifestRow) -> ManifestRow:
    """Return a row's files and cells under the names and the label of its original."""
    return replace(
        original,
        place=row.place,
        patch=row.patch,
        images=row.images,
        masks=row.masks,
        cells=row.cells,
    )
