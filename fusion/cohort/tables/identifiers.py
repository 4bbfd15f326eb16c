"""Tells from a column's own header and cells whether it names rows, counts them or holds words."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from fusion.cohort.tables.cells import cell_problem
from fusion.cohort.tables.numbers import is_number
from fusion.spelling import BLANKS, identifier_key, normalise_name

_SUBJECT = "patient(?:en)?|subject|subj|case|donor|animal|mouse|rat|participant|person|individual"
_SAMPLE = "sample|specimen|scan|slide|image|file|biopsy"
_RECORD = "pat|pt|record|study|accession|hospital|medical record"
_IDENTIFIER = "id|ids|identifier|uid|uuid|barcode"
_SUFFIX = f"{_IDENTIFIER}|no|nr|num|number|nummer|name|code|#"
_REGISTERS = "accession|mrn|nhs|uhid|pid|eid|rid|usubjid"
# Headers are matched as lower-case words, with a space between them.
_NAMES_ROWS = re.compile(
    rf"{_IDENTIFIER}|({_REGISTERS})( ({_SUFFIX}))?"
    rf"|(.+ )?({_SUBJECT}|{_SAMPLE}|{_RECORD}) ?({_SUFFIX})( \d+)?"
)
_MAY_NAME_ROWS = re.compile(f"{_SUBJECT}|{_SAMPLE}|name")
_NAMES_SOMETHING = re.compile(rf".{{2,}} ({_IDENTIFIER}|mrn)( \d+)?|({_IDENTIFIER}) .+")
_GENES = re.compile(r"I[Dd][1-4]")
_ROW_LABELS = re.compile(r"|unnamed( \d+)+|index|idx|level 0|row ?(names?|id|no|nr|num|number|#)?")
_ROW_LABELS_OF_R = re.compile(r"X(\.\d)?|\.\.\.\d+")
"""What read.csv and readr call the unnamed column of a table that is read and written again."""
_ROW_NUMBERS = re.compile(
    r"i|n|#|s[lr]? no|(.+ )?(row|counter|order)|line ?id|(row|line|count|seq(uence)?|position"
    r"|serial|entry|obs|observation|measurement|run)( ?(no|nr|num|number|index|#))?"
)
_MEASUREMENTS = re.compile(
    r"\b(age|area|volume|vol|voxel|pixel|count|score|rank|grade|stage|dose|size|length|diameter"
    r"|weight|height|sum|total|mean|median|min|max|intensity|int den|energy|concentration|day"
    r"|week|month|year|reads|cells|[mμun]m|ml|[kmμu]g|gy)s?\b"
)
_DATES = re.compile(r"(.+ )?(date|datum|dob|datetime|timestamp)( \d+)?|date (of )?\w+")
_REMARKS = re.compile(r"(.+ )?(remark|comment|note|description)s?")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?")
_NO_CODE = re.compile(r"-\d.*|0[.,]\d+|\d+[.,]\d{4,}")
_QUANTITY = re.compile(
    r"""[<>≤≥~$€£]=?\ ?[+-]?[\d.,]+ | \([\d.,e+j-]+\)
    | [+-]?[\d.,]+(\ ?[%$€£*-] | \ ?±\ ?[\d.,]+
                  | (?![A-Z]{2})[^\W\d]{2,4}\d? | \ [^\W\d]{1,4}\d?)""",
    re.VERBOSE,
)
FEWEST_FOR_A_PATTERN = 5
"""Fewer values than this can count upwards, or equal the subjects' numbers, by chance."""


@lru_cache(maxsize=2**14)
def header_words(header: str) -> str:
    """Split a header into lower-case words, so that `PatientID` and `patient_id` give
    "patient id".
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", header)
    return " ".join(re.findall(r"[^\W_]+|#", spaced.casefold()))


def role_of_header(header: str) -> str | None:
    """Return "subject" or "sample" if a header's words say which of them its column names."""
    for role, words in (("sample", _SAMPLE), ("subject", _SUBJECT)):
        if re.search(rf"\b({words})({_SUFFIX})?\b", header_words(header)):
            return role
    return None


