"""The cells of a table, and how each output format writes one.

Text and numbers stay apart until the last moment, so that text is always escaped and a number
never is.
"""

import html
import math
import re
from dataclasses import dataclass, replace
from numbers import Integral

from intervalstats.report import latex


@dataclass(frozen=True)
class Numbers:
    """Numbers in a template such as ``"({})"`` or ``"[{}, {}]"``.

    ``format`` is a format specification, a number of decimals, or None to leave it to the table.
    """

    template: str
    values: tuple[float, ...]
    format: str | int | None = None


class Implied(str):
    """A label that the layout makes plain to a reader, and that only CSV writes out."""


Cell = str | int | float | Numbers


def figure(value: float, format: str | int | None = None) -> Numbers:
    return Numbers("{}", (value,), format)


def aligned(rows: list[list[Cell]], decimals: int | None) -> list[list[Cell]]:
    """The rows with one number of decimals for all the figures that leave it to the table.

    By default that is as many, up to four, as give each of them four significant digits.
    """
    if decimals is not None:
        rows = [[figure(c) if isinstance(c, float) else c for c in row] for row in rows]
    free = [c for row in rows for c in row if isinstance(c, Numbers) and c.format is None]
    if decimals is None:
        sizes = [abs(value) for cell in free for value in cell.values if 0 < abs(value) < 1000]
        decimals = min(3 - math.floor(math.log10(min(sizes))), 4) if sizes else 0
    return [
        [
            replace(c, format=decimals) if isinstance(c, Numbers) and c.format is None else c
            for c in row
        ]
        for row in rows
    ]


def number(value: float, format: str | int | None = None) -> str:
    """By default four decimals, or one from 1,000 up. Extreme sizes get an exponent."""
    if isinstance(format, str):
        return f"{value:{format}}"
    if isinstance(value, Integral):
        return f"{value:,}"
    if math.isnan(value):
        return ""
    size = abs(value)
    decimals = (4 if size < 1000 else 1) if format is None else format
    if size == 0:
        return "0"
    if size < 10.0**-decimals * (10 if decimals > 3 else 0.5) or size >= 1e9:
        return f"{value:.{max(decimals - 1, 2)}e}"
    return f"{value:.{decimals}f}"


def _figures(cell: int | float | Numbers) -> tuple[str, list[str]]:
    if not isinstance(cell, Numbers):
        return "{}", [number(cell)]
    if all(map(math.isnan, cell.values)):
        return "", []
    return cell.template, [number(value, cell.format) for value in cell.values]


def as_text(cell: Cell) -> str:
    if isinstance(cell, str):
        return "" if isinstance(cell, Implied) else re.sub(r"[\x00-\x1f\x7f]", " ", cell)
    template, figures = _figures(cell)
    return template.format(*figures)


def as_html(cell: Cell) -> str:
    # Notebooks would typeset whatever stands between two dollar signs in one text node.
    return html.escape(as_text(cell)).replace("$", "<span>$</span>")


def as_csv(cell: Cell) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    if isinstance(cell, Numbers):
        parts = [as_csv(value) for value in cell.values]
        return parts[0] if len(parts) == 1 else cell.template.format(*parts)
    return (
        str(cell) if isinstance(cell, Integral) else "" if math.isnan(cell) else repr(float(cell))
    )


def as_latex(cell: Cell) -> str:
    if isinstance(cell, str):
        return latex.escape(as_text(cell))
    template, figures = _figures(cell)
    typeset = [
        re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", figure)
        .replace(",", "{,}")
        .replace("inf", r"\infty")
        for figure in figures
    ]
    pieces = [as_latex(piece) for piece in template.split("{}")]
    return pieces[0] + "".join(
        (f"${figure}$" if figure else "") + piece
        for figure, piece in zip(typeset, pieces[1:], strict=True)
    )
