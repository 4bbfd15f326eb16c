"""The direct test of whether some views add information on the label to others.

docs/explanations/added-value.md gives the method.

`cohort` prepares the arrays. `given` takes out of the label
what the given views explain, `repeats` does the same for the added views, and `flips` tests
whether what is left of the two is related. `claims` asks each question, and corrects for their
number. Against a reference, `gaps` and `indices` keep a view from getting credit for filling its
missing values, or for following a threshold or an interaction of its features.
"""

from fusion.evaluation.added_value.claims import (
    LEVEL,
    AddedValue,
    added_to_reference,
    added_value,
)

__all__ = ["LEVEL", "AddedValue", "added_to_reference", "added_value"]