def is_headed_as_subjects(header: str) -> bool:
    """Whether a header says no more than "Patient" or "Mouse ID", unlike "Mouse strain"."""
    return bool(re.fullmatch(f"({_SUBJECT})( ?({_SUFFIX}))?", header_words(header)))


def has_identifier_header(header: str, cells: Sequence[str], strict: bool = False) -> bool:
    """Whether a column's header says that it holds identifiers, and its cells allow that.

    The cells tell `lesion_id` from the texture feature `glcm_Id`, and patients' numbers under
    `case` from a code for cases and controls. `strict` accepts only headers such as `patient_id`.
    """
    words = header_words(header)
    is_plain, is_bare = _NAMES_ROWS.fullmatch(words), _MAY_NAME_ROWS.fullmatch(words)
    is_loose = not strict and _NAMES_SOMETHING.fullmatch(words) and not _GENES.fullmatch(header)
    if not (is_plain or is_bare or is_loose):
        return False
    values = distinct_values(cells)
    if len(values) < min(3, len(cells)) or (is_bare and 4 * len(values) <= len(cells)):
        return False
    if is_plain:
        return not any(map(_NO_CODE.fullmatch, values))
    return whole_numbers(cells) is not None or holds_text(cells)


def is_bookkeeping(header: str, cells: Callable[[], Sequence[str]]) -> bool:
    """Whether a column is headed as identifiers, row labels or dates, and its cells allow that.

    `cells` is called only for such a header, since most columns of a wide table have none.
    """
    words = header_words(header)
    patterns = (_NAMES_ROWS, _MAY_NAME_ROWS, _NAMES_SOMETHING, _ROW_LABELS, _DATES)
    if not (_ROW_LABELS_OF_R.fullmatch(header) or any(each.fullmatch(words) for each in patterns)):
        return False
    return any(test(header, cells()) for test in (has_identifier_header, is_row_labels, is_dates))


def is_row_labels(header: str, cells: Sequence[str]) -> bool:
    """Whether a column is the index that pandas or R wrote, in whatever order."""
    is_plain = _ROW_LABELS.fullmatch(header_words(header))
    numbers = whole_numbers(cells) if is_plain or _ROW_LABELS_OF_R.fullmatch(header) else None
    if numbers is None or len(set(numbers)) < len(cells):
        return False
    return bool(is_plain) or max(numbers) < 5 * len(cells)  # X is also a position or a chromosome.


def is_dates(header: str, cells: Sequence[str]) -> bool:
    """Whether a column is headed as dates, and holds text or numbers such as 44197 or 20210101."""
    if not _DATES.fullmatch(header_words(header)):
        return False
    days = whole_numbers([re.split(r"[.,]", cell)[0] for cell in cells])
    return holds_text(cells) or (days is not None and min(days) >= 1000)


def is_called_row_number(header: str) -> bool:
    words = header_words(header)
    matches = _ROW_NUMBERS.fullmatch(words) or _ROW_LABELS.fullmatch(words)
    return bool(_ROW_LABELS_OF_R.fullmatch(header) or (words and matches))


def is_called_measurement(header: str) -> bool:
    """Whether a header has a word such as `age`, `dose` or `volume`, or a unit."""
    return _MEASUREMENTS.search(header_words(header)) is not None


def is_called_rank(header: str) -> bool:
    return re.search(r"\brank(s|ing|ed)?\b", header_words(header)) is not None


