"""The interface of extractors, which measure features."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from numpy.typing import ArrayLike

from fusion.interfaces.entry import Entry
from fusion.interfaces.exhibit import Exhibit
from fusion.interfaces.sample import Region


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
    is_additive: ClassVar[bool] = False
    """Whether its features are summed over a subject's lesions, as volumes are."""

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

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        """State the features' physical units, which the feature table carries to the figures.

        Parameters
        ----------
        ndim : int
            The number of dimensions of the regions, 2 or 3.
        length : str
            The unit of the regions' `spacing`: "µm", "mm", or "pixel" where none is stated.
        value : str
            The unit of the pixel values, such as "HU" or "ns", from the channel's attribute
            `value_unit`. It is "" if that is unknown, or differs between the view's channels.

        Returns
        -------
        mapping of str to str
            The unit of each feature that has one, as in ``{"area": f"{length}²", "mean": value}``.
        """
        return {}
