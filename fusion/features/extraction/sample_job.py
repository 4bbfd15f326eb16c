"""The tasks that turn one sample's files into features. None of them returns pixels."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache as once
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fusion.cohort.images.common_form import Forms
from fusion.cohort.manifest.file_columns import mask_columns
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError
from fusion.features.cache.keys import module_key
from fusion.features.cache.store import Cache, check_unchanged, content_digest, digest, identity
from fusion.features.extraction.blocks import Block, blocks_of
from fusion.features.extraction.by_window import WindowedSample, read_alike
from fusion.features.extraction.measure import measure, zeros
from fusion.features.extraction.open_sample import open_sample, screen_sample
from fusion.features.extraction.patch_layout import open_noting_layout
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.apply_steps import PreparedSample, SampleInfo
from fusion.features.inspection.stored_bands import Band
from fusion.spelling import normalise_name as spelling

T = TypeVar("T")


@dataclass(frozen=True)
class Measurement:
    facts: SampleInfo
    blocks: list[list[Block]]
    """The blocks of each of the recipe's extractors."""

    @property
    def rows(self) -> int:
        return max((len(block.values) for blocks in self.blocks for block in blocks), default=1)


class ScreenedSample(NamedTuple):
    """A sample whose files could be read."""

    record: ManifestRow
    """Its row, with the digests of its files."""
    pixels: Mapping[str, str]
    """A digest of each image that is not blank, by column."""
    forms: Forms


@dataclass(frozen=True)
class PendingSample:
    """A sample whose files proved usable."""

    record: ManifestRow
    outline: Measurement
    """The sample's measurement, with zeros for the features that are yet to be measured."""
    pending: dict[int, str]
    """The cache key of each extractor that is yet to be run, by its position in the recipe."""


