"""The colours, labels and sizes of the report, for plugins that draw exhibits.

Importing this module imports matplotlib, so import it only where a figure is made.
"""

from fusion.report.drawing.style import (
    COLOURS,
    GREY,
    INK,
    PIXELS,
    WIDTH,
    fit_label,
    label,
    labels,
    line_style,
    room_for,
    sheet,
)

__all__ = [
    "COLOURS",
    "GREY",
    "INK",
    "PIXELS",
    "WIDTH",
    "fit_label",
    "label",
    "labels",
    "line_style",
    "room_for",
    "sheet",
]
