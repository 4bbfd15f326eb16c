"""The two tasks that turn one sample's files into features: opening them, and measuring."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from fusion.cohort.file_columns import mask_columns
from fusion.cohort.manifest import Record
from fusion.cohort.names import key as spelling
from fusion.errors import InputError
from fusion.features.bands import Band
from fusion.features.cache import Cache, content_digest, digest, identity
from fusion.features.measure import measure
from fusion.features.preparation import Facts, Prepared, prepare_sample
from fusion.features.ranges import extent
from fusion.features.recipe import Recipe, Wanted
from fusion.features.regions import regions_of
from fusion.interfaces import Extractor, Floats, Range, Region


@dataclass(frozen=True)
class Block:
    """One extractor's features of one view."""

    view: str
    source: str
    names: list[str]
    patches: list[str] | None
    """None for features of the whole sample."""
    augmented: list[bool]
    values: Floats = field(repr=False)
    extents: dict[str, Range | None] = field(default_factory=dict)
    """The range that each of its channels would need, if the extractor needs one."""
    tags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Measurement:
    facts: Facts
    blocks: list[list[Block]]
    """For each of the recipe's extractors."""

    @property
    def rows(self) -> int:
        return max((len(block.values) for blocks in self.blocks for block in blocks), default=1)


@dataclass(frozen=True)
class Opened:
    """A sample whose files proved usable."""

    record: Record
    outline: Measurement
    """With zeros for the features that are yet to be measured."""
    pending: dict[int, str]
    """The cache key of each extractor that is yet to be run, by its position in the recipe."""
    held: Prepared | None


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    cache: Cache | None
    preparation_key: str
    extractor_keys: Sequence[str]

    @classmethod
    def of(cls, recipe: Recipe, cache: Cache | None) -> Job:
        if cache is None:
            return cls(recipe, None, "", [""] * len(recipe.wanted))
        loader = recipe.loader
        preparation = digest(
            [identity(entry) for entry in (*loader.readers.readers, *recipe.preparation)],
            [(source.name, dict(source.bands), source.prefix) for source in loader.sources],
            [loader.images, loader.masks, asdict(loader.choices)],
        )
        keys = [
            digest(identity(each.extractor), each.name, each.source, each.declined)
            for each in recipe.wanted
        ]
        return cls(recipe, cache, preparation, keys)

    def open(self, record: Record, room: int = 0) -> Opened | list[str]:
        """Open the sample, or say what is wrong with it. Up to `room` bytes of pixels are held."""
        try:
            return self._open(record, room)
        except (InputError, PermissionError) as error:
            causes = [_cause(error), *self._faults_by_column(record)]
            return [f"{record.place}: {cause}" for cause in causes]

    def finish(self, opened: Opened) -> Measurement | list[str]:
        """The sample's features, or why an extractor refuses it."""
        facts, blocks = opened.outline.facts, list(opened.outline.blocks)
        prepared = opened.held
        try:
            for number, key in opened.pending.items():
                wanted = self.recipe.wanted[number]
                if wanted.extractor.needs_range:
                    key = self._with_ranges(key, blocks[number])
                    if self.cache and (kept := self.cache.get(key)):
                        blocks[number] = _from_cache(*kept)[1]
                        continue
                prepared = prepared or prepare_sample(self.recipe, opened.record)
                blocks[number] = _extract(prepared, wanted, measure, self.recipe.ranges)
                if self.cache:
                    self.cache.put(key, *_for_cache(facts, blocks[number]))
        except InputError as error:
            return [f"{opened.record.place}: {error}"]
        return Measurement(facts, blocks)

    def _with_ranges(self, key: str, outline: Sequence[Block]) -> str:
        ranges = {spelling(name): each for name, each in self.recipe.ranges.items()}
        return digest(key, [ranges.get(spelling(name)) for b in outline for name in b.extents])

    def _open(self, record: Record, room: int) -> Opened:
        keys = [""] * len(self.extractor_keys)
        files = {**record.images, **record.masks}
        parts = {name: self.recipe.loader.readers.files(each.path) for name, each in files.items()}
        digests = {file: content_digest(file) for file in dict.fromkeys(chain(*parts.values()))}
        if cache := self.cache:
            contents = [
                (name, address.part, os.path.relpath(file, address.path.parent), digests[file])
                for name, address in files.items()
                for file in parts[name]
            ]
            given = dict(record.cells), sorted(record.known)
            sample_key = digest(self.preparation_key, record.sample, contents, *given)
            keys = [digest(sample_key, each) for each in self.extractor_keys]

        prepared, facts, results, pending = None, None, [], {}
        for number, (wanted, key) in enumerate(zip(self.recipe.wanted, keys, strict=True)):
            if cache and (kept := cache.get(key)):
                facts, blocks = _from_cache(*kept)
            else:
                prepared = prepared or prepare_sample(self.recipe, record)
                facts, blocks = prepared.facts, _extract(prepared, wanted, _zeros, {})
                pending[number] = key
            if wanted.extractor.needs_range:
                # Its features' key waits for the cohort's ranges, so this one holds the outline.
                if cache and number in pending:
                    cache.put(key, *_for_cache(facts, [_one_column(each) for each in blocks]))
                pending[number] = key
            results.append(blocks)
        outline = Measurement(facts or prepare_sample(self.recipe, record).facts, results)
        held = prepared if prepared and prepared.nbytes <= room else None
        return Opened(replace(record, digests=digests), outline, pending, held)

    def _faults_by_column(self, record: Record) -> list[str]:
        """Loading stops at a row's first bad file, and there may be more."""
        loader, causes = self.recipe.loader, []
        for column, address in record.images.items():
            own = [name for name in mask_columns(column, loader.masks) if name in record.masks]
            masks = {name: record.masks[name] for name in own}
            try:
                replace(loader, sources=[]).load(
                    replace(record, images={column: address}, masks=masks)
                )
            except (InputError, PermissionError) as error:
                causes.append(_cause(error))
        return causes


