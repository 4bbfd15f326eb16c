"""Sentences that say what an exhibit was computed from."""

from collections.abc import Sequence

from fusion import Method, SmallFold


def describe_folds(folds: Sequence[SmallFold]) -> str:
    """Say which method was fitted in these folds, and how much they hold out."""
    family = folds[0].family
    subjects = {name for each in folds for name in each.data.subject_names[each.split.test]}
    where = "the test set" if folds[0].data.external.any() else f"{len(folds)} folds"
    fused = f" with {family.strategy} on all views" if len(folds[0].data.views) > 1 else ""
    return (
        f"From {family.model}{fused}{name_feature_set(family)}, "
        f"trained on at most {SmallFold.MOST_ROWS:,} rows, and {count_held_out(folds):,} held-out "
        f"rows of {len(subjects):,} subjects in {where}."
    )


def count_held_out(folds: Sequence[SmallFold]) -> int:
    """Count the held-out rows of all folds."""
    return sum(int(each.split.test[each.data.subject].sum()) for each in folds)


def name_feature_set(family: Method) -> str:
    """Name the method's feature set in brackets, unless it is the default one."""
    return "" if family.features == "default" else f" (feature set {family.features})"
