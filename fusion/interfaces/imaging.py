"""The interfaces that take a file to its features: Reader, Modality, Step and Extractor."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from numpy.typing import ArrayLike

from fusion.interfaces.entry import Entry
from fusion.interfaces.exhibit import Exhibit
from fusion.interfaces.sample import Region, Sample

if TYPE_CHECKING:
    from xarray import DataArray

CONVENTIONS = 2
"""The newest edition of the rules by which files become images. docs/images.md lists them all."""


class Choose(Protocol):
    """Asks which of a file's scenes, series, variables or structures the user wants."""

    def __call__(
        self,
        names: Sequence[str],
        details: Sequence[str] = (),
        *,
        numbers: Sequence[int] = (),
        default: int | None = None,
    ) -> int:
        """Return the user's choice. If there is no usable one, raise an error that lists them.

        Parameters
        ----------
        names : sequence of str
            What the file holds.
        details : sequence of str
            Text to show beside each name, such as its shape.
        numbers : sequence of int
            The file's own numbers for them, by which users may also choose. By default they are
            counted from 1.
        default : int, optional
            The position to take if the user chose nothing.

        Returns
        -------
        int
            The position in `names`.
        """


class Reader(Entry):
    """Opens one family of image files.

    Every reader is loaded to learn its suffixes, so import the format's library inside `read`.

    Examples
    --------
    >>> class Numbers(fusion.Reader):
    ...     suffixes = (".dat",)
    ...
    ...     def read(self, path, choose):
    ...         return fusion.as_image(np.loadtxt(path, ndmin=2), "yx")
    >>> np.savetxt("scan.dat", np.eye(3))
    >>> Numbers().read(Path("scan.dat"), None).shape
    (3, 3)
    """

    kind = "reader"
    suffixes: ClassVar[tuple[str, ...]]
    """Lower-case endings, such as ".nii.gz". The reader with the longest match reads a file."""
    priority: ClassVar[int] = 0
    """Where the suffixes of several readers match equally well, the highest priority wins."""

    _conventions: int = CONVENTIONS
    _as_mask: bool = False

    @property
    def conventions(self) -> int:
        """The edition of the rules to read by. A stored predictor asks for its own."""
        return self._conventions

    @property
    def as_mask(self) -> bool:
        """Whether the file is wanted as a mask. Its coordinate `alpha` then counts too."""
        return self._as_mask

    @abstractmethod
    def read(self, path: Path, choose: Choose) -> DataArray:
        """Read a file's pixels, with their values unchanged.

        Parameters
        ----------
        path : Path
            The file or folder.
        choose : Choose
            Call it if the file holds several scenes, series or structures.

        Returns
        -------
        DataArray
            The pixels, wrapped by `as_image`.
        """

    def read_level(self, path: Path, choose: Choose, level: int) -> DataArray | None:
        """Read a coarser level of a pyramid.

        Parameters
        ----------
        path : Path
            The file or folder.
        choose : Choose
            Call it if the file holds several scenes, series or structures.
        level : int
            The level, where 0 is the finest.

        Returns
        -------
        DataArray or None
            The pixels, or None if the file has no such level.
        """
        return None

    def read_mask(self, path: Path, choose: Choose, image: DataArray) -> DataArray:
        """Read a file as a mask. Override this for formats that hold drawn regions.

        Parameters
        ----------
        path : Path
            The file or folder.
        choose : Choose
            Call it if the file holds several scenes, series or structures.
        image : DataArray
            One channel of the image, onto whose grid the regions are drawn.

        Returns
        -------
        DataArray
            The mask. By default, what `read` gives.
        """
        return self.read(path, choose)

    def recognises(self, path: Path) -> bool:
        """Return whether it can read `path`, a folder or a file whose suffix no reader lists."""
        return False

    def companions(self, path: Path) -> Sequence[Path]:
        """Return the other files or folders that hold the pixels of `path`, for the cache."""
        return ()


def reader_for(reader: Reader, conventions: int = CONVENTIONS, as_mask: bool = False) -> Reader:
    """Return a copy of a reader that is told how its files are wanted."""
    copy = reader.model_copy()
    copy._conventions, copy._as_mask = conventions, as_mask
    return copy


class Modality(Entry):
    """An imaging method, which turns raw bands into named channels.

    Examples
    --------
    >>> class Ratiometric(fusion.Modality):
    ...     example_bands = ("bound", "free")
    ...
    ...     def channels(self, bands):
    ...         return {"ratio": bands["bound"] / bands["free"]}
    >>> bound, free = (fusion.as_image([[value]], "yx") for value in (6, 2))
    >>> Ratiometric().channels({"bound": bound, "free": free})["ratio"].item()
    3.0
    """

    kind = "modality"
    steps: ClassVar[Sequence[str | Mapping[str, Any]]] = ()
    """Steps for its channels, written as in a study file. They run before the study's own."""
    extractors: ClassVar[Sequence[str | Mapping[str, Any]]] = ()
    """Extractors that its channels get on top of the default feature set."""
    takes_default_extractors: ClassVar[bool] = True
    """Whether the default extractors measure its channels, besides its own `extractors`."""
    example_bands: ClassVar[tuple[str, ...]] = ("image",)
    """Bands that it accepts. `fusion.testing` simulates an image for each."""
    baseline: ClassVar[str] = ""
    """The name of a plain feature that a run should beat: the mean of its first channel."""
    baseline_caution: ClassVar[str] = ""
    """A sentence to show beside the baseline's score."""
    local: ClassVar[bool] = False
    """Whether `channels` and `rescale` work pixel by pixel, so that they can be given windows."""

    @abstractmethod
    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        """Compute one sample's channels from its bands.

        Parameters
        ----------
        bands : mapping of str to DataArray
            The images as they were read, by the band's name.

        Returns
        -------
        mapping of str to DataArray
            Named (y, x) or (z, y, x) images, on the first band's grid.
        """

    def proposed_steps(self) -> Sequence[str | Mapping[str, Any]]:
        """Return `steps`. Override this if the steps depend on the modality's settings."""
        return self.steps


