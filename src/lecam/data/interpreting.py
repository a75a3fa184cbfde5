"""Decide what each column holds: numbers, booleans, dates or text."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from lecam.data.cells import MARKERS, TEXT, Cells
from lecam.data.names import loose
from lecam.errors import InputError

# Missing among numbers, booleans and dates, in any case; among words these are real categories.
_GAPS = sorted({m.lower() for m in MARKERS} | {"", "?", "none", "missing", "nat", "n.a.", "-", "--", "–", "—", "."})
_GAP_ARRAY, _NO_TEXT = pa.array(_GAPS), pa.scalar(None, pa.string())
# A comma that cannot be separating thousands.
_DECIMAL_COMMA = r"^[+-]?0?,|\d{4},|,(\d?\d|\d{4,})([eE]|$)"
_GROUPING = "[ '\u2019\u00a0\u202f]"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:,?[ T]\d\d?:\d\d.*)?"
_YEAR_LAST = rf"\d\d?[/-]\d\d?[/-](?:\d\d)?\d\d{_TIME}"
_DOTTED = rf"\d\d?\.\d\d?\.\d{{4}}{_TIME}|\d\d\.\d\d\.\d\d{_TIME}"
_PLAIN_DATE = rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[ -]{_MONTH}[ -](?:\d\d)?\d\d|{_MONTH}\.? \d\d?,? \d{{4}}){_TIME}"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]|{_GROUPING})\d{{3}})+|\d+"
    return rf"(?i)[+-]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?|inf|infinity)"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


@dataclass(frozen=True)
class Reading:
    """How to type a table's cells. Columns are named in any letter case.

    Text in the columns `as_text` (True: all) stays text. If the `needed` columns are named, any other that cannot be
    typed is left as it is. The rest is what other rows have proved: decimal `marks`, whether dates put the
    `day_first`, and which markers are `words`, as (column, "NA").
    """

    as_text: Collection[str] | Literal[True] = ()
    needed: Collection[str] | None = None
    marks: frozenset[str] = frozenset()
    day_first: frozenset[bool] = frozenset()
    words: frozenset[tuple[str, str]] = frozenset()


def interpret(cells: Cells, reading: Reading) -> tuple[pd.DataFrame, Reading]:
    """Give every column its type, and add to the reading what these cells prove."""
    interpreter = _Interpreter(cells, reading)
    frame, marks = interpreter.frame(), interpreter.proven_marks
    if reading.marks == {"."} and "," in marks:
        raise InputError(
            f"{cells.name} has decimal commas after {cells.unit} {cells.frame.index[0]}, but only points before; "
            "save it with one decimal mark."
        )
    return frame, replace(reading, marks=marks, day_first=interpreter.proven_day_first, words=interpreter.words)


def blank_spellings(cells: Cells, column: str, reading: Reading) -> frozenset[str]:
    """What would stand for a missing cell in a column that starts with these."""
    spellings = [*MARKERS, *_GAPS, "None"]
    seen = pd.Series([*_stripped(cells.frame[column]).dropna().unique()[:1000], *spellings], dtype=TEXT)
    probe = replace(cells, frame=seen.to_frame(column))
    is_blank = interpret(probe, replace(reading, needed=()))[0][column].isna()
    return frozenset(seen[is_blank])


def _among(header: Iterable[str], names: Collection[str]) -> set[str]:
    wanted = set(names)
    spare = {loose(name) for name in wanted.difference(header)}
    return {name for name in header if name in wanted or (spare and loose(name) in spare)}


class _Interpreter:
    """Types the columns together, since one column's decimal mark or date order settles another's."""

    def __init__(self, cells: Cells, known: Reading) -> None:
        header = list(cells.frame.columns)
        self.cells, self.known, self.words = cells, known, known.words
        self.as_text = set(header) if known.as_text is True else _among(header, known.as_text)
        self.needed = set(header) if known.needed is None else _among(header, known.needed)
        self.typed: dict[str, Any] = {}
        self.with_points: dict[str, pa.Array] = {}
        self.has_decimal_commas = "," in known.marks
        self.unsettled: dict[str, pd.Series] = {}

    def frame(self) -> pd.DataFrame:
        for name, column in self.cells.frame.items():
            with self._reading(name):
                self._read_plain(name, column)
        if self.cells.semicolons or self.has_decimal_commas or [","] in self._marks_by_column.values():
            self._reopen_possible_thousands()
        for name, text in self.unsettled.items():
            with self._reading(name):
                self.typed[name] = self._read_spelled(text).array
        return pd.DataFrame({name: _unwrapped(self.typed[name]) for name in self.cells.frame.columns})

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (InputError, UnicodeError) as error:
            if name not in self.needed:
                self.typed[name] = self.cells.frame[name].to_numpy(dtype=object)
            elif isinstance(error, UnicodeError):
                raise InputError(f"Column {name!r} of {self.cells.name} holds bytes; remove it.") from error
            else:
                raise

    def _read_plain(self, name: str, column: pd.Series) -> None:
        """Settle columns that have a type already, or hold numbers as programs write them."""
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        if types.is_bool_dtype(column.dtype) and not isinstance(column.dtype, pd.CategoricalDtype):
            self.typed[name] = column.astype("boolean").array
        elif types.is_any_real_numeric_dtype(column.dtype):
            self.typed[name] = column.array
        elif types.is_datetime64_any_dtype(column.dtype):
            self.typed[name] = pd.to_datetime(column, utc=True).dt.tz_localize(None).array
        elif name in self.as_text or isinstance(column.dtype, pd.CategoricalDtype):
            self.typed[name] = self._words(_stripped(column)).array
        elif not self._read_numbers(name, _arrow(column)):
            self.unsettled[name] = _stripped(column)

    def _read_numbers(self, name: str, text: pa.Array) -> bool:
        """Take the quick way for the usual spellings: plain, with gap markers, or with decimal commas."""
        with_commas = False
        if (numbers := _cast(text)) is None:
            text = pc.if_else(pc.is_in(pc.utf8_lower(text), _GAP_ARRAY), _NO_TEXT, text)
            if text.null_count == len(text):
                return False
            if not _any_match(text, ","):
                numbers = _cast(text)
            elif _any_match(text, _DECIMAL_COMMA) and not _any_match(text, r"\."):
                numbers = _cast(pc.replace_substring(text, ",", "."))
                self.has_decimal_commas |= numbers is not None
                with_commas = True
        if numbers is None:
            return False
        self.typed[name] = numbers
        if not with_commas and _has_fractions(numbers, text):
            self.with_points[name] = text
        return True

    def _reopen_possible_thousands(self) -> None:
        """Where decimal commas are likely, a column of cells such as 1.234 may hold thousands."""
        for name, text in list(self.with_points.items()):
            if pc.all(pc.match_substring_regex(text, r"^[+-]?([1-9]\d?\d?\.\d{3}|\d+)$")).as_py():
                self.unsettled[name] = _stripped(self.cells.frame[name])
                del self.with_points[name]

    @cached_property
    def _marks_by_column(self) -> dict[str, list[str]]:
        return {name: _decimal_marks(_bare(_present(text))) for name, text in self.unsettled.items()}

    @cached_property
    def proven_marks(self) -> frozenset[str]:
        proven = {marks[0] for marks in self._marks_by_column.values() if len(marks) == 1}
        plain = {mark for mark, seen in ((",", self.has_decimal_commas), (".", self.with_points)) if seen}
        return self.known.marks | proven | plain

    @cached_property
    def proven_day_first(self) -> frozenset[bool]:
        orders = self.known.day_first
        for text in self.unsettled.values():
            dates = text[text.str.fullmatch(_YEAR_LAST, na=False)]
            orders |= _day_first_evidence(dates)
        return orders

    def _read_spelled(self, text: pd.Series) -> pd.Series:
        present = _present(text)
        if present.empty:
            has_words = any(self._is_word(text.name, word) for word in text.dropna().unique() if word.isalpha())
            return self._words(text) if has_words else pd.Series(np.nan, index=text.index)
        for read in (_booleans, self._numbers, self._dates):
            if (values := read(present)) is not None:
                return values.reindex(text.index)
        return self._words(text)

    def _is_word(self, column: str, marker: str) -> bool:
        return self.cells.is_literal(marker) or (loose(column), marker) in self.words

    def _words(self, text: pd.Series) -> pd.Series:
        found = text[text.isin(MARKERS)].unique()
        markers = [marker for marker in found if not self._is_word(text.name, marker)]
        if "NA" in markers:
            others = text[~text.isin(["", "?", *MARKERS])].dropna()
            if len(others) and others.str.fullmatch("[A-Z]{2,5}").all() and not others.isin(["YES", "NO"]).all():
                markers.remove("NA")  # One code among others: North America, Namibia.
                self.words |= {(loose(text.name), "NA")}
        return text.mask(text.isin(["", "?", *markers]))

    def _numbers(self, present: pd.Series) -> pd.Series | None:
        bare = _bare(present)
        marks = self._marks_by_column.get(present.name, [".", ","])
        if not marks:
            fits = max((bare.str.fullmatch(pattern) for pattern in _NUMBER.values()), key=pd.Series.sum)
            self._refuse_strays(present, fits, "numbers")
            return None
        marked = present[bare.str.contains("[.,]")]
        if len(marks) > 1 and len(marked):
            if len(self.proven_marks) != 1:
                raise self.cells.error(
                    marked,
                    "may have a decimal mark or a thousands separator; "
                    "save the file with decimal points and without thousands separators",
                )
            marks = list(self.proven_marks)
        thousands = "," if marks[0] == "." else "."
        digits = bare.str.replace(f"[{thousands}]|{_GROUPING}|^[+]", "", regex=True).str.replace(",", ".")
        numbers = _cast(_arrow(digits))
        if numbers is None:
            return None
        return pd.Series(numbers / 100 if present.str.endswith("%").all() else numbers, index=present.index)

    def _dates(self, present: pd.Series) -> pd.Series | None:
        fits = present.str.fullmatch(f"(?i)(?:{_PLAIN_DATE}|{_DOTTED}|{_YEAR_LAST})")
        if not fits.all():
            self._refuse_strays(present, fits, "dates")
            return None
        dates = pd.to_datetime(present, format="ISO8601", utc=True, errors="coerce")
        if dates.isna().any():
            day_first = present.str.fullmatch(_DOTTED)
            slashed = present.str.fullmatch(_YEAR_LAST)
            if slashed.any():
                orders = _day_first_evidence(present[slashed]) or self.proven_day_first
                if len(orders) != 1:
                    raise self.cells.error(
                        present[slashed], "may put the day or the month first; write dates as YYYY-MM-DD"
                    )
                day_first |= slashed & (True in orders)
            dates = pd.concat(
                pd.to_datetime(group, format="mixed", dayfirst=bool(first), utc=True, errors="coerce")
                for first, group in present.groupby(day_first)
            ).reindex(present.index)
        if 2 * dates.isna().sum() > len(dates):
            return None  # Codes that are only shaped like dates.
        if dates.isna().any():
            raise self.cells.error(present[dates.isna()], "is not a date of the calendar; correct or empty it")
        return dates.dt.tz_localize(None)

    def _refuse_strays(self, present: pd.Series, fits: pd.Series, kind: str) -> None:
        """Refuse a few odd cells among numbers or dates, but let grades (1, 2, 3+) and codes be text."""
        if 2 * fits.sum() <= len(present):
            return
        strays = present[~fits]
        share, counts = len(strays) / len(present), strays.value_counts()
        are_grades = share >= 0.05 and counts.min() > 1 and present[fits].nunique() <= 12
        are_codes = share >= 0.1 and (counts.index.str.contains("^[A-Za-z]")).sum() > 20
        if not (are_grades or are_codes):
            raise self.cells.error(
                strays,
                f"stands among {kind} ({len(strays)} of {len(present)} cells do not fit); correct or empty "
                "such cells, or declare the column an identifier or ignored",
            )


def _arrow(column: pd.Series) -> pa.Array:
    text = column.array if column.dtype == TEXT else column.astype(TEXT).array
    return text.__arrow_array__()


def _any_match(text: pa.Array, pattern: str) -> bool:
    """Search the cells for a pattern, the first few before all the rest."""
    return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in (text[:20], text[20:]))


def _has_fractions(numbers: np.ndarray, text: pa.Array) -> bool:
    """Whether any number was written with decimals, be they zeros."""
    return numbers.dtype.kind == "f" and bool((numbers > np.floor(numbers)).any() or _any_match(text, r"\."))


def _cast(text: pa.Array) -> np.ndarray | None:
    """Read plainly written numbers, exactly; None for anything else, and for digits that would be lost."""
    try:
        text[:3].cast(pa.float64())  # A failing cast is slow, so fail on a few cells.
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    if (numbers > np.floor(numbers)).any() or _any_match(text, r"[^\d+-]"):
        return numbers
    if text.null_count:
        return None if (abs(numbers) >= 2**53).any() else numbers
    if abs(numbers).max() >= 2**63:
        return None
    return pc.utf8_ltrim(text, "+").cast(pa.int64()).to_numpy(zero_copy_only=False)


def _unwrapped(values: Any) -> Any:
    """Use NumPy's types for numbers, and for booleans with none missing."""
    if isinstance(values, np.ndarray) or values.dtype.kind not in "iufb":
        return values
    if not values.isna().any():
        return values.to_numpy(dtype=values.dtype.numpy_dtype)
    return values if values.dtype.kind == "b" else values.to_numpy(dtype=float, na_value=np.nan)


