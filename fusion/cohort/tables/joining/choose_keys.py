"""Chooses the keys to join by, where several of a table's columns match the manifest."""

from collections.abc import Sequence
from itertools import combinations

from fusion.cohort.tables.identifiers import counts_rows, is_row_labels
from fusion.cohort.tables.joining.join_keys import Evidence, Key
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError


def credible_keys(sheet: Sheet, keys: Sequence[Key], has_unmatched: bool) -> list[Key]:
    """Return the keys, most credible first, without those that match only by coincidence.

    `has_unmatched` says that another column looks like an identifier, but matches nothing.
    """
    # A column under the manifest's header gives way only if it matches nothing and another does.
    matched = {k.identifier.role for k in keys if k.overlap and k.evidence is Evidence.NAMES}

    def is_index(found: Key) -> bool:
        return counts_rows(found.cells) or is_row_labels(sheet.headers[found.column], found.cells)

    keys = sorted(
        (each for each in keys if each.overlap or each.identifier.role not in matched - {""}),
        key=lambda k: (k.evidence, not k.identifier.role, is_index(k), -k.overlap),
    )

    def is_credible(found: Key) -> bool:
        best = keys[0]
        is_weaker = found.evidence > best.evidence or (found.is_bare_numbers and found is not best)
        if is_index(found) and is_weaker:
            return False
        if not found.is_bare_numbers:
            return True
        if best.is_bare_numbers:
            is_complete = found.identifier.role and found.values == found.identifier.values
            return bool(is_complete and not counts_rows(found.cells)) or not has_unmatched
        return found.values == best.values  # Otherwise they are counts that happen to fit.

    return list(filter(is_credible, keys))


def check_agreement(sheet: Sheet, keys: Sequence[Key]) -> None:
    """Refuse two columns that give one of the table's rows to different rows of the manifest."""
    for one, other in combinations(keys, 2):
        if not _are_rivals(one, other):
            continue
        pairs = set(zip(one.ours, other.ours, strict=True))
        for row, pair in enumerate(zip(one.theirs, other.theirs, strict=True)):
            known = pair[0] in one.identifier.values and pair[1] in other.identifier.values
            if known and pair not in pairs:
                raise InputError(
                    f"{sheet.place(row)}: '{one.cells[row]}' in {sheet.describe(one.column)} and "
                    f"'{other.cells[row]}' in {sheet.describe(other.column)} disagree: they name "
                    "different rows of the manifest. Correct them, or remove the wrong column."
                )


def necessary_keys(keys: Sequence[Key]) -> list[Key]:
    """Return the declared keys, and each other key that tells apart rows which they leave tied."""
    chosen = [k for k in keys if k.evidence is Evidence.DECLARED and not k.identifier.is_row_number]
    for found in keys:
        if any(found is each or found.identifier is each.identifier for each in chosen):
            continue
        splits = _splits(found.ours, [each.ours for each in chosen])
        # A table of subjects may also hold the first sample's date, which is no reason to split.
        is_needed = found.identifier.role or _splits(found.theirs, [each.theirs for each in chosen])
        if not chosen or (splits and is_needed):
            chosen.append(found)
    return chosen


def _are_rivals(one: Key, other: Key) -> bool:
    """Whether two keys name the same thing, and so must agree.

    A visit or a patch is no rival of the subject, since it only adds to the subject's name.
    """
    if any(k.identifier.is_row_number or k.identifier.role == "patch" for k in (one, other)):
        return False
    if one.alternative or other.alternative:
        return False
    if other.evidence is not Evidence.DECLARED:
        is_as_fine = len(other.values) >= 0.9 * min(len(one.values), len(other.identifier.values))
        if not (is_as_fine and other.overlap >= 0.9 and other.identifier.is_certain):
            return False
    return one.identifier is other.identifier or any(
        not _splits(a.ours, [b.ours]) and not _splits(a.theirs, [b.theirs])
        for a, b in ((one, other), (other, one))
    )


def _splits(names: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether `names` tell apart some rows that are alike in all of `others`."""
    return len(set(zip(names, *others, strict=True))) > len(set(zip(*others, strict=True)))
