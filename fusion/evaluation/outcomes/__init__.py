"""What a study predicts: classes, which may be ordered, a quantity, or a time to an event.

Everything that depends on the kind of outcome is a member of `Outcome`, so the rest of the core
never compares a task's name. To add a kind, write a subclass in a new file of this folder, and
list it in `kinds.OUTCOMES`. Its name also joins `fusion.Task`, so that study files accept it.
"""

from fusion.evaluation.outcomes.kinds import (
    OUTCOMES,
    check_task,
    order_of,
    read_labels,
    stored_outcome,
    task_of,
)
from fusion.evaluation.outcomes.outcome import Labels, Outcome, class_numbers

__all__ = [
    "OUTCOMES",
    "Labels",
    "Outcome",
    "check_task",
    "class_numbers",
    "order_of",
    "read_labels",
    "stored_outcome",
    "task_of",
]
