"""What `fusion plan` finds, as data."""

from dataclasses import dataclass

import pandas as pd

from fusion.interfaces.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class PlanData:
    pilot: Summary
    """The pilot's summary."""
    power: float
    questions: pd.DataFrame
    by_size: pd.DataFrame
    learning_curve: pd.DataFrame
    rise: dict[str, float] | None
    """What the first curve gains from `start` to `end` training subjects, with its interval."""
    obstacle: str
    """Why more subjects of the same kind would settle nothing, or "" if they might."""
    notes: list[str]
