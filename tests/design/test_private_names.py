"""Each private name of pandas or formulaic that the package relies on."""

import inspect

import formulaic
import numpy as np
import pandas as pd
import pytest
from formulaic.utils.cast import as_columns

from intervalstats.design import coding
from intervalstats.design.functions import Ends
from intervalstats.design.missing import Values


@pytest.mark.parametrize("kind", [Values, Ends])
def test_pandas_has_constructor_constructor_from_mgr_and_from_mgr(kind):
    base = kind.__base__
    assert all(hasattr(base, x) for x in ("_constructor", "_constructor_from_mgr", "_from_mgr"))
    assert type(kind([1.0, 2.0]).iloc[:1].copy()) is kind


def test_pandas_keeps_the_name_of_a_series_in_name():
    values = Values([1.0, 2.0], name="x")
    assert values._name == values.iloc[:1].name == "x"


@pytest.mark.parametrize("name", ["center", "scale", "poly", "bs", "cr", "cc"])
def test_formulaic_has_is_stateful_transform_and_state(name):
    transform = coding.TRANSFORMS[name]
    assert transform.__is_stateful_transform__
    assert "_state" in inspect.signature(transform).parameters


def test_formulaic_names_columns_in_formulaic_metadata_and_as_columns_reads_them():
    basis = formulaic.transforms.poly(pd.Series(np.arange(5.0)), 2, _state={})
    assert list(basis.__formulaic_metadata__.column_names) == list(as_columns(basis)) == ["1", "2"]
    assert list(as_columns(coding.map_columns(basis, np.negative))) == ["1", "2"]