@dataclass(frozen=True)
class ExtractionJob:
    recipe: Recipe
    cache: Cache | None
    preparation_key: str
    extractor_keys: Sequence[str]
    is_provisional: bool = False
    """Whether the cohort's form is yet to be decided. A sample may then come from the cache in any
    form, and the caller checks it with `read_alike`."""
    fitted: Mapping[tuple[str, int], Mapping[str, Any]] = field(default_factory=dict)
    """The settings that steps took from the cohort, by each step's modality and position."""
    fitted_extractors: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    """The settings that extractors took from the cohort, by their position in the recipe."""

    @classmethod
    def of(cls, recipe: Recipe, cache: Cache | None) -> ExtractionJob:
        if cache is None:
            return cls(recipe, None, "", [""] * len(recipe.wanted))
        loader = recipe.loader
        preparation = digest(
            module_key(__name__),
            [identity(entry) for entry in (*loader.readers.readers, *recipe.preparation)],
            {name: [each.keys for each in own] for name, own in recipe.step_scopes.items()},
            [(source.name, dict(source.bands), source.prefix) for source in loader.sources],
            [loader.images, loader.masks, loader.reserved_masks, asdict(loader.choices)],
        )
        keys = [digest(identity(each.extractor), each.name, each.reach) for each in recipe.wanted]
        return cls(recipe, cache, preparation, keys)

    def screen(self, record: ManifestRow) -> ScreenedSample | list[str]:
        """Read the sample's files without preparing it, or say what is wrong with them."""
        return self._tried(self._screen, record)

    def open(self, record: ManifestRow, measuring: bool = False) -> PendingSample | list[str]:
        """Prepare the sample, or say what is wrong with it.

        With `measuring`, also run the extractors that need not wait for the cohort's ranges.
        """
        return self._tried(partial(self._open, measuring=measuring), record)

    def finish(self, opened: PendingSample) -> Measurement | list[str]:
        """Measure the pending features, or return why an extractor refuses the sample."""
        try:
            return self._measured(opened, lambda: open_sample(self.recipe, opened.record)[0])
        except InputError as error:
            return [f"{opened.record.place}: {error}"]

    def _tried(self, task: Callable[[ManifestRow], T], record: ManifestRow) -> T | list[str]:
        try:
            return task(record)
        except (InputError, PermissionError) as error:
            causes = [_cause(error), *self._faults_by_column(record)]
            return [f"{record.place}: {cause}" for cause in causes]

    def _measured(
        self, opened: PendingSample, sample: Callable[[], PreparedSample | WindowedSample]
    ) -> Measurement:
        facts, blocks, keys = opened.outline.facts, list(opened.outline.blocks), {}
        for number, key in opened.pending.items():
            if self.recipe.wanted[number].extractor.needs_range:
                key = self._with_ranges(digest(key, facts.conversions), blocks[number])
                if self.cache and (kept := self.cache.get(key)):
                    blocks[number] = _from_cache(*kept)[1]
                    continue
            keys[number] = key
        if keys:
            wanted = [self.recipe.wanted[number] for number in keys]
            _, found = blocks_of(sample(), wanted, measure, self.recipe.ranges)
            check_unchanged(opened.record.digests)
            plain_facts = asdict(facts)
            for (number, key), each in zip(keys.items(), found, strict=True):
                blocks[number] = each
                if self.cache:
                    self.cache.put(key, *_for_cache(plain_facts, each))
        return Measurement(facts, blocks)

    def _with_ranges(self, key: str, outline: Sequence[Block]) -> str:
        ranges = {spelling(name): each for name, each in self.recipe.ranges.items()}
        return digest(key, [ranges.get(spelling(name)) for b in outline for name in b.extents])

    def _keyed(self, record: ManifestRow) -> tuple[ManifestRow, list[str]]:
        """Return the row with its files' digests, and the cache key of each extractor."""
        record, key = self.key_of(record)
        return record, [key and digest(key, each) for each in self.extractor_keys]

    def key_of(self, record: ManifestRow) -> tuple[ManifestRow, str]:
        """Return the row with its files' digests, and the cache key of the prepared sample."""
        sample_key = ""
        files = {**record.images, **record.masks}
        for column, others in record.other_masks.items():
            files |= {f"other {column} {at}": each for at, each in enumerate(others)}
        parts = {name: self.recipe.loader.readers.files(each.path) for name, each in files.items()}
        digests = {
            file: record.digests.get(file) or content_digest(file)
            for file in dict.fromkeys(chain(*parts.values()))
        }
        if self.cache:
            contents = [
                (name, address.part, os.path.relpath(file, address.path.parent), digests[file])
                for name, address in files.items()
                for file in parts[name]
            ]
            given = dict(record.cells), sorted(record.known)
            sample_key = digest(self.preparation_key, record.sample, contents, *given)
        return replace(record, digests=digests), sample_key

    def _screen(self, record: ManifestRow) -> ScreenedSample:
        record, keys = self._keyed(record)
        if self.cache and (kept := next(filter(None, map(self.cache.get, keys)), None)):
            facts = _from_cache(*kept)[0]
            return ScreenedSample(record, facts.pixels, facts.forms)
        return ScreenedSample(record, *screen_sample(self.recipe, record))

    def _open(self, record: ManifestRow, measuring: bool) -> PendingSample:
        record, keys = self._keyed(record)
        cache, wanted = self.cache, self.recipe.wanted
        kept = {n: _from_cache(*e) for n, key in enumerate(keys) if cache and (e := cache.get(key))}
        is_whole = len(kept) == len(keys) and all(f == kept[0][0] for f, _ in kept.values())
        if not (self.is_provisional and is_whole):
            kept = {n: each for n, each in kept.items() if read_alike(self.recipe, each[0])}
        blocks = {number: each for number, (_, each) in kept.items()}
        new = [number for number in range(len(wanted)) if number not in kept]
        ranged = [number for number, each in enumerate(wanted) if each.extractor.needs_range]
        opening = once(partial(open_noting_layout, self.recipe, record))
        if kept and not new:
            facts = kept[0][0]
        else:
            sample, stored, layout = opening()
            facts, outlines = blocks_of(sample, [wanted[number] for number in new], zeros, {})
            facts = replace(facts, **vars(stored), layout=layout)
            blocks.update(zip(new, outlines, strict=True))
        for number in ranged:
            # Its features' key waits for the cohort's ranges, so this one holds the outline.
            if cache and number in new:
                check_unchanged(record.digests)
                narrow = list(map(_one_column, blocks[number]))
                cache.put(keys[number], *_for_cache(asdict(facts), narrow))

        outline = Measurement(facts, [blocks[number] for number in range(len(wanted))])
        pending = {number: keys[number] for number in sorted({*new, *ranged})}
        given = set(map(spelling, self.recipe.ranges))
        ready = {
            number: pending.pop(number)
            for number in (new if measuring else ())
            if all(spelling(name) in given for each in blocks[number] for name in each.extents)
        }
        outline = self._measured(PendingSample(record, outline, ready), lambda: opening()[0])
        return PendingSample(record, outline, pending)

    def _faults_by_column(self, record: ManifestRow) -> list[str]:
        """Try each column alone, since loading a row stops at its first bad file."""
        loader, causes = self.recipe.loader, []
        for column, address in record.images.items():
            own = [name for name in mask_columns(column, loader.masks) if name in record.masks]
            masks = {name: record.masks[name] for name in own}
            try:
                alone = replace(record, images={column: address}, masks=masks)
                screen_sample(replace(self.recipe, loader=replace(loader, sources=[])), alone)
            except (InputError, PermissionError) as error:
                causes.append(_cause(error))
        return causes


def _cause(error: InputError | PermissionError) -> str:
    if isinstance(error, PermissionError):
        return f"{error.filename} cannot be opened. Check its permissions."
    return str(error)


def _one_column(outline: Block) -> Block:
    return replace(outline, values=outline.values[:, :1])


def _for_cache(facts: dict[str, Any], blocks: Sequence[Block]) -> tuple[Any, dict[str, Any]]:
    about = [{**vars(block), "values": block.values.shape} for block in blocks]
    values = np.concatenate([np.empty(0), *(block.values.ravel() for block in blocks)])
    return {"facts": facts, "blocks": about}, {"values": values}


def _from_cache(content: Any, arrays: Mapping[str, Any]) -> tuple[SampleInfo, list[Block]]:
    blocks, start = [], 0
    for about in content["blocks"]:
        rows, columns = about["values"]
        values = arrays["values"][start : start + rows * columns].reshape(rows, columns)
        start += values.size
        values = np.broadcast_to(values, (rows, len(about["names"])))
        names = list(map(sys.intern, about["names"]))
        blocks.append(Block(**{**about, "names": names, "values": values}))
    bands = {name: Band(**band) for name, band in content["facts"]["bands"].items()}
    return SampleInfo(**{**content["facts"], "bands": bands}), blocks
