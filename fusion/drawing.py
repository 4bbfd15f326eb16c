"""The colours, labels and image panels of the report, for plugins that draw exhibits.

Importing this module imports matplotlib, so import it only where a figure is made.
"""

from fusion.report.drawing.image_panels import (
    GAP,
    WIDTH,
    Plane,
    in_grey,
    limits_of,
    panel,
    plane_of,
    sheet,
)
from fusion.report.drawing.style import COLOURS, GREY, INK, label, labels, line_style, room_for

__all__ = [
    "COLOURS",
    "GAP",
    "GREY",
    "INK",
    "WIDTH",
    "Plane",
    "in_grey",
    "label",
    "labels",
    "limits_of",
    "line_style",
    "panel",
    "plane_of",
    "room_for",
    "sheet",
]