def _cause(error: InputError | PermissionError) -> str:
    if isinstance(error, PermissionError):
        return f"{error.filename} cannot be opened. Check its permissions."
    return str(error)


def _zeros(extractor: Extractor, regions: Sequence[Region], ndim: int) -> Floats:
    """In the shape of `measure`'s answer, and taking no memory for each feature."""
    rows = np.array([[0.0 if region.mask.any() else np.nan] for region in regions])
    return np.broadcast_to(rows, (len(regions), len(extractor.features(ndim))))


def _one_column(outline: Block) -> Block:
    return replace(outline, values=outline.values[:, :1])


def _extract(
    prepared: Prepared,
    wanted: Wanted,
    values_of: Callable[[Extractor, Sequence[Region], int], Floats],
    ranges: Mapping[str, Range],
) -> list[Block]:
    blocks = []
    for view, source, patches, regions, channels in regions_of(prepared, wanted, ranges):
        ndim = regions[0].image.ndim
        ranged = channels if wanted.extractor.needs_range else ()
        blocks.append(
            Block(
                view=view,
                source=source,
                names=[sys.intern(str(name)) for name in wanted.extractor.features(ndim)],
                patches=[patch.name for patch in patches] or None,
                augmented=[patch.augmented for patch in patches] or [False],
                values=values_of(wanted.extractor, regions, ndim),
                extents={name: extent(prepared.regions[name]) for name in ranged},
                tags=dict(wanted.extractor.view_tags(view, ndim)),
            )
        )
    return blocks


def _for_cache(facts: Facts, blocks: Sequence[Block]) -> tuple[Any, dict[str, Any]]:
    about = [{**vars(block), "values": block.values.shape} for block in blocks]
    values = np.concatenate([np.empty(0), *(block.values.ravel() for block in blocks)])
    return {"facts": asdict(facts), "blocks": about}, {"values": values}


def _from_cache(content: Any, arrays: Mapping[str, Any]) -> tuple[Facts, list[Block]]:
    blocks, start = [], 0
    for about in content["blocks"]:
        rows, columns = about["values"]
        values = arrays["values"][start : start + rows * columns].reshape(rows, columns)
        start += values.size
        values = np.broadcast_to(values, (rows, len(about["names"])))
        names = list(map(sys.intern, about["names"]))
        blocks.append(Block(**{**about, "names": names, "values": values}))
    bands = {name: Band(**band) for name, band in content["facts"]["bands"].items()}
    return Facts(**{**content["facts"], "bands": bands}), blocks
