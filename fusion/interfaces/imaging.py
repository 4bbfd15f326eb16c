"""From a file to features: Reader, Modality, Step and Extractor."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from numpy.typing import ArrayLike, NDArray

from fusion.interfaces.entry import Entry, Mask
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
        """The position in `names`. With no usable choice, the user is shown them with `details`.

        A user may also choose by number: by `numbers` if the file gives its own, or else from 1.
        `default` is the position to take where the user chose nothing.
        """


class Reader(Entry):
    """Opens one family of image files.

    Every reader is loaded to learn its suffixes, so import the format's library in `read`.
    """

    kind = "reader"
    suffixes: ClassVar[tuple[str, ...]]
    """Lower-case endings, such as ".nii.gz". The reader with the longest match reads a file."""
    priority: ClassVar[int] = 0
    """Among equal matches, the highest wins."""

    _conventions: int = CONVENTIONS
    _as_mask: bool = False

    @property
    def conventions(self) -> int:
        """The edition of the rules to read by. A stored predictor asks for the one it learnt by."""
        return self._conventions

    def with_conventions(self, edition: int) -> Self:
        """Return a copy that reads by this edition of the rules."""
        reader = self.model_copy()
        reader._conventions = edition
        return reader

    @property
    def as_mask(self) -> bool:
        """Whether the file is wanted as a mask. Its coordinate `alpha` then counts too."""
        return self._as_mask

    def for_masks(self) -> Self:
        """Return a copy that reads its files as masks."""
        reader = self.model_copy()
        reader._as_mask = True
        return reader

    @abstractmethod
    def read(self, path: Path, choose: Choose) -> DataArray:
        """The file's pixels, unchanged, wrapped by `as_image`."""

    def read_level(self, path: Path, choose: Choose, level: int) -> DataArray | None:
        """As `read`, from a coarser level of a pyramid, where 0 is the finest. None if absent."""
        return None

    def read_mask(self, path: Path, choose: Choose, image: DataArray) -> DataArray:
        """The file as a mask for the one-channel `image`: drawn regions go onto its grid."""
        return self.read(path, choose)

    def recognises(self, path: Path) -> bool:
        """Whether it reads a folder, or a file whose suffix no reader lists."""
        return False

    def companions(self, path: Path) -> Sequence[Path]:
        """Other files, or folders of them, that hold the pixels. The cache watches them too."""
        return ()


class Modality(Entry):
    """An imaging method: it turns raw bands into named channels."""

    kind = "modality"
    steps: ClassVar[Sequence[str | Mapping[str, Any]]] = ()
    """Steps for its channels, written as in a study file. They run before the study's own."""
    extractors: ClassVar[Sequence[str | Mapping[str, Any]]] = ()
    """Extractors that its channels get on top of the default feature set."""
    takes_default_extractors: ClassVar[bool] = True
    """If not, the default feature set measures its channels without the built-in defaults."""
    example_bands: ClassVar[tuple[str, ...]] = ("image",)
    """Bands that it accepts. `fusion.testing` simulates an image for each."""
    baseline: ClassVar[str] = ""
    """The name of a plain feature that a run should beat, which `baseline_of` measures."""
    baseline_caution: ClassVar[str] = ""
    """A sentence to show beside the baseline's score."""
    local: ClassVar[bool] = False
    """Whether `channels` and `rescale` work pixel by pixel, so that they can be given windows."""
    anatomical: ClassVar[bool] = True
    """Whether its volumes are put in anatomical order. If not, they keep their files' order."""

    @abstractmethod
    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        """Named (y, x) or (z, y, x) images from one sample's bands, on the first band's grid."""

    def proposed_steps(self) -> Sequence[str | Mapping[str, Any]]:
        """`steps`, unless they depend on its settings."""
        return self.steps

    def rescale(self, channel: DataArray, inside: Mask | None) -> DataArray:
        """A channel as extractors should see it, after the steps. `inside` is its region."""
        return channel

    def baseline_of(self, values: NDArray[Any]) -> float:
        """From a patch's pixels in the first channel, after the steps and before `rescale`."""
        return float(values.mean(dtype=float))


