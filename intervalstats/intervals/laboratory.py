"""Intervals from laboratory results: qualified values, and readings of a dilution series."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.errors import InputError
from intervalstats.intervals import columns, words
from intervalstats.intervals.column_reader import Cells, ColumnReader, fold
from intervalstats.intervals.labels import Label
from intervalstats.intervals.scales import Answers
from intervalstats.wording import listing, quote, rows

_FLAGS = {
    **{sign: kind for sign, kind in words.SYMBOLS.items() if kind in "<=>"},
    **dict.fromkeys(["true", *words.UNDETECTED], "ND"),
    **dict.fromkeys(["false", "detect", "detected"], "="),
    "": "",
}
_YES_NO = {"0", "1", "y", "n", "yes", "no", "t", "f"}
_PAIR = re.compile(r"([0-9.,]*[0-9]) ?[:/] ?[0-9.]")
_RATIO = re.compile(r"(?<![0-9.,])1 ?[:/] ?(?=[0-9])")


def from_flags(values: Any, flags: Any, limits: Any = None, floor: float | None = 0) -> pd.Series:
    """Read measurements whose qualifiers, such as ``<`` or ``ND``, are in a column of their own.

    A non-detect is the interval [floor, limit], a value flagged ``>`` is open above, and any other
    value is exact. A row with neither a value nor a qualifier is missing.

    Parameters
    ----------
    values : array_like
        The reported values. If they are labels such as ``"<0.5"`` or ``"1,5"``, pass them through
        :func:`parse_intervals` first.
    flags : array_like
        For each value, True for a non-detect and False otherwise, or a qualifier: ``<``, ``<=``,
        ``ND`` or ``U`` for a non-detect, ``>`` or ``>=`` for a value above the range, and ``=`` or
        a blank for a measured value. Case and spacing do not matter.
    limits : array_like or float, optional
        The detection limits. A non-detect that has none takes its reported value as its limit.
    floor : float or None, default 0
        The lowest possible value. With None, a non-detect is open below.

    Returns
    -------
    pandas.Series
        Intervals closed at both ends, on the index of ``values``.

    See Also
    --------
    parse_intervals : For values that carry their qualifier, such as ``"<0.5"``.

    Examples
    --------
    >>> from_flags([1.2, None, 0.2, 50], ["", "ND", "<", ">"], limits=[0.5, 0.5, None, None])
    0     [1.2, 1.2]
    1     [0.0, 0.5]
    2     [0.0, 0.2]
    3    [50.0, inf]
    dtype: interval
    """
    column = columns.as_series(values, "values")
    index, name = column.index, "values" if column.name is None else quote(column.name)
    bottom = _floor(floor)
    kind = _qualifiers(columns.align(flags, index, "flags"), ~columns.is_blank(column))
    non_detect = (kind == "ND") | (kind == "<")
    limits = [limits] * len(index) if np.ndim(limits) == 0 else limits
    limit = _measurements(columns.align(limits, index, "limits"), "limits", kind, ~non_detect)
    value = _measurements(column, name, kind, non_detect & ~np.isnan(limit))
    upper = np.where(non_detect & ~np.isnan(limit), limit, value)

    faults = {
        "is a non-detect with no limit in {}. Give it one in limits=": non_detect & np.isnan(upper),
        "is flagged '>' but has no value in {}. Fill in the top of the measuring range": (
            (kind == ">") & np.isnan(value)
        ),
        "is infinite in {}. Give a finite value, flagged '>' or '<'": np.isinf(upper),
        "is flagged '<' a value above its limit in {}, so either may be the bound. Leave out "
        "limits= to use the values, or flag the rows 'ND' to use the limits": (
            (kind == "<") & (value > limit)
        ),
        f"is a non-detect whose limit is not above floor={bottom:g} in {{}}. Give the true limit "
        "in limits=, or pass floor=None for a scale with no floor": non_detect & (upper <= bottom),
        f"is below floor={bottom:g} in {{}}. If such values mean no answer, set them to NaN; "
        "if they are real, pass floor=None": upper < bottom,
    }
    for fault, found in faults.items():
        if found.any():
            raise InputError(f"{name} {fault.format(rows(index[found]))}.")
    lower = np.where(non_detect, bottom, value)
    return columns.interval_series(lower, np.where(kind == ">", np.inf, upper), index, column.name)


def _floor(floor: Any) -> float:
    if floor is None:
        return -math.inf
    if isinstance(floor, bool) or not pd.api.types.is_number(floor) or not floor < math.inf:
        raise InputError(f"floor must be a number or None, not {quote(floor)}.")
    return float(columns.to_numbers(columns.as_series([floor], "floor"), "floor")[0])


def _qualifiers(flags: pd.Series, has_value: Array) -> Array:
    """Each row's flag as "ND", "<", ">", "=", or "" where it is blank."""
    cells = Cells.of(flags, "flags")
    texts = [str(x).lower() if pd.api.types.is_bool(x) else fold(x) for x in cells.distinct]
    kinds = ["ND" if re.fullmatch(words.NON_DETECT, x) else _FLAGS.get(x, "?") for x in texts]
    if unknown := [k for k, kind in enumerate(kinds) if kind == "?"]:
        remedy = _flag_remedy(cells.distinct, texts, unknown[0])
        raise InputError(
            f"The flags{cells.source} hold {listing([cells.distinct[k] for k in unknown])} in "
            f"{cells.rows(*unknown)}, which cannot be read as a qualifier. {remedy}."
        )
    kind = np.array([*kinds, ""])[cells.positions]
    if "false" in texts and (unflagged := (kind == "") & has_value).any():
        raise InputError(
            f"The flags{cells.source} are neither True nor False in "
            f"{rows(flags.index[unflagged])}. Fill them in, or set those values to NaN."
        )
    return kind


