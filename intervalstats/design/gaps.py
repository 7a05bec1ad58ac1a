"""Columns whose missing cells stay missing, as in R.

To pandas and NumPy, ``NaN > 0`` is False, so a gap would quietly become a value. A formula's code
is given :class:`Values` instead, which behave the same inside the user's own functions.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design import coding
from intervalstats.intervals import columns

_ARRAYS = (np.ndarray, pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray)


class Values(pd.Series):
    """A Series for which a comparison, a choice or a conversion of a gap gives a gap."""

    @property
    def _constructor(self) -> type["Values"]:
        return Values

    def _constructor_from_mgr(self, mgr: Any, axes: Any) -> "Values":
        values = Values._from_mgr(mgr, axes)  # the default warns in pandas 2.2.0
        values._name = None
        return values

    def __invert__(self) -> "Values":
        return Values(~_truth(self))  # among Python objects, ~True is -2

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        def plain(*args: Any, **kwargs: Any) -> Any:
            return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

        if function is np.select:
            return _choose(plain, self.index, *args, **kwargs)
        if function is np.where and len(args) == 3:
            return _choose(
                lambda c, a, b: plain(*c, *a, b), self.index, args[:1], args[1:2], args[2]
            )
        return call(plain, args, kwargs, self.index)

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        gaps = self.isna().to_numpy()
        if not gaps.any() or pd.api.types.pandas_dtype(dtype).kind not in "biuU":
            return super().astype(dtype, *args, **kwargs)
        return _spread_out(self[~gaps].astype(dtype, *args, **kwargs), gaps, self.index)

    def isin(self, values: Any) -> Any:
        return with_gaps(super().isin(values), self.isna().to_numpy(), self.index)

    def shift(self, periods: Any = 1, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(self.dtype, pd.IntervalDtype) or args or kwargs:
            return super().shift(periods, *args, **kwargs)
        # pandas 2 cannot shift intervals that are closed at both ends.
        rows = pd.Series(range(len(self))).shift(periods, fill_value=-1).to_numpy()
        return Values(self.array.take(rows, allow_fill=True), self.index)

    @property
    def cat(self) -> "_Accessor":
        return _Accessor(self, pd.Series.cat(self))

    @property
    def dt(self) -> "_Accessor":
        return _Accessor(self, pd.Series.dt(self))

    @property
    def str(self) -> Any:
        return pd.Series.str(self.astype("string") if self.hasnans else self)


class _Accessor:
    """``.cat`` or ``.dt``, whose ``codes`` or ``is_month_end`` would give a gap -1 or False."""

    def __init__(self, values: Values, accessor: Any) -> None:
        self._values, self._accessor = values, accessor

    def __getattr__(self, name: str) -> Any:
        found, gaps = getattr(self._accessor, name), self._values.isna().to_numpy()
        return with_gaps(found, gaps, found.index) if isinstance(found, pd.Series) else found


def _comparison(name: str) -> Callable[..., Any]:
    def method(self: Values, other: Any, *args: Any, **kwargs: Any) -> Any:
        result = getattr(pd.Series, name)(self, other, *args, **kwargs)
        if result is NotImplemented or kwargs.get("fill_value") is not None:
            return result
        return with_gaps(result, self.isna().to_numpy() | np.asarray(pd.isna(other)), self.index)

    return method


def _truth(values: Any) -> Any:
    """An operand of ``&``, ``|`` or ``~``, stored so that its gaps count as unknown."""
    if not isinstance(values, pd.Series):
        return values
    return blank("boolean", values) if is_empty(values) else tidy(values)


def _logical(name: str) -> Callable[..., Any]:
    def method(self: Values, other: Any) -> Any:
        result = getattr(_truth(self), name)(_truth(other))
        return Values(result) if isinstance(result, pd.Series) else result

    return method


def _replacement(name: str) -> Callable[..., Any]:
    def method(self: Values, cond: Any, *args: Any, **kwargs: Any) -> Any:
        cond = cond(self) if callable(cond) else cond
        result = getattr(pd.Series, name)(self, cond, *args, **kwargs)
        return with_gaps(result, np.asarray(pd.isna(cond)), self.index)

    return method


class _Gap(float):
    """A NaN that can be recognised, but not compared, even after arithmetic."""

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError

    __lt__ = __le__ = __gt__ = __ge__ = __bool__ = _refuse

    def __ne__(self, other: object) -> bool:
        return other is self or self._refuse()  # pd.isna asks whether v != v

    def __eq__(self, other: object) -> bool:
        return not self.__ne__(other)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        plain = (np.nan if isinstance(each, _Gap) else each for each in inputs)
        result = getattr(ufunc, method)(*plain, **kwargs)
        return self if isinstance(result, float) and np.isnan(result) else result


def _cell_by_cell(name: str) -> Callable[..., Any]:
    def method(self: Values, func: Any, *args: Any, **kwargs: Any) -> Any:
        def guarded(cell: Any, *args: Any, **kwargs: Any) -> Any:
            if not pd.isna(cell):
                return func(cell, *args, **kwargs)
            with suppress(TypeError, ValueError, AttributeError):
                return func(_Gap("nan"), *args, **kwargs)
            return np.nan

        meets_gaps = callable(func) and self.hasnans
        return getattr(pd.Series, name)(self, guarded if meets_gaps else func, *args, **kwargs)

    return method


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Values, _name, _comparison(_name))
    setattr(Values, f"__{_name}__", _comparison(f"__{_name}__"))
for _name in ("and", "or", "xor", "rand", "ror", "rxor"):
    setattr(Values, f"__{_name}__", _logical(f"__{_name}__"))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(_Gap, f"__{_name}__", lambda gap, _: gap)
    setattr(_Gap, f"__r{_name}__", lambda gap, _: gap)
for _name in ("neg", "pos", "abs", "round"):
    setattr(_Gap, f"__{_name}__", lambda gap, *_: gap)
Values.where, Values.mask = _replacement("where"), _replacement("mask")
Values.map, Values.apply = _cell_by_cell("map"), _cell_by_cell("apply")


class _Chosen(np.ndarray):
    """The result of a choice, which is known to have lost no gap."""


def _choose(select: Any, index: pd.Index, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """``np.select``, missing where the deciding condition is, or the choice that it takes."""

    def filled(values: Any) -> Any:
        if isinstance(values, pd.Series) and values.dtype.kind in "biu":
            plain = getattr(values.dtype, "numpy_dtype", values.dtype)
            return values.to_numpy(plain, na_value=plain.type(0))
        return np.asarray(values) if isinstance(values, pd.Series) else values

    conditions = [np.asarray(filled(condition)) for condition in condlist]
    result = select(conditions, [filled(choice) for choice in choicelist], filled(default))
    unknown = [np.asarray(pd.isna(condition)) for condition in condlist]
    gaps = np.select(
        [gap | holds.astype(bool) for gap, holds in zip(unknown, conditions, strict=True)],
        [gap | np.asarray(pd.isna(side)) for gap, side in zip(unknown, choicelist, strict=True)],
        np.asarray(pd.isna(default)),
    )
    if gaps.any() and result.shape == (len(index),):
        return with_gaps(result, gaps, index)
    return result.view(_Chosen)


def call(function: Any, args: Any, kwargs: Any, index: pd.Index) -> Any:
    """Call a function on all rows, and put back the gaps that its result has no room for.

    A summary that the gaps would spoil, such as ``np.median(x)``, is that of the other rows.
    """
    value = function(*args, **kwargs)
    is_list = isinstance(value, list) and len(value) == len(index)
    if is_list or (type(value) is np.ndarray and value.shape == (len(index),)):
        return with_gaps(value, _lost(np.asarray(value), function, args, kwargs, index), index)
    if is_per_row(value, len(index)):
        if isinstance(value, pd.DataFrame) and value.dtypes.eq(bool).all():  # of pd.get_dummies
            value = value.astype(float)
            value[in_arguments(args, kwargs, index)] = np.nan
        return value
    spoilt = isinstance(value, float | np.floating | np.ndarray) and np.any(pd.isna(value))
    return call_without_gaps(function, args, kwargs, index) if spoilt else value


def _lost(value: Array, function: Any, args: Any, kwargs: Any, index: pd.Index) -> Array:
    """The gaps that went astray in a function that worked on bare arrays.

    Only floats can hold NaN. Among them, a gap that a comparison let slip comes out as a very low
    or a very high number would, while one that was filled on purpose does not.
    """
    gaps = in_arguments(args, kwargs, index)
    if value.dtype.kind in "biuU":
        return gaps
    if value.dtype.kind != "f" or not (gaps & ~np.isnan(value)).any():
        return np.zeros_like(gaps)

    def result_with(fill: float) -> Array:
        filled = [x.fillna(fill) if isinstance(x, Values) and x.dtype == float else x for x in args]
        return np.asarray(function(*filled, **kwargs))

    with suppress(Exception), np.errstate(all="ignore"):  # it may refuse such numbers
        low, high = result_with(-1e100), result_with(1e100)
        return gaps & ((value == low) != (value == high))
    return np.zeros_like(gaps)


def call_without_gaps(function: Any, args: Any, kwargs: Any, index: pd.Index) -> Any:
    """Call a function on the rows in which all its arguments are present."""
    gaps = in_arguments(args, kwargs, index)
    if not gaps.any():
        return function(*args, **kwargs)

    def present(value: Any) -> Any:
        return value[~gaps] if is_per_row(value, len(index)) else value

    value = function(*map(present, args), **{key: present(each) for key, each in kwargs.items()})
    return coding.map_columns(value, lambda column: _spread_out(column, gaps, index))


def in_arguments(args: Any, kwargs: Any, index: pd.Index) -> Array:
    given = [value for value in (*args, *kwargs.values()) if is_per_row(value, len(index))]
    return in_any(given, len(index))


def in_any(values: Any, nobs: int) -> Array:
    """The rows in which any of these columns or tables has a gap."""
    gaps = np.zeros(nobs, dtype=bool)
    for value in values:
        if isinstance(value, pd.Series):
            value = value.to_numpy() if _is_plain(value) else value.array
        elif isinstance(value, pd.DataFrame):
            value = value.to_numpy()
        cells = np.asarray(pd.isna(value))
        gaps |= cells.any(axis=tuple(range(1, cells.ndim)))
    return gaps


def with_gaps(values: Any, gaps: Array, index: pd.Index) -> Any:
    if not gaps.any():
        return values
    column = pd.Series(values, index)
    return Values((column.convert_dtypes() if column.dtype.kind in "biu" else column).mask(gaps))


def _spread_out(values: Any, gaps: Array, index: pd.Index) -> Any:
    """Values for the rows that are present, on all rows. Anything else is left as it is."""
    if not is_per_row(values, int((~gaps).sum())):
        return values
    if values.ndim == 2:
        matrix = np.full((len(index), values.shape[1]), np.nan)
        matrix[~gaps] = values
        return matrix
    column = pd.Series(values)
    array = (column.convert_dtypes() if column.dtype.kind in "biu" else column).array
    rows = np.where(gaps, -1, np.cumsum(~gaps) - 1)
    return Values(array.take(rows, allow_fill=True), index)


def is_empty(column: pd.Series) -> bool:
    """Whether a column has only gaps, so that its dtype says nothing about what it stands for."""
    return bool(len(column) and pd.isna(column.iloc[0]) and column.isna().all())


def blank(dtype: Any, like: pd.Series) -> pd.Series:
    return pd.Series(index=like.index, dtype=dtype, name=like.name)


def _is_plain(column: pd.Series) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def is_per_row(value: Any, nobs: int) -> bool:
    return isinstance(value, _ARRAYS) and value.shape[:1] == (nobs,)


def tidy(values: pd.Series) -> pd.Series:
    """A plain Series in which blank text is missing, and True and False are stored as such."""
    column = values if type(values) is pd.Series else pd.Series(values)
    if _is_plain(column):
        return column
    holds = columns.holds(column)
    if holds in ("text", "category") and (blank := columns.is_blank(column)).any():
        column = column.mask(blank)
        holds = columns.holds(column)
    if holds == "boolean":
        return column.astype("boolean" if column.hasnans else bool)
    if holds == "number" and column.dtype.kind == "f":
        return pd.Series(columns.to_numbers(column, ""), column.index, name=column.name)
    return column


def comparable(value: Any, index: pd.Index) -> Any:
    """An array that stands beside a comparison in the formula's own text, as :class:`Values`."""
    is_vector = isinstance(value, np.ndarray) and value.shape == (len(index),)
    return Values(np.asarray(value), index) if is_vector and pd.isna(value).any() else value