def _stripped(column: pd.Series) -> pd.Series:
    return column.astype(TEXT).str.strip()


def _present(text: pd.Series) -> pd.Series:
    return text[text.notna() & ~text.str.lower().isin(_GAPS)]


def _bare(present: pd.Series) -> pd.Series:
    """Remove a currency sign, or a percent sign that every cell has."""
    if present.str.endswith("%").all():
        present = present.str.removesuffix("%").str.strip()
    if sum(present.str.contains(sign, regex=False).any() for sign in "$€£¥") == 1:
        present = present.str.replace("[$€£¥]", "", regex=True).str.strip()
    return present.str.replace("\u2212", "-")


def _decimal_marks(bare: pd.Series) -> list[str]:
    """List the decimal marks under which every cell is a number."""
    return [mark for mark, pattern in _NUMBER.items() if bare.str.fullmatch(pattern).all()]


def _booleans(present: pd.Series) -> pd.Series | None:
    lower = present.str.lower()
    return (lower == "true").astype("boolean") if lower.isin(["true", "false"]).all() else None


def _day_first_evidence(dates: pd.Series) -> set[bool]:
    """Collect the orders that a day after the 12th proves: True for day first, False for month first."""
    late_day = r"(?:1[3-9]|[23]\d)[/-]"
    patterns = {True: late_day, False: rf"\d+[/-]{late_day}"}
    return {order for order, pattern in patterns.items() if dates.str.match(pattern).any()}
