"""Tells from a column's own header and cells whether it names rows, counts them or holds words."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fusion.cohort.cells import cell_problem
from fusion.cohort.names import BLANKS, identifier_key, key
from fusion.cohort.numbers import is_number

_SUBJECT = "patient|subject|subj|case|donor|animal|mouse|rat|participant|person|individual"
_SAMPLE = "sample|specimen|scan|slide|image|file|biopsy"
_RECORD = "pat|pt|record|study|accession|hospital|medical record"
_IDENTIFIER = "id|ids|identifier|uid|uuid|barcode"
_SUFFIX = f"{_IDENTIFIER}|no|nr|num|number|name|code|#"
# Headers are matched as lower-case words, with a space between them.
_NAMES_ROWS = re.compile(
    rf"{_IDENTIFIER}|accession|mrn|pid|(.+ )?({_SUBJECT}|{_SAMPLE}|{_RECORD}) ?({_SUFFIX})( \d+)?"
)
_MAY_NAME_ROWS = re.compile(f"{_SUBJECT}|{_SAMPLE}|name")
_NAMES_SOMETHING = re.compile(rf".{{2,}} ({_IDENTIFIER}|mrn)( \d+)?|({_IDENTIFIER}) .+")
_ROW_LABELS = re.compile(r"|unnamed \d+|index|level 0")
_ROW_NUMBERS = re.compile(
    r"(row|line) ?(id|no|nr|num|number|index|#)?|index|idx|i|n|#|count(er)?|order|unnamed \d+"
    r"|seq(uence)?|position|s no|sl no"
)
_REMARKS = re.compile(r"(.+ )?(remark|comment|note|description)s?")
_WHOLE_NUMBER = re.compile(r"\s*([0-9]+)(?:[.,]0+)?\s*")
_PLAIN_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?")
_NO_CODE = re.compile(r"-\d.*|0[.,]\d+|\d+[.,]\d{4,}")
_QUANTITY = re.compile(
    r"""[<>≤≥~$€£]=?\ ?[+-]?[\d.,]+ | \([\d.,e+j-]+\)
    | [+-]?[\d.,]+(\ ?[%$€£*-] | \ ?±\ ?[\d.,]+ | \ ?[^\W\d]{2,4}\d? | \ [^\W\d])""",
    re.VERBOSE,
)
FEWEST_FOR_A_PATTERN = 5
"""Fewer values than this can count upwards, or equal the subjects' numbers, by chance."""


@lru_cache(maxsize=256)
def header_words(header: str) -> str:
    """Return `PatientID`, `patient_id` and `Patient ID` alike as "patient id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", header)
    return " ".join(re.findall(r"[^\W_]+|#", spaced.casefold()))


def role_of_header(header: str) -> str | None:
    """Return "subject" or "sample" if a header's words say which of them its column names."""
    for role, words in (("sample", _SAMPLE), ("subject", _SUBJECT)):
        if re.search(rf"\b({words})({_SUFFIX})?\b", header_words(header)):
            return role
    return None


def has_identifier_header(header: str, cells: Sequence[str], strict: bool = False) -> bool:
    """Whether a column's header says that it holds identifiers, and its cells allow that.

    The cells tell `lesion_id` from the texture feature `glcm_Id`, and patients' numbers under
    `case` from a code for cases and controls. `strict` accepts only headers such as `patient_id`.
    """
    words = header_words(header)
    is_plain, is_bare = _NAMES_ROWS.fullmatch(words), _MAY_NAME_ROWS.fullmatch(words)
    if not (is_plain or is_bare or (not strict and _NAMES_SOMETHING.fullmatch(words))):
        return False
    values = distinct_values(cells)
    if len(values) < min(3, len(cells)) or (is_bare and 4 * len(values) <= len(cells)):
        return False
    if is_plain:
        return not any(map(_NO_CODE.fullmatch, values))
    return whole_numbers(cells) is not None or holds_text(cells)


def is_row_labels(header: str, cells: Sequence[str]) -> bool:
    """Whether a column is the index that pandas or R wrote, in whatever order."""
    numbers = whole_numbers(cells) if _ROW_LABELS.fullmatch(header_words(header)) else None
    return numbers is not None and len(set(numbers)) == len(cells)


def is_called_row_number(header: str) -> bool:
    return _ROW_NUMBERS.fullmatch(header_words(header)) is not None


def is_called_remarks(header: str) -> bool:
    return _REMARKS.fullmatch(header_words(header)) is not None


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2... or 1, 2, 3..., with no leading zeros."""
    if identifier_key(cells[0]) not in ("0", "1"):
        return False
    numbers = whole_numbers(cells)
    counts = any(numbers == [*range(start, start + len(cells))] for start in (0, 1))
    return counts and not _has_leading_zeros(cells)


def holds_serial_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells are numbers that were handed out, such as 001 or 5001 to 5040."""
    numbers = set(whole_numbers(cells) or ())
    if len(numbers) < FEWEST_FOR_A_PATTERN or 2 * len(numbers) <= len(cells):
        return False
    # A rank also takes every value in its range, but starts from 0 or 1.
    consecutive = min(numbers) >= 100 and max(numbers) - min(numbers) < len(numbers) == len(cells)
    return (consecutive and len(numbers) >= 10) or _has_leading_zeros(cells)


def repeats_names(cells: Iterable[str], names: Sequence[str]) -> bool:
    """Whether each row's cell is its name again, or the number in it, as 7 is for P007."""
    pairs = set()
    for cell, name in zip(cells, names, strict=True):
        if (value := identifier_key(cell)) in BLANKS:
            continue
        if value not in (identifier_key(name), *map(identifier_key, re.findall(r"\d+", name))):
            return False
        pairs.add((value, name))
    # A dose or an age can be part of a name too, but then several names share it.
    return len(dict(pairs)) == len(pairs) >= FEWEST_FOR_A_PATTERN


def holds_text(cells: Sequence[str]) -> bool:
    """Whether a column holds words, rather than numbers of which some are mistyped.

    A spreadsheet error, `<0.5` and `12 mm` all count as attempts at a number.
    """
    # A few cells are enough to pass over most columns of a wide table.
    filled = list(filter(None, cells))
    probe = filled[:: len(filled) // 4 + 1]
    if all(map(_PLAIN_NUMBER.fullmatch, probe)):
        return False
    values = {cell for cell in set(cells) if cell_problem(cell) or key(cell) not in BLANKS}
    numbers = sum(
        bool(is_number(cell) or cell_problem(cell) or _QUANTITY.fullmatch(cell.strip()))
        for cell in values
    )
    return 2 * numbers < len(values)


def whole_numbers(cells: Sequence[str]) -> list[int] | None:
    """Return the numbers in the cells that are not blank, or None unless all are whole."""
    if cells and all(map(str.isdecimal, cells)) and max(map(len, cells)) < 100:
        return list(map(int, cells))
    numbers = []
    for cell in cells:
        if match := _WHOLE_NUMBER.fullmatch(cell[:100]):
            numbers.append(int(match[1]))
        elif key(cell) not in BLANKS:
            return None
    return numbers or None


def distinct_values(cells: Sequence[str]) -> set[str]:
    return {identifier_key(cell) for cell in set(cells)} - BLANKS


def _has_leading_zeros(cells: Sequence[str]) -> bool:
    return re.search(r"\n0\d", "\n".join(["", *cells])) is not None
