"""The calls that users make. The commands are thin layers over them."""

from fusion.api.check import check
from fusion.api.compare import compare
from fusion.api.group_tests import group_tests
from fusion.api.information import information
from fusion.api.init import init
from fusion.api.predict import predict
from fusion.api.redraw import redraw
from fusion.api.result import Result, load
from fusion.api.run import demo, feature_table, run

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
