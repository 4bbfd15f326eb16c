"""QuPath's measurement tables, of whole images, TMA cores, annotations, detections or cells."""

import re
from collections.abc import Sequence

from fusion import FileColumn, TableFormat

# The unit is µm or px, and the µ does not survive every program that a table passes through.
_CENTROID = re.compile(r"Centroid [XY] \S+")
_OWN_MEASUREMENT = re.compile(r"(Nucleus|Cell|Cytoplasm|Membrane): .+|Num (Detections|Annotations)")
_DESCRIPTIONS = frozenset(
    {"Image", "Object ID", "Object type", "Name", "Class", "Classification", "Parent", "ROI"}
    | {"TMA core", "TMA Core", "Missing", "Missing core", "Unique ID", "Z index", "Time index"}
    # The ABBA extension adds these, to say where in a brain atlas an object lies.
    | {"ID", "Parent ID", "Side", "Atlas_X", "Atlas_Y", "Atlas_Z"}
)


class QuPathTable(TableFormat):
    """QuPath's measurements, with one row for each image, annotation, detection or cell.

    The names, classes, parents and identifiers of objects, their centroids and their planes are
    not features.
    """

    example_headers = (
        *("Image", "Object ID", "Object type", "Name", "Classification", "Parent", "ROI"),
        *("Centroid X µm", "Centroid Y µm", "Nucleus: Area", "Cell: DAB OD mean"),
    )

    def recognises(self, headers: Sequence[str]) -> bool:
        if _DESCRIPTIONS.isdisjoint(headers):
            return False
        if any(map(_CENTROID.fullmatch, headers)):
            return True
        has_objects = "Object ID" in headers or "Object type" in headers
        return "Image" in headers and (has_objects or any(map(_OWN_MEASUREMENT.fullmatch, headers)))

    def measurements(self, headers: Sequence[str]) -> list[str]:
        return [n for n in headers if n not in _DESCRIPTIONS and not _CENTROID.fullmatch(n)]

    def sample_column(self, headers: Sequence[str]) -> str | None:
        return "Image" if "Image" in headers else None

    def object_column(self, headers: Sequence[str]) -> str | None:
        return "Object ID" if "Object ID" in headers else None

    def lists_objects(self, headers: Sequence[str]) -> bool:
        """Always true, even without a column of identifiers, which QuPath lacked before version
        0.4.
        """
        return True

    def file_columns(self, headers: Sequence[str]) -> list[FileColumn]:
        return [FileColumn("Image")] if "Image" in headers else []