def is_remarks(header: str, cells: Sequence[str]) -> bool:
    """Whether a column is headed as remarks, and holds anything but numbers."""
    return bool(_REMARKS.fullmatch(header_words(header))) and not all(map(is_number, set(cells)))


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2... or 1, 2, 3..., with no leading zeros."""
    starts = identifier_key(cells[0]) in ("0", "1")
    return starts and is_consecutive(cells) and not _has_leading_zeros(cells)


def is_consecutive(cells: Sequence[str]) -> bool:
    """Whether each cell is a whole number, and one more than the cell above."""
    ends = whole_numbers([cells[0], cells[-1]]) or [0]
    numbers = range(ends[0], ends[0] + len(cells))
    return ends[-1] == numbers[-1] and whole_numbers(cells) == list(numbers)


def holds_serial_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells are serial numbers, such as 001 or 5001 to 5040."""
    # The first cell is enough to rule out a column of fractions.
    if whole_numbers([cells[0], "0"]) is None:
        return False
    if _has_leading_zeros(cells):
        numbers = set(whole_numbers(cells) or ())
        return len(numbers) >= FEWEST_FOR_A_PATTERN and 2 * len(numbers) > len(cells)
    if len(set(cells)) < len(cells):
        return False
    numbers = set(whole_numbers(cells) or ())
    if not len(numbers) == len(cells) >= 10:
        return False
    # A rank also takes every value in its range, but starts from 0 or 1.
    return min(numbers) >= 100 and max(numbers) - min(numbers) < len(numbers)


def repeats_names(cells: Iterable[str], names: Sequence[str]) -> bool:
    """Whether each row's cell is its name again, or the number in it, as 7 is for P007."""
    pairs = set()
    for cell, name in zip(cells, names, strict=True):
        if (value := identifier_key(cell)) in BLANKS:
            continue
        if value not in _name_and_numbers(name):
            return False
        pairs.add((value, name))
    # A dose or an age can be part of a name too, but then several names share it.
    return len(dict(pairs)) == len(pairs) >= FEWEST_FOR_A_PATTERN


@lru_cache(maxsize=256)
def _name_and_numbers(name: str) -> frozenset[str]:
    return frozenset(map(identifier_key, [name, *re.findall(r"\d+", name)]))


def holds_text(cells: Sequence[str]) -> bool:
    """Whether a column holds words, rather than numbers of which some are mistyped.

    A spreadsheet error, `<0.5` and `12 mm` all count as attempts at a number.
    """
    # A few cells are enough to pass over most columns of a wide table.
    probe = [cell for cell in cells[:: len(cells) // 6 + 1] if cell not in ("", "NA", "NaN")]
    if len(probe) > 2 and all(map(_PLAIN_NUMBER.fullmatch, probe)):
        return False
    counts = Counter(cells)
    numbers, words = list[int](), list[int]()
    for cell, count in counts.items():
        if _PLAIN_NUMBER.fullmatch(cell) or cell_problem(cell):
            numbers.append(count)
        elif normalise_name(cell) not in BLANKS:
            is_attempt = is_number(cell) or _QUANTITY.fullmatch(cell.strip())
            (numbers if is_attempt else words).append(count)
    return len(words) > len(numbers) and sum(words) >= sum(numbers)


def whole_numbers(cells: Sequence[str]) -> list[int] | None:
    """Return the numbers in the cells that are not blank, or None unless all are whole."""
    if cells and all(map(str.isdecimal, cells)) and max(map(len, cells)) < 100:
        return list(map(int, cells))
    numbers = []
    for name in map(identifier_key, cells):
        if name.isdecimal() and len(name) < 100:
            numbers.append(int(name))
        elif name not in BLANKS:
            return None
    return numbers or None


def is_prose(cells: Sequence[str]) -> bool:
    """Whether most cells that are not empty hold several words, as names of rows do not."""
    counts = [sum(map(str.isalpha, cell.split())) for cell in cells if cell.strip()]
    return 2 * sum(count >= 3 for count in counts) > len(counts)


def distinct_values(cells: Sequence[str]) -> set[str]:
    return {identifier_key(cell) for cell in set(cells)} - BLANKS


def _has_leading_zeros(cells: Sequence[str]) -> bool:
    return re.search(r"\n0\d", "\n" + "\n".join(cells)) is not None