def _flag_remedy(flags: list[Any], texts: list[str], unknown: int) -> str:
    """Advice that leaves it to the user to say what an unknown flag means."""
    spellings: dict[str, list[Any]] = {}
    for flag, text in zip(flags, texts, strict=True):
        if text:
            spellings.setdefault(text, []).append(flag)
    if spellings.keys() <= _YES_NO:
        tests = (
            f"flags.isin([{', '.join(map(quote, same))}])"
            if same[1:]
            else f"flags == {quote(same[0])}"
            for same in spellings.values()
        )
        return f"Either answer may mark the non-detects, so say which, as in {' or '.join(tests)}"
    first = quote(flags[unknown])
    return (
        f"Replace each by what it means, as in flags.replace({{{first}: 'ND'}}) for a non-detect, "
        f"{{{first}: '>'}} for a value above the range or {{{first}: '='}} for a measured value, "
        "and set the value of a rejected result to NaN"
    )


def _measurements(column: pd.Series, name: str, kind: Array, unneeded: Array) -> Array:
    """The numbers in a column, which may be text or may have been read by `parse_intervals`."""
    if ends := columns.interval_ends(column):
        lower, upper = ends
        below, above = (
            (lower == -np.inf) & np.isin(kind, ["ND", "<"]),
            (upper == np.inf) & (kind == ">"),
        )
        if (unflagged := (lower < upper) & ~below & ~above & ~unneeded).any():
            raise InputError(
                f"{name} holds an interval that its flag does not match in "
                f"{rows(column.index[unflagged])}. Correct the value or the flag."
            )
        return np.where(below, upper, lower)
    if columns.holds(column) not in ("text", "category"):
        return columns.to_numbers(column, name)
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    wordy = np.isnan(numbers) & ~columns.is_blank(column) & ~unneeded
    if wordy.any():
        raise InputError(
            f"{name} holds {listing(column[wordy].unique(), most=3)} in "
            f"{rows(column.index[wordy])}, where a number is needed. Give the limit of a "
            "non-detect in limits=. For labels such as '<0.5' or '1,250', pass the column through "
            "parse_intervals first."
        )
    return numbers