class Step(Entry):
    """Prepares a sample: filters images, draws masks or lays out patches.

    Examples
    --------
    >>> from dataclasses import replace
    >>> class Clip(fusion.Step):
    ...     highest: int = 100
    ...
    ...     def apply(self, sample):
    ...         images = {name: a.clip(max=self.highest) for name, a in sample.images.items()}
    ...         return replace(sample, images=images)
    >>> sample = fusion.Sample("a", {"ct": fusion.as_image([[5, 500]], "yx")})
    >>> Clip().apply(sample).images["ct"].values.tolist()
    [[5, 100]]
    """

    kind = "step"
    segments: ClassVar[bool] = False
    """Whether it runs a segmenter. `fusion segment` stops before the first step that does."""
    lays_out: ClassVar[bool] = False
    """Whether it does nothing but lay out patches. It must do so quickly, from the masks alone,
    and in the same way for all channels on one grid. For a large image it is then given blank
    channels, and masks that may be Dask arrays."""

    @abstractmethod
    def apply(self, sample: Sample) -> Sample:
        """Apply the step to one sample.

        Parameters
        ----------
        sample : Sample
            The sample after the earlier steps. It must be left as it is.

        Returns
        -------
        Sample
            A new sample, made with `dataclasses.replace`.
        """

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        """Show what the step did, for the report.

        Parameters
        ----------
        examples : mapping of str to (Sample, Sample)
            A few samples by name, as they were before and after the step.

        Returns
        -------
        sequence of Exhibit
        """
        return ()


class Extractor(Entry):
    """Measures regions of images, and gives a row of features for each.

    Examples
    --------
    >>> class Bright(fusion.Extractor):
    ...     above: float = 10
    ...
    ...     def features(self, ndim):
    ...         return ["share"]
    ...
    ...     def extract(self, regions):
    ...         return [[np.mean(region.values > self.above)] for region in regions]
    >>> fusion.extract([np.array([[0, 0], [0, 50]])], Bright())["share"].tolist()
    [0.25]
    """

    kind = "extractor"
    level: ClassVar[Literal["patch", "object", "sample"]] = "patch"
    """A sample-level extractor sees the whole region, and its values repeat over the patches.
    An object-level one sees each patch that has a mask of its own, and otherwise the whole."""
    needs_channels: ClassVar[tuple[str, ...]] = ()
    """Channels to measure together, as a view of their own. By default each is measured alone."""
    needs_masks: ClassVar[tuple[str, ...]] = ()
    """The names of masks that it needs in `Region.masks`."""
    reads_context: ClassVar[bool] = False
    """Whether pixels outside the mask can change its values, as they do through a filter."""
    reads_masks: ClassVar[bool] = False
    """Whether a channel may itself be a mask or a label image. If no extractor of a study says so,
    a column of masks is not taken for images."""
    needs_range: ClassVar[bool] = False
    """Whether it is told each channel's intensity range across the cohort, in `Region.ranges`."""

    @abstractmethod
    def features(self, ndim: int) -> Sequence[str]:
        """Name the features.

        Parameters
        ----------
        ndim : int
            The number of dimensions of the regions, 2 or 3.

        Returns
        -------
        sequence of str
            One name for each column that `extract` returns.
        """

    @abstractmethod
    def extract(self, regions: Sequence[Region]) -> ArrayLike:
        """Measure a batch of regions. A row must not depend on the other regions in the batch.

        Parameters
        ----------
        regions : sequence of Region
            They all have the same number of dimensions, and none is empty.

        Returns
        -------
        array-like
            A (regions, features) array, with NaN where a value is undefined.
        """

    def views(self, origins: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
        """Choose which of a sample's channels are measured together.

        Parameters
        ----------
        origins : mapping of str to str
            Each channel's modality, or its manifest column if it has no modality.

        Returns
        -------
        mapping of str to sequence of str
            The channels of each view. The view "" is given the extractor's name.
        """
        if not self.needs_channels:
            return {channel: [channel] for channel in origins}
        return {"": self.needs_channels} if set(self.needs_channels) <= origins.keys() else {}

    def masks_for(self, view: str, present: Sequence[str]) -> Mapping[str, str] | None:
        """Choose the masks that it uses if they are present, but can do without.

        Parameters
        ----------
        view : str
            The view that is about to be measured.
        present : sequence of str
            The sample's masks on the view's grid, other than the channels' own regions.

        Returns
        -------
        mapping of str to str, or None
            For each key that it wants in `Region.masks`, a name from `present`. None leaves the
            view out.
        """
        return {}

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        """Show what the extractor sees, for the report.

        Parameters
        ----------
        examples : mapping of str to Region
            A few typical regions, each under a caption that says what it is.

        Returns
        -------
        sequence of Exhibit
        """
        return ()

    def tags(self, feature: str) -> Mapping[str, str]:
        """Return a feature's labels, such as {"scale": "fine"}, by which `--by` forms views."""
        return {}
