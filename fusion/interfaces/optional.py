"""Methods that few entries need. An entry opts in by defining one, and subclasses nothing here."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from numpy.typing import NDArray

from fusion.interfaces.entry import Mask

if TYPE_CHECKING:
    from xarray import DataArray

    from fusion.interfaces import Choose, Extractor, Reader
    from fusion.interfaces.sample import Patch, Region, Sample

Stage = Literal["detector", "bands", "channels"]


@runtime_checkable
class Rescales(Protocol):
    """A modality whose extractors should see other values than its steps do."""

    def rescale(self, channel: DataArray, inside: Mask | None) -> DataArray:
        """Return a channel, after the steps, as extractors should see it.

        `inside` is the channel's region, or None if all of it is measured.
        """


@runtime_checkable
class SetsExtractors(Protocol):
    """A modality whose channels are best measured with other settings than an extractor's own."""

    def extractor_settings(self) -> Mapping[str, Mapping[str, Any]]:
        """Return the default settings on its channels, by the name of the extractor.

        What the user sets wins. An extractor may list in `setting_groups` the settings that belong
        together: once the user sets one of a group, the modality sets none of it.
        """


@runtime_checkable
class RescalesForSome(Protocol):
    """A modality whose `rescale` suits only some extractors."""

    def rescales_for(self, name: str, extractor: Extractor) -> bool:
        """Return whether this extractor, registered as `name`, is given the rescaled channels."""


@runtime_checkable
class SkipsFeatures(Protocol):
    """A modality for whose channels some features mean nothing, or mislead."""

    def skipped_features(self, name: str) -> Sequence[str]:
        """Return the features of the extractor `name` that the feature set `default` leaves out.

        They may hold wildcards.
        """


@runtime_checkable
class MeasuresBaseline(Protocol):
    """A modality whose `baseline` is something other than the mean of the pixels."""

    def baseline_of(self, values: NDArray[Any]) -> float:
        """Return it from one patch of the first channel, after the steps and before `rescale`."""


@runtime_checkable
class KeepsVoxelOrder(Protocol):
    """A modality whose volumes must not be put in anatomical order."""

    def keeps_voxel_order(self) -> bool:
        """Return whether its volumes keep the order in which their files store them."""


@runtime_checkable
class LocalFilter(Protocol):
    """A step that changes only pixel values, and can be given a large image in windows."""

    def halo(self) -> int | None:
        """Return how far it looks along y and x, in pixels, or None if it needs the whole image."""


@runtime_checkable
class RunsEarly(Protocol):
    """A step that must see images as they were stored, wherever a study lists it."""

    def stage(self) -> Stage | None:
        """Return when it acts. It must keep the names of the images.

        "detector" and then "bands" come before the modalities. Such a step is given the bands
        without masks, and may only change their values. "channels" comes after the modalities and
        before resampling. None is the stage of any other step.
        """


@runtime_checkable
class FitsCohort(Protocol):
    """A step that takes some of its settings from the training samples, without their labels."""

    def needs_fit(self) -> bool:
        """Return whether those settings are still unset."""

    def summarise(self, sample: Sample) -> Mapping[str, NDArray[Any]]:
        """Return a few small arrays from one sample, which is as `apply` would be given it."""

    def fit(self, summaries: Sequence[Mapping[str, NDArray[Any]]]) -> Mapping[str, Any]:
        """Return the settings as plain data. The run's study file and its predictor keep them."""


@runtime_checkable
class FitsRegions(Protocol):
    """An extractor that takes some of its settings from the training samples, without labels."""

    def needs_fit(self) -> bool:
        """Return whether those settings are still unset."""

    def summarise_region(self, region: Region, parts: int) -> Mapping[str, NDArray[Any]]:
        """Return a few small arrays from a view's whole region, which is not empty.

        A large image comes in `parts` windows, whose arrays are joined along their first axis.
        """

    def fit_subjects(
        self, summaries: Sequence[Sequence[Mapping[str, NDArray[Any]]]]
    ) -> Mapping[str, Any]:
        """Return the settings as plain data, given the summaries of each subject's samples.

        The run's study file and its predictor keep them.
        """


@runtime_checkable
class JoinsGrids(Protocol):
    """An extractor that measures channels together even if they lie on different grids."""

    def join_channels(self, sample: Sample) -> Region:
        """Return a view's channels as one region. `sample` holds those and their masks.

        Once the extractor is fitted, the region must lie on the grid of the first.
        """

    def joined_views(self) -> Mapping[str, Sequence[str]]:
        """Return each view's channels, so that the report does not take it for a single channel."""


@runtime_checkable
class SharesRegions(Protocol):
    """A step that draws a region on some channels of a modality on behalf of all of them."""

    def shares_regions(self) -> bool:
        """Return whether the regions that it draws also narrow the modality's other channels."""