class Step(Entry):
    """Prepares a sample: filters images, draws masks or lays out patches."""

    kind = "step"
    segments: ClassVar[bool] = False
    """Whether it runs a segmenter. `fusion segment` applies only the steps before such a one."""
    lays_out: ClassVar[bool] = False
    """Whether it only lays out patches: quickly, alike on one grid, and from the masks alone.
    For a large image it is then given blank channels, and masks that may be Dask arrays."""

    @abstractmethod
    def apply(self, sample: Sample) -> Sample:
        """A new sample, made with `dataclasses.replace`. The given one stays as it is."""

    def halo(self) -> int | None:
        """For a filter that changes only pixel values: how far it looks along y and x, in pixels.

        A large image is then given to it in windows. With None, the image is read whole.
        """
        return None

    def shares_regions(self) -> bool:
        """Whether a region that it draws on a channel also holds for the rest of its modality."""
        return False

    def needs_columns(self) -> Sequence[str]:
        """Manifest columns of numbers, which it then finds in `Sample.cells`."""
        return ()

    def known_images(self) -> Collection[str]:
        """Digests of the images that it learnt from. `Sample.known` then has the subject's."""
        return ()

    def learnt_conventions(self) -> int | None:
        """The edition of the rules by which the images that it learnt from were read."""
        return None

    def reference_columns(self) -> Collection[str]:
        """Manifest columns that held the answers it learnt. A study reads none of them."""
        return ()

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        """Show what it did to a few samples, given by name as they were before and after it."""
        return ()


class Extractor(Entry):
    """Measures regions."""

    kind = "extractor"
    level: ClassVar[Literal["patch", "object", "sample"]] = "patch"
    """A sample-level extractor sees the whole region, and its values repeat over the patches.
    An object-level one sees each patch that has a mask of its own, and otherwise the whole."""
    needs_channels: ClassVar[tuple[str, ...]] = ()
    """Channels to measure together, as a view of their own. With none, each channel in turn."""
    needs_masks: ClassVar[tuple[str, ...]] = ()
    reads_context: ClassVar[bool] = False
    """Whether pixels outside the mask can change its values, as they do through a filter."""
    reads_masks: ClassVar[bool] = False
    """Whether a channel may itself be a mask or a label image. If no extractor of a study says so,
    a column of masks is not taken for images."""
    needs_range: ClassVar[bool] = False
    """Whether it is told each channel's intensity range across the cohort, in `Region.ranges`."""

    @abstractmethod
    def features(self, ndim: int) -> Sequence[str]:
        """The names of the values that a region with `ndim` dimensions gives."""

    @abstractmethod
    def extract(self, regions: Sequence[Region]) -> ArrayLike:
        """A (regions, features) array, with NaN where a value is undefined.

        The regions have the same number of dimensions, and none is empty. A row must not
        depend on the other regions in the batch.
        """

    def views(self, origins: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
        """The views that it makes of a sample, each with the channels that it measures together.

        `origins` gives each channel's modality, or its manifest column where it has none. The
        view "" takes the extractor's name.
        """
        if not self.needs_channels:
            return {channel: [channel] for channel in origins}
        return {"": self.needs_channels} if set(self.needs_channels) <= origins.keys() else {}

    def masks_for(self, view: str, present: Sequence[str]) -> Mapping[str, str] | None:
        """Masks that it can do without: by their key in `Region.masks`, names from `present`.

        Those are the sample's masks on the view's grid, other than channels' regions. None leaves
        the view out.
        """
        return {}

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        """Show what it sees in a few typical regions, each under a caption that says what it is."""
        return ()

    def tags(self, feature: str) -> Mapping[str, str]:
        """Labels for one feature, such as {"scale": "fine"}, by which `--by` can form views."""
        return {}

    def view_tags(self, view: str, ndim: int) -> Mapping[str, str]:
        """Labels for all its features of one view. A feature's own `tags` take precedence."""
        return {}

    def why_undefined(self, row: Mapping[str, float]) -> str:
        """Why some of a region's features are NaN, for the run's notes: "it has no vessel"."""
        return ""
