"""The cells of a table, and how each output format writes one.

Text and numbers stay apart until the last moment, so that text is always escaped and a number
never is.
"""

import html
import math
import re
import unicodedata
from dataclasses import dataclass
from numbers import Integral


@dataclass(frozen=True)
class Numbers:
    """Numbers in a template such as ``"({})"`` or ``"[{}, {}]"``, in an optional fixed format."""

    template: str
    values: tuple[float, ...]
    format: str = ""


class Implied(str):
    """A label that the layout makes plain to a reader, and that only CSV writes out."""


Cell = str | int | float | Numbers


def general(value: float, format: str = ".4g") -> Numbers:
    return Numbers("{}", (value,), format)


def number(value: float, digits: int = 4) -> str:
    """``digits`` decimals, but fewer for large numbers, and an exponent for extreme ones."""
    if isinstance(value, Integral):
        return f"{value:,}"
    if math.isnan(value):
        return ""
    size = abs(value)
    if size == 0:
        return "0"
    if size < 10.0 ** (1 - digits) or size >= 1e9:
        return f"{value:.{max(digits - 1, 1)}e}"
    return f"{value:.{digits if size < 1000 else max(digits - 3, 0)}f}"


def _figures(cell: int | float | Numbers, digits: int) -> tuple[str, list[str]]:
    if not isinstance(cell, Numbers):
        return "{}", [number(cell, digits)]
    if all(map(math.isnan, cell.values)):
        return "", []
    return cell.template, [
        format(value, cell.format) if cell.format else number(value, digits)
        for value in cell.values
    ]


def as_text(cell: Cell, digits: int) -> str:
    if isinstance(cell, str):
        return "" if isinstance(cell, Implied) else re.sub(r"[\x00-\x1f\x7f]", " ", cell)
    template, figures = _figures(cell, digits)
    return template.format(*figures)


def as_html(cell: Cell, digits: int) -> str:
    # Notebooks would typeset whatever stands between two dollar signs in one text node.
    return html.escape(as_text(cell, digits)).replace("$", "<span>$</span>")


def as_csv(cell: Cell, digits: int) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    if isinstance(cell, Numbers):
        parts = [as_csv(value, digits) for value in cell.values]
        return parts[0] if len(parts) == 1 else cell.template.format(*parts)
    return (
        str(cell) if isinstance(cell, Integral) else "" if math.isnan(cell) else repr(float(cell))
    )


_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: "{" + char + "}" for char in "[]*-"},  # `\\[`, `\\*` and `--` mean something else
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "−": "$-$",
    "∞": r"$\infty$",
}


def _latex_character(char: str) -> str:
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(char, ""))
    if greek and char != "ο" and (greek[1] == "SMALL" or char in "ΓΔΘΛΞΠΣΥΦΨΩ"):
        name = greek[2].lower().replace("lamda", "lambda")
        return f"$\\{name if greek[1] == 'SMALL' else name.capitalize()}$"
    return _LATEX.get(char, char)


def as_latex(cell: Cell, digits: int) -> str:
    if isinstance(cell, str):
        return "".join(map(_latex_character, as_text(cell, digits)))
    template, figures = _figures(cell, digits)
    typeset = [
        re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", figure)
        .replace(",", "{,}")
        .replace("inf", r"\infty")
        for figure in figures
    ]
    pieces = [as_latex(piece, digits) for piece in template.split("{}")]
    return pieces[0] + "".join(
        (f"${figure}$" if figure else "") + piece
        for figure, piece in zip(typeset, pieces[1:], strict=True)
    )
