"""The settings that choose an extractor's filtered images, and the making of those images."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, field_validator, model_validator
from pydantic_core import to_json, to_jsonable_python

from fusion import InputError, Region, Step, create
from fusion_plugins.extractors.preprocessing import filters
from fusion_plugins.extractors.preprocessing.settings import Positive, Preprocessed
from fusion_plugins.extractors.texture.levels.settings import ONE_OR_MORE, Levels
from fusion_plugins.steps.filters.base import WHOLE_AXIS, ConvolutionalFilter, Filter
from fusion_plugins.steps.filters.wavelet import WaveletName


def _as_list(value: Any) -> Any:
    """Return one filter as a list of one, and NumPy's numbers among the settings as Python's."""
    filters = [value] if isinstance(value, str | Mapping) else value
    return to_jsonable_python(filters, fallback=_from_numpy)


def _from_numpy(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise ValueError("give each filter as a name, or as a table of plain settings")
    return value.tolist()


class Filtered(Preprocessed):
    """The base of extractors that can also measure filtered images."""

    log_sigma: Annotated[tuple[Positive, ...], ONE_OR_MORE] = ()
    """Also measure PyRadiomics' Laplacian of Gaussian at these scales, in the unit of length."""
    wavelet: WaveletName | None = None
    """Also measure each band of this wavelet, such as "coif1" or "haar", as PyRadiomics does."""
    filters: Annotated[tuple[str | dict[str, Any], ...], BeforeValidator(_as_list)] = ()
    """Also measure the responses of these filter steps. Each is a name, or { use = NAME, ... }."""
    filter_bins: Levels | None = None
    """The number of bins in every filtered image. By default they are binned like the image, but
    the responses of `filters` get 32 bins where `bin_width` does not suit their unit."""

    @field_validator("log_sigma")
    @classmethod
    def _check_distinct(cls, sigmas: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(sigmas)) < len(sigmas):
            raise ValueError("give each scale only once")
        return sigmas

    @model_validator(mode="after")
    def _check_filters(self) -> Self:
        names = self.filtered_names(3)
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"give each filter only once, but {twice[0]} comes twice")
        return self

    def works_by_slice(self) -> bool:
        """Return whether filters work within each slice of a volume, unless they say otherwise."""
        return False

    def filter_uses(self) -> list[str]:
        """Return the step that each of `filters` names."""
        return [each if isinstance(each, str) else each["use"] for each in self.filters]

    def chosen_filters(self) -> list[Filter]:
        by_slice = self.works_by_slice()
        return [_create_filter(to_json(each), by_slice) for each in self.filters]

    def pinned(self) -> Mapping[str, Any]:
        """Spell out every setting of `filters`, so that a predictor outlives their defaults."""
        in_full = [
            {"use": use, **made.model_dump(mode="json", exclude={"keep_original"})}
            for use, made in zip(self.filter_uses(), self.chosen_filters(), strict=True)
        ]
        return {"filters": in_full} if in_full else {}

    def filtered_names(self, ndim: int) -> list[str]:
        axes = 2 if self.works_by_slice() else ndim
        bands = filters.wavelet_names(axes) if self.wavelet else []
        chosen = (name for each in self.chosen_filters() for name in each.names(ndim))
        return [*map(filters.log_name, self.log_sigma), *bands, *chosen]

    def with_only(self, names: set[str], ndim: int) -> Self:
        """Return a copy without the filters that make none of these `filtered_names`."""
        bands = filters.wavelet_names(2 if self.works_by_slice() else ndim)
        made = zip(self.filters, self.chosen_filters(), strict=True)
        kept = {
            "log_sigma": tuple(each for each in self.log_sigma if filters.log_name(each) in names),
            "wavelet": self.wavelet if names & set(bands) else None,
            "filters": tuple(given for given, each in made if names & set(each.names(ndim))),
        }
        return self.model_copy(update=kept)

    def filtered_images(
        self, ready: Region, original: Callable[[], Region]
    ) -> Iterator[tuple[Region | None, Filter | None]]:
        """Yield each image of `filtered_names`, with its filter if that is one of `filters`.

        `ready` is the resampled and resegmented region, and `original` gives it from before that.
        The filters of IBSI read as far as they reach, and PyRadiomics' only as far as `margin`.
        """
        for sigma in self.log_sigma:
            yield filters.laplacian_of_gaussian(ready, sigma), None
        if self.wavelet:
            axes = 2 if self.works_by_slice() else ready.image.ndim
            yield from ((band, None) for band in filters.wavelet_bands(ready, self.wavelet, axes))
        chosen = self.chosen_filters()
        reaches = [
            WHOLE_AXIS if each.wraps() else max(each.reach(ready.spacing))
            for each in chosen
            if isinstance(each, ConvolutionalFilter)
        ]
        wide = ready
        if self.resample and (reach := max(reaches, default=0)) > self.margin:
            wide = self.widened(original(), ready, reach)
        for each in chosen:
            seen = wide if isinstance(each, ConvolutionalFilter) else ready
            yield from ((response, each) for response in each.filter_region(seen))


@lru_cache(maxsize=256)
def _create_filter(written: bytes, by_slice: bool) -> Filter:
    """Create a filter from the JSON form of its name, or of its table of settings."""
    # The feature cache watches the modules that are imported, but not those found by a name.
    from fusion_plugins.steps.filters import fourier, gabor, laplacian, laws, mean, simple, wavelet

    given = json.loads(written)
    settings = {"use": given} if isinstance(given, str) else given
    if not isinstance(name := settings.pop("use", None), str):
        raise InputError('Name each of `filters` with `use`, as in { use = "mean", size = 5 }.')
    made = create(Step, name, **settings)
    modules = fourier, gabor, laplacian, laws, mean, simple, wavelet
    if not (isinstance(made, Filter) and inspect.getmodule(type(made)) in modules):
        raise InputError(f"The step {name} is not a built-in filter. List it among the steps.")
    if isinstance(made, ConvolutionalFilter) and "by_slice" not in settings:
        return made.model_copy(update={"by_slice": by_slice})
    return made
