"""Which channels, features and fusion separate your groups, and will that number hold?

The public names are imported on first use, so that `import fusion` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from fusion.analysis.confounding.covariates import Covariate as Covariate
    from fusion.analysis.labelled_rows import LabelledRows as LabelledRows
    from fusion.analysis.row_images import RowImages as RowImages
    from fusion.analysis.small_folds import SmallFold as SmallFold
    from fusion.api import *  # noqa: F403
    from fusion.api.estimators.strategy import StrategyClassifier as StrategyClassifier
    from fusion.api.estimators.strategy import StrategyRegressor as StrategyRegressor
    from fusion.api.plots import *  # noqa: F403
    from fusion.api.segment import evaluate_segmenter as evaluate_segmenter
    from fusion.api.segment import segment as segment
    from fusion.api.segment import train_segmenter as train_segmenter
    from fusion.cohort.images.grids import same_grid as same_grid
    from fusion.cohort.images.read import read_image as read_image
    from fusion.errors import InputError as InputError
    from fusion.errors import PluginError as PluginError
    from fusion.evaluation.data.dataset import Dataset as Dataset
    from fusion.evaluation.search.candidates import Candidate as Candidate
    from fusion.evaluation.search.candidates import Method as Method
    from fusion.features.cache.store import CacheInfo as CacheInfo
    from fusion.features.cache.store import cache_info as cache_info
    from fusion.features.cache.store import clear_cache as clear_cache
    from fusion.features.extraction.from_arrays import extract as extract
    from fusion.features.extraction.recipe import ExtractorSpec as ExtractorSpec
    from fusion.features.table.schema import check_table as check_table
    from fusion.interfaces import *  # noqa: F403
    from fusion.interfaces.summary import Summary as Summary
    from fusion.pipeline.run_view import RunView as RunView
    from fusion.registry import Listing as Listing
    from fusion.registry import add_registry as add_registry
    from fusion.registry import create as create
    from fusion.registry import hookimpl as hookimpl
    from fusion.registry import read_registry as read_registry
    from fusion.report.drawing.render_exhibits import try_exhibits as try_exhibits
    from fusion.segmentation.model import SegmentationModel as SegmentationModel
    from fusion.study import Study as Study

_PUBLIC = {
    "api": "Result check compare demo feature_table group_tests information init load predict run",
    "api.plots": "plot_by_count plot_by_size plot_calibration plot_combinations plot_confusion "
    "plot_decision plot_explanation plot_honest plot_information plot_paths plot_predicted "
    "plot_roc plot_shapley plot_budgets plot_differences plot_picked plot_stability "
    "plot_view_confusions",
    "api.redraw": "redraw",
    "features.extraction.from_arrays": "extract",
    "features.cache.store": "CacheInfo cache_info clear_cache",
    "features.table.schema": "check_table",
    "cohort.images.read": "read_image",
    "cohort.images.grids": "same_grid",
    "errors": "InputError PluginError",
    "interfaces": "Choose Demo Entry Example Exhibit Extractor Floats Fold Integers Lesson "
    "MOST_PIXELS Mask Metric Modality Model Patch Range Reader Region Sample Segmenter Selector "
    "MaskMetric SpectrumMetric Step Strategy Subset Task Training Trial FileColumn TableFormat "
    "MICROMETRES RGB as_image check_size scale_bar spacing_of",
    "interfaces.analysis": "Analysis Findings ReportSection",
    "analysis.small_folds": "SmallFold",
    "evaluation.search.candidates": "Candidate Method",
    "pipeline.run_view": "RunView",
    "report.drawing.render_exhibits": "try_exhibits",
    "analysis.confounding.covariates": "Covariate",
    "evaluation.data.dataset": "Dataset",
    "analysis.labelled_rows": "LabelledRows",
    "analysis.row_images": "RowImages",
    "features.extraction.recipe": "ExtractorSpec",
    "interfaces.summary": "Summary",
    "registry": "Listing add_registry create hookimpl read_registry",
    "segmentation.model": "SegmentationModel",
    "api.segment": "evaluate_segmenter segment train_segmenter",
    "api.estimators.strategy": "StrategyClassifier StrategyRegressor",
    "study": "Study",
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names.split()}


def __dir__() -> list[str]:
    return sorted(_MODULES)


if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'fusion' has no attribute '{name}'")
        globals()[name] = value = getattr(import_module(f"fusion.{_MODULES[name]}"), name)
        return value
