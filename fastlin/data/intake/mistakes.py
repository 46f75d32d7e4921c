"""Columns that are surely mistakes. A model of them would look fine and mean nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlin.arrays import Array
from fastlin.data.intake.frames import Frame, Kind

NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s*[%$€£¥]?[)-]?")  # noqa: RUF001
AMOUNT = re.compile(
    r"(?P<before>EUR|USD|GBP|CHF|JPY|[A-Z]{0,2}\$)?\s*-?\d[\d.,]*\s*(?P<after>[^\d\s.,-]{1,8}\d?)?"
)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}"
    rf"|\d\d?[- ]{MONTH}[- ,]+\d{{2,4}}"
    rf"|{MONTH} \d\d?,? \d{{4}})([T ,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
GAP = re.compile(r"[-?.–—]*|#?n/?a|n\.a\.|nan|null|none|missing|unknown", re.IGNORECASE)  # noqa: RUF001
UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__|\s*")
LEAST_JUDGED_ROWS = 100
DECLARE = "If these are categories, declare that with X[{!r}].astype('category') or its like."


def spelling(level: Any) -> str:
    """Levels that differ only in letter case or surrounding spaces have the same spelling."""
    if isinstance(level, float) and level.is_integer():
        level = int(level)  # one NaN makes pandas read a column of codes as floats
    return unicodedata.normalize("NFKC", str(level)).strip().casefold()


def two_spellings(levels: Sequence[Any]) -> tuple[Any, Any] | None:
    seen: dict[str, Any] = {}
    for level in levels:
        if seen.setdefault(spelling(level), level) != level:
            return seen[spelling(level)], level
    return None


def _most_are(pattern: re.Pattern[str], levels: list[Any], counts: Array) -> str | None:
    """A level that matches, if most rows do. Markers of missing values are not counted."""
    common = np.argsort(-counts, kind="stable")[:500].tolist()
    texts = {str(levels[k]).strip(): counts[k] for k in common}
    rows = {text: count for text, count in texts.items() if not GAP.fullmatch(text)}
    matches = [text for text in rows if pattern.fullmatch(text)]
    return matches[0] if 2 * sum(rows[text] for text in matches) > sum(rows.values()) else None


def _many_are_amounts(levels: list[Any]) -> bool:
    """Whether there are many levels, and nearly all are numbers with the same unit or none."""
    found = [AMOUNT.fullmatch(str(level).strip()) for level in levels[:500]]
    units = Counter((match["before"], match["after"]) for match in found if match)
    return max(units.values(), default=0) > max(15, 0.8 * len(found))


def _unreadable(levels: list[Any]) -> Any:
    """The first level that Python cannot read as a number, or the first of all."""
    for level in levels:
        try:
            float(level)
        except ValueError:
            return level
    return levels[0]


def require_categories(name: str, levels: list[Any], shares: Array, rows: int) -> None:
    """Refuse a text column that is not one of categories. Too few `rows` show no identifier."""
    if example := _most_are(DATE, levels, shares):
        raise ValueError(
            f"Column {name!r} holds dates as text, such as {example!r}. Turn them into numbers, "
            f"such as the days since a start, or drop the column. {DECLARE.format(name)}"
        )
    if _most_are(NUMBER, levels, shares) or _many_are_amounts(levels):
        raise ValueError(
            f"Column {name!r} holds numbers stored as text, such as {_unreadable(levels)!r}. "
            "Convert them; for a CSV file, see the reader's decimal=, thousands=, na_values= and "
            "skiprows=. " + DECLARE.format(name)
        )
    rows = round(rows * shares.sum())
    if rows >= LEAST_JUDGED_ROWS and len(levels) > 0.9 * rows:
        raise ValueError(
            f"Column {name!r} has {len(levels)} different values in {rows} rows, so it looks like "
            f"an identifier or free text. Drop it. {DECLARE.format(name)}"
        )
    if pair := two_spellings(levels):
        raise ValueError(
            f"Column {name!r} has both {pair[0]!r} and {pair[1]!r}, which differ only in case or "
            "spaces. Spell them alike or, if they do differ, declare the column categorical."
        )


def require_named(frame: Frame) -> None:
    for name in filter(UNNAMED.fullmatch, frame.names if frame.named else []):
        raise ValueError(
            f"Column {name!r} has no name of its own. It may be a saved row index (read the file "
            "with index_col=0), or come from a trailing separator (drop it) or from a title above "
            "the header (use skiprows=). To keep it, name it."
        )


def why_no_column(frame: Frame, name: str) -> str:
    """The likeliest reason that a table lacks a column: often, how its file was read."""
    for other in frame.names:
        for separator in ";\t|":
            if name in [part.strip('" ') for part in other.split(separator)] and separator in other:
                return f"Its header is {other!r}: read the file with sep={separator!r}."
        if spelling(other) == spelling(name):
            return f"It has {other!r}: rename that column."
    top = Frame(frame.native[:20])
    labels = top.native.index.tolist() if top.pandas else [()] * top.rows
    for label, row in zip(labels, top.cells(range(len(top.names))), strict=True):
        if any(
            name in re.split("[;\t|]", str(cell))
            for cell in (*row, *(label if isinstance(label, tuple) else [label]))
        ):
            return (
                "That name is in a row of data, as if a title stood above the header: read the "
                "file with skiprows=."
            )
    return f"Its columns are {frame.names[:20]}."


def require_numbers(frame: Frame, j: int, why: str) -> None:
    if frame.kind(j) is not Kind.NUMBER and not frame.is_empty(j):
        levels = [level for level in frame.codes(j)[1] if level is not None]
        example = f", such as {_unreadable(levels)!r}" if levels else ""
        raise ValueError(
            f"Column {frame.names[j]!r} holds {frame.kind(j).value}{example}, but {why}. Convert "
            "it to numbers."
        )
