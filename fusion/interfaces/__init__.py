"""What a plugin implements, and the data that it is given."""

from fusion.interfaces.abilities import (
    ChoosesViews,
    CurveFit,
    DerivedFeatures,
    DescribesFit,
    DirectFit,
    HasLabelFreePart,
    ImpliesByTask,
    LaysOutPatches,
    NeedsOrder,
    NeedsSubjects,
    NeedsViews,
    PredictsStacks,
    ProposesSteps,
    SeparatesObjects,
    ToleratesNoise,
    Voting,
)
from fusion.interfaces.analysis import Analysis, Findings, RecallsSections, ReportSection
from fusion.interfaces.entry import Demo, Entry, Floats, Integers, Mask, Range
from fusion.interfaces.exhibit import Exhibit, scale_bar
from fusion.interfaces.fold import Fitted, Fold, Rows, Subset, Task, Trial
from fusion.interfaces.imaging import CONVENTIONS, Choose, Extractor, Modality, Reader, Step
from fusion.interfaces.learning import FittableStrategy, Metric, Model, SpectrumMetric, Strategy
from fusion.interfaces.sample import (
    MICROMETRES,
    MOST_PIXELS,
    RGB,
    Patch,
    Region,
    Sample,
    as_image,
    check_size,
    spacing_of,
)
from fusion.interfaces.segmentation import Example, Lesson, MaskMetric, Segmenter
from fusion.interfaces.selection import Selector, Training
from fusion.interfaces.tables import FileColumn, TableFormat

INTERFACES: dict[str, type[Entry]] = {
    interface.kind: interface
    for interface in (
        Modality,
        Reader,
        TableFormat,
        Step,
        Segmenter,
        Extractor,
        Strategy,
        Model,
        Selector,
        Metric,
        Analysis,
        Demo,
    )
}

__all__ = [
    "CONVENTIONS",
    "INTERFACES",
    "MICROMETRES",
    "MOST_PIXELS",
    "RGB",
    "Analysis",
    "Choose",
    "ChoosesViews",
    "CurveFit",
    "Demo",
    "DerivedFeatures",
    "DescribesFit",
    "DirectFit",
    "Entry",
    "Example",
    "Exhibit",
    "Extractor",
    "FileColumn",
    "Findings",
    "FittableStrategy",
    "Fitted",
    "Floats",
    "Fold",
    "HasLabelFreePart",
    "ImpliesByTask",
    "Integers",
    "LaysOutPatches",
    "Lesson",
    "Mask",
    "MaskMetric",
    "Metric",
    "Modality",
    "Model",
    "NeedsOrder",
    "NeedsSubjects",
    "NeedsViews",
    "Patch",
    "PredictsStacks",
    "ProposesSteps",
    "Range",
    "Reader",
    "RecallsSections",
    "Region",
    "ReportSection",
    "Rows",
    "Sample",
    "Segmenter",
    "Selector",
    "SeparatesObjects",
    "SpectrumMetric",
    "Step",
    "Strategy",
    "Subset",
    "TableFormat",
    "Task",
    "ToleratesNoise",
    "Training",
    "Trial",
    "Voting",
    "as_image",
    "check_size",
    "scale_bar",
    "spacing_of",
]