def from_dilutions(
    labels: Any,
    factor: float = 2,
    *,
    rounded: str | None = None,
    decimal: str | None = None,
    missing: Any = (),
    unit: str | None = None,
) -> pd.Series:
    """Read the results of a dilution series, such as minimum inhibitory concentrations (MICs).

    An MIC of 4 says that 4 inhibited growth and 2 did not, so it is the interval [2, 4]. Likewise
    ``"<=0.25"`` is [0, 0.25], ``">32"`` is open above 32, and ``">=32"`` is open above 16. Taking
    such readings as exact overstates a geometric mean by about the square root of the factor.

    Parameters
    ----------
    labels : array_like
        The readings, as numbers or as text that :func:`parse_intervals` can read.
    factor : float, default 2
        The ratio of one dilution to the next. Readings off such a series are refused, but the usual
        roundings, such as 0.12 for 0.125, are accepted and kept as written.
    rounded : {"up", "down"}, optional
        ``"up"``, the default, if a reading is the first step at or above the true value.
        ``"down"`` if it is the last step at or below it, as is an antibody titre that names the
        last dilution to react: 40 is then [40, 80]. Titres written as ``"1:40"`` need this option.
    decimal : {".", ","}, optional
        The decimal mark, as in :func:`parse_intervals`.
    missing : list, optional
        Labels that mean no result.
    unit : str, optional
        The unit of every label, as in :func:`parse_intervals`.

    Returns
    -------
    pandas.Series
        Intervals closed at both ends, on the index of ``labels``.

    Examples
    --------
    >>> from_dilutions(["<=0.25", "4", ">32"])
    0    [0.0, 0.25]
    1     [2.0, 4.0]
    2    [32.0, inf]
    dtype: interval
    """
    if checks.positive("factor", factor) <= 1:
        raise InputError(f"factor must be above 1, as 2 is for twofold dilutions, not {factor:g}.")
    up = rounded is None or checks.choice("rounded", rounded, ("up", "down")) == "up"
    cells = Cells.of(labels, "labels")
    reader = ColumnReader(decimal, missing, ladder=False, unit=unit, as_written=True)
    for k, x in enumerate(cells.distinct):
        pair = isinstance(x, str) and not reader.is_missing(x) and _PAIR.search(x)
        if pair and pair[1] != "1":
            raise InputError(
                f"The labels{cells.source} hold two numbers, {cells.where(k)}, as the MICs of a "
                "combination of drugs do. To read the first drug's concentration, remove the "
                "second with .str.replace(r' ?[:/] ?[0-9.,]+', '', regex=True)."
            )
    texts = [
        _RATIO.sub("", x) if isinstance(x, str) and not reader.is_missing(x) else x
        for x in cells.distinct
    ]
    if rounded is None and (ratios := [k for k, x in enumerate(texts) if x != cells.distinct[k]]):
        raise InputError(
            f"The labels{cells.source} hold a ratio, {cells.where(ratios[0])}. If 1:40 is the last "
            'dilution that reacted, pass rounded="down" for [40, 80]; for [20, 40], rounded="up". '
            "If it is the MIC of a combination of drugs, keep only the first number."
        )
    answers = reader.read(texts, cells.where, cells.source)
    _check_series(answers, factor, cells)
    return cells.intervals({k: _step(label, factor, up) for k, label in answers.items()})


def _step(label: Label, factor: float, up: bool) -> Label:
    """The values that give this reading. ">=32" holds the reading 32, and so all that gives it."""
    reading = label.ends[0]
    lower, upper = (reading / factor, reading) if up else (reading, reading * factor)
    if label.upper == math.inf:
        return replace(label, lower=reading if label.strict else lower)
    if label.lower == -math.inf:
        return replace(label, lower=0.0, upper=reading if label.strict else upper)
    return replace(label, lower=lower, upper=upper)


def _check_series(answers: Answers, factor: float, cells: Cells) -> None:
    for k, label in answers.items():
        if len(set(label.ends)) != 1 or label.ends[0] <= 0:
            raise InputError(
                f"The labels{cells.source} hold {cells.where(k)}, which is not one positive "
                "dilution. Write it as in '4', '<=0.25' or '>32', or declare it with missing=[...]."
            )
    # The readings' logarithms must differ by whole steps. Rounding moves 0.1875 to 0.19 and so on.
    steps = np.log([label.ends[0] for label in answers.values()]) / math.log(factor)
    turns = np.exp(2j * np.pi * steps)
    off = np.abs(np.angle(turns * np.conj(turns.sum()))) / (2 * np.pi) * math.log(factor)
    if (off > 0.09).any():
        raise InputError(
            f"The labels{cells.source} are not one series of dilutions by factor={factor:g}: see "
            f"{cells.where(list(answers)[np.argmax(off)])}. Give the true factor (2 ** 0.5 for the "
            "half steps of a gradient strip), read each series apart, or declare a code for no "
            "result with missing=[...]."
        )
