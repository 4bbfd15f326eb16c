"""The calls that users make. The commands are thin layers over them."""

from fusion.api.checking import check
from fusion.api.comparing import compare
from fusion.api.grouping import group_tests
from fusion.api.informing import information
from fusion.api.predicting import predict
from fusion.api.proposing import init
from fusion.api.reporting import redraw
from fusion.api.result import Result, load
from fusion.api.running import demo, feature_table, run

__all__ = [
    "Result",
    "check",
    "compare",
    "demo",
    "feature_table",
    "group_tests",
    "information",
    "init",
    "load",
    "predict",
    "redraw",
    "run",
]
