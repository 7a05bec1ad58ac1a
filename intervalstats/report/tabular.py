"""Tables as LaTeX tabulars that fit the page of an ``article``, with booktabs alone.

Widths are estimated from the characters, in units of one digit.
"""

import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from intervalstats.report import cells
from intervalstats.report.cells import Cell, Numbers

Rows = list[list[Cell]]

#: The digits that a line holds in each size of type, in an article of 10, 11 or 12 points.
_LINE = {"small": 71, "footnotesize": 77, "scriptsize": 84}
#: The lines of a table that a page holds, below the title and the header.
_PAGE = {"small": 32, "footnotesize": 37, "scriptsize": 47}
_LONG, _SHORT = 36, 20  # the characters in one line of a cell
#: Sizes of type and lengths of cell, from the most to the least readable.
_STYLES = [(size, _LONG) for size in _LINE] + [("footnotesize", _SHORT), ("scriptsize", _SHORT)]
_HALVES, _BETWEEN = r"lr@{\qquad}lr", 4  # two halves of facts, and the digits between them


class _Rest(str):
    """A later line of a cell."""


def typeset(facts: Rows, tables: list[Rows]) -> tuple[str, list[str]]:
    """The size of type and the lines, for facts in two halves and tables that start with a header.

    The style is the first in which everything fits. If there is none, the tables are cut.
    """
    for size, longest in _STYLES:
        halves = _folded(facts, longest)
        facts_fit = _width(halves) + _BETWEEN <= _LINE[size]
        if facts_fit and all(_width(_folded(rows, longest)) <= _LINE[size] for rows in tables):
            break
    parts, height = [(_HALVES, halves)] if facts else [], _PAGE[size]
    if not facts_fit:
        parts = [
            ("lr", _folded([row[k : k + 2] for k in (0, 2) for row in facts if row[k]], _LONG))
        ]
    for table in tables:
        for header, *rows in _panels(table, longest, _LINE[size]):
            aligns, top = "l" + "r" * (len(header) - 1), _folded([header, []], longest)
            parts += [(aligns, top + page) for page in _pages(_folded(rows, longest), height)]
    lines = []
    for k, (aligns, rows) in enumerate(parts):
        is_attached = k == 1 and bool(facts) and len(parts[0][1]) + len(rows) <= height
        if k:
            lines.append(r"\nopagebreak" if is_attached else r"\medskip")
        lines += [
            rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{aligns}@{{}}}}",
            *[r"\toprule"] * (not is_attached),
            *map(_line, rows),
            r"\bottomrule",
            r"\end{tabular*}\par",
        ]
    return size, lines


def _panels(rows: Rows, longest: int, line: float) -> list[Rows]:
    """The table cut between columns into the fewest even parts that fit, each with the labels."""
    columns, panels = len(rows[0]) - 1, [rows]
    for count in range(1, columns + 1):
        cuts = [1 + columns * k // count for k in range(count + 1)]
        panels = [[row[:1] + row[cuts[k] : cuts[k + 1]] for row in rows] for k in range(count)]
        if all(_width(_folded(panel, longest)) <= line for panel in panels):
            break
    return panels


def _pages(rows: Rows, height: int) -> Iterator[Rows]:
    """The rows in parts of like length that fit a page. A part repeats the heading it is under."""
    most = len(rows) / max(math.ceil(len(rows) / height), 1)
    page: Rows = []
    heading: Rows = []
    for row in rows:
        # A row with no label of its own belongs to the row above.
        is_new = bool(row and cells.as_text(row[0])) and not isinstance(row[0], _Rest)
        if is_new and len(page) >= most and len(page[-1]) != 1:
            yield page if page[-1] else page[:-1]
            page = [] if len(row) == 1 else [*heading]
        if len(row) < 2:
            heading = [[f"{row[0]} (continued)"]] if row else []
        page.append(row)
    yield page


def _folded(rows: Rows, longest: int) -> Rows:
    """The rows, with long cells carried on in further rows."""
    folded: Rows = []
    for row in rows:
        lines = zip_longest(*(_fold(cell, longest) for cell in row), fillvalue="")
        folded += [list(line) for line in lines] if len(row) > 1 else [row]
    return folded


def _fold(cell: Cell, longest: int) -> list[Cell]:
    if len(text := cells.as_text(cell)) <= longest:
        return [cell]
    if isinstance(cell, str):
        words = re.sub(rf"(\S{{{_LONG}}})(?=\S)", r"\1 ", text)  # only a very long word is cut
        first, *rest = textwrap.wrap(words, longest, break_long_words=False) or [""]
        return [first, *map(_Rest, rest)]
    if isinstance(cell, Numbers) and len(cell.values) == 2 and "{}, {}" in cell.template:
        before, after = cell.template.split("{}, {}")
        return [
            replace(cell, template=before + "{},", values=cell.values[:1]),
            replace(cell, template="{}" + after, values=cell.values[1:]),
        ]
    return [cell]


def _width(rows: Rows) -> float:
    """The width of a table, with a digit's room between its columns."""
    columns = list(zip(*(row for row in rows if len(row) > 1), strict=True))
    return sum(max(map(_cell_width, column)) + 1 for column in columns) - 1


def _cell_width(cell: Cell) -> float:
    text = cells.as_text(cell)
    narrow = len(re.findall(r"[.,:;'\[\] fijl]", text)) + len(re.findall("[rst()]", text)) / 2
    wide = len(re.findall(r"[^ -~]|[A-HK-Zmw%&@#+<=>]|-\d", text))
    powers = len(re.findall(r"\de[+-]\d", text))
    indent = 2 * isinstance(cell, _Rest)
    return len(text) - 0.35 * narrow + 0.55 * wide + 2 * powers + indent


def _line(row: list[Cell]) -> str:
    written = [r"\quad " * isinstance(cell, _Rest) + cells.as_latex(cell) for cell in row]
    if len(row) == 1:  # a heading may reach over the other columns
        return rf"\makebox[0pt][l]{{\textit{{{written[0]}}}}} \\"
    return " & ".join(written) + r" \\" if row else r"\midrule"
