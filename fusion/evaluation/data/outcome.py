"""The earlier names of `fusion.evaluation.outcomes`, until their last users have moved."""

from types import SimpleNamespace
from typing import Any

from fusion.evaluation.outcomes import check_task, order_of, read_labels, task_of

__all__ = ["check_task", "encode", "order_of", "task_of"]


def encode(*given: Any, **named: Any) -> Any:
    outcome, truth = read_labels(*given, **named)
    return SimpleNamespace(task=outcome.task, classes=outcome.classes, targets=truth)
