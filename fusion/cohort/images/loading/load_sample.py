"""Loads one row of the manifest: files to bands, bands to channels, and masks onto their grids."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from fusion.cohort.images.address import Address
from fusion.cohort.images.axes import split_channels
from fusion.cohort.images.common_form import CommonForm
from fusion.cohort.images.decays import decays_of, photons_of, without_decays
from fusion.cohort.images.foreground.canvas import CANVAS, Specimen
from fusion.cohort.images.loading.band_names import with_aliases
from fusion.cohort.images.loading.load_mask import load_mask
from fusion.cohort.images.loading.loaded import Correct, Loaded
from fusion.cohort.images.loading.modality_bands import ModalityBands
from fusion.cohort.images.orientation import AS_STORED, Reordering, in_anatomical_order
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.images.stacks import gather_stacks, overview_of, spread_stacks, stack_of
from fusion.cohort.images.windows import whole
from fusion.cohort.manifest.file_columns import mask_columns
from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.masks.of_sample import SampleMasks, region_columns
from fusion.cohort.masks.ratio_regions import follow_outline
from fusion.errors import InputError, nearest
from fusion.interfaces import Sample
from fusion.interfaces.imaging.band_options import HasCalibrations
from fusion.interfaces.optional import KeepsVoxelOrder, NeedsMasks
from fusion.spelling import normalise_name

if TYPE_CHECKING:
    from xarray import DataArray

    from fusion.cohort.masks.of_sample import Masking

NO_MASK = "its mask's cell is empty"


@dataclass(frozen=True)
class Loader:
    readers: Readers
    sources: Sequence[ModalityBands]
    fallback: ModalityBands
    """The modality for the bands that no source claims."""
    images: Sequence[str]
    masks: Sequence[str]
    choices: ReadOptions
    common: CommonForm = field(default_factory=CommonForm)
    reserved_masks: Sequence[str] = ()
    """The masks that a step or an extractor asks for. They are regions only if named for a
    column.
    """
    keeps_padding: bool = False
    """Whether images stay as their files have them, so that masks drawn on them fit the files."""
    finds_other_regions: bool = False
    """Whether masked images get the coordinate `other_regions`, if they show other lesions."""
    stacks: Sequence[str] = ()
    """The columns whose bands stay together. By default, those whose modality asks for it."""
    decays: Sequence[str] = ()
    """The columns whose files may hold decays. By default, those whose modality takes them."""

    def __post_init__(self) -> None:
        asked = {normalise_name(source.name) for source in self.sources if source.takes_stack}
        stacks = self.stacks or [name for name in self.images if normalise_name(name) in asked]
        object.__setattr__(self, "stacks", stacks)
        timed = (each for each in self.sources if each.takes_decays)
        asked = {normalise_name(name) for s in timed for name in (s.name, *s.bands.values())}
        decays = self.decays or [name for name in self.images if normalise_name(name) in asked]
        object.__setattr__(self, "decays", decays)

    @property
    def calibrations(self) -> set[str]:
        """The columns whose files calibrate a modality, and so may be shared by subjects."""
        named = {
            normalise_name(column)
            for source in self.sources
            for band, column in source.bands.items()
            if isinstance(source.modality, HasCalibrations) and source.modality.is_calibration(band)
        }
        return {column for column in self.images if normalise_name(column) in named}

    @property
    def removes_padding(self) -> bool:
        return self.choices.conventions > 1 and not self.keeps_padding

    def without(self, columns: Collection[str]) -> Loader:
        """Return a loader that reads none of these columns."""
        images, masks = ([c for c in own if c not in columns] for own in (self.images, self.masks))
        return replace(self, images=images, masks=masks)

    def load(self, record: ManifestRow) -> Loaded:
        return self.assemble(record, self.in_memory(record, self.open(record)))

    def open(self, record: ManifestRow) -> dict[str, DataArray]:
        """Open the image of each column that is to be measured. Large images may be lazy."""
        missing = self._missing(record)
        images = {}
        for column in (column for column in self.images if column not in missing):
            is_stack = column in self.stacks
            choices = replace(self.choices, stack=is_stack, decays=column in self.decays)
            image = self.readers.read(address := record.images[column], choices, not is_stack)
            with blaming(address, address.path):
                image = overview_of(image) if is_stack else photons_of(image)
                if choices.decays:
                    image = image.assign_attrs(file_name=address.path.name)
                images[column] = self.common.apply(column, image)
        return images

    def in_memory(
        self, record: ManifestRow, images: Mapping[str, DataArray]
    ) -> dict[str, DataArray]:
        found = {}
        for column, image in images.items():
            with blaming(address := record.images[column], address.path):
                found[column] = whole(image)
        return found

    def assemble(
        self,
        record: ManifestRow,
        opened: Mapping[str, DataArray],
        mask: Masking | None = None,
        correct: Correct | None = None,
    ) -> Loaded:
        """Build the sample's channels and masks from images that are in memory.

        If the images are windows of larger ones, pass a `mask` function that returns the same
        window.
        """
        loaded = Loaded(missing=self._missing(record))
        find = Specimen.in_window if mask else Specimen.on_canvas
        specimen = find(opened) if self.removes_padding else Specimen(opened)
        bands, columns = _split_into_bands(specimen.images)
        loaded.padded = {n for n, b in bands.items() if CANVAS in b.attrs or n in specimen.padding}
        chosen = self._share_out(columns, complete=not loaded.missing)
        if loaded.missing and self.sources:
            loaded.lacks_first = all(source is not self.sources[0] for source, _ in chosen)
        elif loaded.missing:
            loaded.lacks_first = self.images[0] in loaded.missing

        findings: Mapping[str, float] = {}
        if correct:
            planes, origins = spread_stacks(bands, columns)
            shared = self._share_out(origins, complete=not loaded.missing)
            by_source = {each.name: names for each, names in shared if each is not self.fallback}
            sources = {band: name for name, names in by_source.items() for band in names.values()}
            raw = Sample(
                record.sample, with_aliases(planes, origins, by_source), cells=record.cells
            )
            done = correct(replace(raw, incomplete=bool(loaded.missing)), sources, loaded)
            bands, findings = gather_stacks(bands, done.images, origins), done.findings

        reorders = mask is None and self.choices.conventions > 1  # A window keeps its order.
        scans = {columns[name]: band for name, band in bands.items()} if reorders else {}
        masks = SampleMasks(record.masks, self.choices, mask or self.mask, scans)
        used = {band for _, names in chosen for band in names.values()}
        leading = next((band for band in bands if band in used), None)
        regions = set(region_columns(self.images, self.masks))
        grids: dict[str, DataArray] = {}
        for source, names in chosen:
            images, placed = {}, {}
            origin = columns[next(iter(names.values()))] if source is self.fallback else source.name
            channels = self._channels(source, names, bands, columns, reorders)
            forms = {columns[b]: opened[columns[b]].attrs["file_form"] for b in names.values()}
            for channel, image in channels.items():
                applicable = self._regions_of(channel, [origin, *channels], names, columns)
                regions.update(applicable)
                if region := next((name for name in applicable if name in record.masks), None):
                    placed[channel] = masks.region(region, image)
                    loaded.mask_columns[channel] = region
                elif applicable:
                    loaded.missing[channel] = NO_MASK
                    continue
                image = follow_outline(image, placed.get(channel))
                behind = _bands_behind(image.attrs.get("from_band", channel), names)
                loaded.blank.update([channel] if specimen.has_blank(behind) else ())
                image, inside = specimen.leave_out_padding(image, placed.get(channel), behind)
                if region and self.finds_other_regions:
                    others = masks.other_regions(region, record.other_masks.get(region, ()), image)
                    if others.any():
                        image = image.assign_coords(other_regions=(image.dims, others))
                placed.update({} if inside is None else {channel: inside})
                images[channel], loaded.origins[channel] = image, origin
                loaded.forms[channel] = forms
            if images and isinstance(source.modality, NeedsMasks):
                for name in record.masks.keys() & source.modality.needs_masks():
                    placed[name] = masks.named(name, next(iter(images.values())))
                    regions.add(name)
            if images and leading in names.values():
                grids.setdefault(source.name, next(iter(images.values())))
            if earlier := loaded.parts.get(source.name):
                images, placed = {**earlier.images, **images}, {**placed, **earlier.masks}
            loaded.parts[source.name] = Sample(
                record.sample,
                images,
                placed,
                cells=record.cells,
                findings=findings,
                known=record.known,
            )
        for name, grid in grids.items():  # Masks that are no region lie on the leading grid.
            named = {each: masks.named(each, grid) for each in record.masks if each not in regions}
            part = loaded.parts[name]
            loaded.parts[name] = replace(part, masks={**named, **part.masks})
        return replace(loaded, parts=in_anatomical_order(loaded.parts)) if reorders else loaded

    def _share_out(
        self, columns: Mapping[str, str], complete: bool
    ) -> list[tuple[ModalityBands, dict[str, str]]]:
        """Return each source that has all its bands, with the sample's name for each of them.

        A band that no source claims goes to the fallback, on its own.
        """
        unclaimed, chosen = list(columns), []
        for source in self.sources:
            found = self._bands_of(source, columns, complete)
            unclaimed = [band for band in unclaimed if band not in found.values()]
            if found and None not in found.values():
                chosen.append((source, {name: str(band) for name, band in found.items()}))
        # A marker such as CD4+ is named inside its file, and + joins the names of views.
        return chosen + [(self.fallback, {band.replace("+", "plus"): band}) for band in unclaimed]

    def _channels(
        self,
        source: ModalityBands,
        names: Mapping[str, str],
        bands: Mapping[str, DataArray],
        columns: Mapping[str, str],
        reorders: bool,
    ) -> dict[str, DataArray]:
        """Run a source's modality. `names` gives the sample's band for each of the source's."""
        # A mask that does not say where it lies has the voxel order of its own column.
        masked = [band for band in names.values() if mask_columns(columns[band], self.masks)]
        first = bands[(masked or list(names.values()))[0]]
        given = {name: bands[band] for name, band in names.items()}
        if reorders:
            given = {n: Reordering.between(band, first).apply(band) for n, band in given.items()}
        if source.takes_stack:
            given = {name: stack_of(band) for name, band in given.items()}
        unpack = decays_of if source.takes_decays else without_decays
        channels = source.modality.channels({name: unpack(band) for name, band in given.items()})
        modality = source.modality
        as_stored = isinstance(modality, KeepsVoxelOrder) and modality.keeps_voxel_order()
        anatomical = self.choices.conventions > 1 and not as_stored
        plane = first.attrs["plane"] if anatomical else AS_STORED
        kept = {key: first.attrs[key] for key in (CANVAS, "stored_index") if CANVAS in first.attrs}
        return {
            name if name in bands else source.prefix + name: image.assign_attrs(kept, plane=plane)
            for name, image in channels.items()
        }

    def _regions_of(
        self,
        channel: str,
        modality: Sequence[str],
        names: Mapping[str, str],
        columns: Mapping[str, str],
    ) -> list[str]:
        """Return the mask columns that may be a channel's region, with the nearest to it first.

        `modality` has the name of its modality and those of all the modality's channels.
        """
        origins = [columns[band] for band in names.values()]
        if self.choices.conventions == 1:
            return next(filter(None, (mask_columns(each, self.masks) for each in origins)), [])
        own = [columns[names[channel]]] if channel in names else []
        siblings = [band for band, column in columns.items() if column in origins]
        of_columns = region_columns([*own, *origins], self.masks)
        taken = {*self.reserved_masks, *region_columns(self.images, self.masks)}
        free = [name for name in self.masks if name in of_columns or name not in taken]
        return region_columns([channel, *own, *origins, *modality, *names, *siblings], free)

    def _missing(self, record: ManifestRow) -> dict[str, str]:
        missing = {}
        for column in self.images:
            wanted = mask_columns(column, self.masks)
            if column not in record.images:
                missing[column] = "its cell is empty"
            elif wanted and not record.masks.keys() & wanted:
                # Measuring it whole would mix its background into a cohort of masked regions.
                missing[column] = NO_MASK
        return missing

    def _bands_of(
        self, source: ModalityBands, columns: Mapping[str, str], complete: bool
    ) -> dict[str, str | None]:
        """Return the sample's band for each band of the source, or None where its file is
        absent.
        """
        if not source.bands:
            return {
                band: band
                for band, column in columns.items()
                if normalise_name(column) == normalise_name(source.name)
            }
        found: dict[str, str | None] = {}
        for name, wanted in source.bands.items():
            tries = [[wanted], [f"{source.name}_{wanted}"], [f"{c}_{wanted}" for c in self.images]]
            matches = (
                [band for band in columns if normalise_name(band) in map(normalise_name, names)]
                for names in tries
            )
            match = next(filter(None, matches), [])
            if len(match) > 1 or (complete and not match):
                raise InputError(
                    f"The modality {source.name} takes its band {name} from '{wanted}', which is "
                    f"not exactly one column or channel. {nearest(wanted, columns)}"
                )
            found[name] = match[0] if match else None
        return found

    def mask(
        self, address: Address, choices: ReadOptions, grid: DataArray, lazy: bool = False
    ) -> DataArray:
        """Read a mask file, and return its region on the grid of a channel."""
        return load_mask(self.readers, address, choices, grid, lazy)


def _bands_behind(channel: str, names: Mapping[str, str]) -> list[str]:
    """Return the band that a channel is named for, or else all the bands of its modality."""
    own = [band for name, band in names.items() if f"_{channel}".endswith(f"_{name}")]
    return own or list(names.values())


def _split_into_bands(
    images: Mapping[str, DataArray],
) -> tuple[dict[str, DataArray], dict[str, str]]:
    """Return the bands of a sample's images by name, and the column that each comes from."""
    bands, columns = {}, {}
    for column, image in images.items():
        for band, plane in split_channels(image, column).items():
            if band in bands:
                raise InputError(f"Two columns give a band '{band}'. Rename one of them.")
            bands[band], columns[band] = plane, column
    return bands, columns