@runtime_checkable
class LocatesPatches(Protocol):
    """A step that bends images before it cuts them, so that its patches lie on no file's grid."""

    def locate_patches(self, sample: Sample) -> Mapping[str, Sequence[Patch]]:
        """Return each channel's patches as they lie in `sample`, which is what the step is given.

        They have the names that `apply` gives them. The evidence maps draw these.
        """


@runtime_checkable
class NotesFindings(Protocol):
    """A step whose `Sample.findings` may call for a note, in `fusion check` and in a run."""

    def note_findings(self, findings: Mapping[str, Sequence[float]]) -> Iterable[str]:
        """Return the notes, given each finding of any step in all the samples that have it."""


@runtime_checkable
class MakesAssumptions(Protocol):
    """An extractor that had to assume something which the user should confirm."""

    def assumptions(self) -> Iterable[str]:
        """Return a note on each. `fusion.extract` gives them as warnings."""


@runtime_checkable
class NeedsColumns(Protocol):
    """A step that reads numbers from the manifest."""

    def needs_columns(self) -> Sequence[str]:
        """Return the columns whose numbers it expects in `Sample.cells`."""


@runtime_checkable
class KnowsImages(Protocol):
    """A step that was trained on images, whose subjects must not be scored."""

    def known_images(self) -> Collection[str]:
        """Return those images' digests. `Sample.known` then holds the ones that its subject has."""


@runtime_checkable
class KnowsConventions(Protocol):
    """A step with `known_images` that an earlier release may have read by other rules."""

    def learnt_conventions(self) -> int | None:
        """Return the edition of the rules by which those images were read, if it is known."""


@runtime_checkable
class KnowsReferences(Protocol):
    """A step that was trained on reference masks, which must not become features."""

    def reference_columns(self) -> Collection[str]:
        """Return the manifest columns that held those masks. A study reads none of them."""


@runtime_checkable
class Resamples(Protocol):
    """An extractor that can bring its regions to a pixel size of its own."""

    def resamples(self) -> bool:
        """Return whether it does. If all do, a study leaves the resampling to them by default."""


@runtime_checkable
class TagsViews(Protocol):
    """An extractor whose tags depend on the view."""

    def view_tags(self, view: str, ndim: int) -> Mapping[str, str]:
        """Return tags for all of a view's features. A feature's own `tags` take precedence."""


@runtime_checkable
class ExplainsGaps(Protocol):
    """An extractor that can tell users why some features are undefined."""

    def why_undefined(self, row: Mapping[str, float]) -> str:
        """Return why this region has NaN features, such as "it has no vessel", or else ""."""


def stage_of(step: object) -> Stage | None:
    """Return when an early step acts, or None for any other step."""
    return step.stage() if isinstance(step, RunsEarly) else None


def halo_of(step: object) -> int | None:
    """Return how far a step looks around a pixel, or None if it needs the whole image."""
    return step.halo() if isinstance(step, LocalFilter) else None


@runtime_checkable
class ConvertsUnits(Protocol):
    """A reader that converts values to a standard unit, and refuses files where it cannot."""

    def in_stored_units(self) -> Reader:
        """Return a copy of the reader that leaves the values in the unit of their file."""


@runtime_checkable
class StatesModality(Protocol):
    """A reader of files that say by which method they were made."""

    def modality_of(self, path: Path, choose: Choose) -> str:
        """Return the name of the modality that suits the file, or "", without reading pixels."""


@runtime_checkable
class GroupsSeries(Protocol):
    """A reader whose files `fusion init` groups by their tags, and not by their names."""

    def series_of(self, path: Path) -> Mapping[str, Any]:
        """Return the `kind` of one file ("image", "mask" or "other") and its `series`' identifier.

        Further keys may be left out: `subject`, `study`, `date` (as 20240312), `method` (such as
        "CT"), `description`, the `name` by which a folder's part is chosen, the number of `frames`,
        the identifier of its `space`, and for a mask the series that it was `drawn_on` and the
        names of its `structures`.
        """


@runtime_checkable
class NeedsMasks(Protocol):
    """A modality whose steps read masks other than its channels' regions."""

    def needs_masks(self) -> Sequence[str]:
        """Return the mask columns that must lie on the grid of its channels."""


@runtime_checkable
class HasPublishedForm(Protocol):
    """An extractor whose defaults depart from the published definition of its features."""

    def published_settings(self) -> Mapping[str, Any]:
        """Return the settings that give the published values, for `fusion.extract` to use."""


@runtime_checkable
class DescribesItself(Protocol):
    """A modality, step or extractor whose settings do not say plainly what it did."""

    def describe_for_methods(self, channels: str) -> str:
        """Return sentences for a paper's methods, or "". `channels` names those it applied to."""


@runtime_checkable
class HasIdleSettings(Protocol):
    """An entry with settings that take effect only together with others."""

    def idle_settings(self) -> Collection[str]:
        """Return the settings that have no effect here, which the text of the methods omits."""
