"""The columns that a formula reads."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from intervalstats.arrays import Array


class Table(Mapping[str, Any]):
    """Series and frames by name, all on one index."""

    def __init__(self, values: Mapping[str, Any], index: pd.Index) -> None:
        self._values, self.index = dict(values), index

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __or__(self, other: Mapping[str, Any]) -> "Table":
        return Table({**self._values, **other}, self.index)

    def only(self, names: Iterable[str]) -> "Table":
        return Table({name: self[name] for name in names if name in self._values}, self.index)

    def take(self, rows: Array | slice) -> "Table":
        """Some of the rows, by position."""
        return Table({name: values.iloc[rows] for name, values in self.items()}, self.index[rows])

    def copied_from(self, rows: Array) -> "Table":
        """The same index, each row holding the cells of the row at the given position."""
        return Table(
            {name: values.iloc[rows].set_axis(self.index) for name, values in self.items()},
            self.index,
        )
