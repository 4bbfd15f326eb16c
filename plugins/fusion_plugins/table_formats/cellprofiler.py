"""The tables of CellProfiler's ExportToSpreadsheet module.

A header is a category and a feature, such as `Intensity_MeanIntensity`. The names of objects can
stand before it, and those of channels after it. Users choose these names, so they can contain any
word, including the name of a category.
"""

import re
from collections.abc import Sequence

from fusion import FileColumn, TableFormat

_OBJECT_NUMBER = re.compile(r"(\w+_)?ObjectNumber")
_NUMBER_OR_POSITION = re.compile(
    r"""(Image|Object|Table)Number(_|$) | Number_Object_Number
    | ^(Image_)?Metadata_ | (^|_)(ExecutionTime|ModuleError)_\d
    | (^|_)Location_(Center|CenterMassIntensity|MaxIntensity)_[XYZ](_|$)
    | AreaShape_(Center|BoundingBoxM(in|ax)imum|SpatialMoment)_
    | TrackObjects_Label | ImageQuality_Scaling | Align_[XY]shift""",
    re.VERBOSE,
)
_MEASUREMENT = re.compile(
    r"""(^|_)(AreaOccupied|AreaShape|Children|Classify|Correlation|Count|Distance|ImageQuality
        |Intensity|Math|Neighbors|ObjectSkeleton|Overlap|RadialDistribution|Skeleton|Texture
        |Threshold|TrackObjects|Worm|Granularity)_""",
    re.VERBOSE,
)
_BOOKKEEPING = re.compile(
    r"""(^|_)(Metadata|(Objects)?(FileName|PathName|URL|Series|Frame|Channel)|MD5Digest|ImageSet
        |Location|Parent|Group_(Index|Number|Length))(_|$)
    | ^(Image_)?(Height|Width|Scaling|ChannelType|[CTZ]|SeriesName)_""",
    re.VERBOSE,
)


class CellProfilerTable(TableFormat):
    """CellProfiler's measurements, with one row for each image or for each object.

    Image, object and parent numbers, metadata, file names and sizes, positions, raw spatial
    moments, timings and errors are not features.
    """

    example_headers = (
        *("ImageNumber", "ObjectNumber", "Metadata_Well", "FileName_DNA", "PathName_DNA"),
        *("Location_Center_X", "AreaShape_Area", "Intensity_MeanIntensity_DNA"),
    )
    metadata_prefix = "Metadata_"

    def recognises(self, headers: Sequence[str]) -> bool:
        return "ImageNumber" in headers

    def measurements(self, headers: Sequence[str]) -> list[str]:
        images = {file.header.partition("FileName_")[2] for file in self.file_columns(headers)}
        return [header for header in headers if _is_measurement(header, images)]

    def sample_column(self, headers: Sequence[str]) -> str | None:
        return "ImageNumber" if "ImageNumber" in headers else None

    def object_column(self, headers: Sequence[str]) -> str | None:
        return next(filter(_OBJECT_NUMBER.fullmatch, headers), None)

    def file_columns(self, headers: Sequence[str]) -> list[FileColumn]:
        folders = {n: n.replace("FileName_", "PathName_") for n in headers if "FileName_" in n}
        return [
            FileColumn(name, folder if folder in headers else None)
            for name, folder in folders.items()
        ]

    def merge_headers(self, above: Sequence[str], headers: Sequence[str]) -> list[str]:
        """Prefix each header with its object, which the row above names."""
        first = headers.index("ImageNumber")
        return [
            name if owner == "Image" or at == first else f"{owner}_{name}"
            for at, (owner, name) in enumerate(zip(above, headers, strict=True))
        ]


def _is_measurement(header: str, images: set[str]) -> bool:
    if _NUMBER_OR_POSITION.search(header):
        return False
    bookkeeping = _BOOKKEEPING.search(header)
    if bookkeeping is None:
        return True
    # `Height_Intensity_1` is the size of the image "Intensity_1", and measures nothing.
    describes_image = bookkeeping.start() == 0 and header[bookkeeping.end() :] in images
    return _MEASUREMENT.search(header) is not None and not describes_image
