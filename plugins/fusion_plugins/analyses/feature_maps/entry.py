"""The analysis that maps the leading features. Its figure is imported only when it is drawn."""

from functools import partial

from pydantic import Field

from fusion import Analysis, Exhibit, Findings, RunView, try_exhibits

NAME, TITLE = "feature_maps", "Where the leading features are high"


class LeadingMaps(Analysis):
    """Maps the features with the smallest p in a sliding window, on typical samples."""

    count: int = Field(3, ge=1, le=12)
    """How many features to map."""
    radius: int | None = Field(None, ge=1, le=30)
    """How many pixels a window reaches from its centre. By default 1 in a volume and 2 in 2D,
    or more where the image is large or the feature needs it."""

    def analyse(self, run: RunView) -> Findings:
        if not run.has_images:
            return Findings()
        return Findings(exhibits=try_exhibits(NAME, TITLE, partial(self._show, run)))

    def _show(self, run: RunView) -> list[Exhibit]:
        from fusion_plugins.analyses.feature_maps import figure, leading, slices

        features = leading.leading_features(run, self.count)
        shown = [(each, slices.map_slices(each, self.radius)) for each in features]
        return [figure.maps_exhibit(NAME, TITLE, shown)] if shown else []
