"""The functions of ``intervalstats.formula.api`` agree with the classes that they make."""

import inspect
import re

import pytest

import intervalstats.formula.api as ismf

functions = pytest.mark.parametrize("function", [getattr(ismf, name) for name in ismf.__all__])


def described(parameters):
    return [(each.name, each.kind, each.default) for each in parameters]


@functions
def test_the_options_are_those_of_the_class(function):
    signature = inspect.signature(function)
    formula, data, *options, _ = signature.parameters.values()
    assert (formula.name, data.name) == ("formula", "data")
    assert described(options) == described(signature.return_annotation.options())


@functions
def test_every_option_is_passed_on(function, monkeypatch):
    signature = inspect.signature(function)
    monkeypatch.setattr(signature.return_annotation, "from_formula", dict)
    given = {name: object() for name in signature.parameters}
    assert function(**given) == given


@functions
def test_every_option_is_described(function):
    section = function.__doc__.partition("Parameters\n")[2].partition("\nReturns\n")[0]
    heads = re.findall(r"^\**(\w[\w, ]*?)(?: : .*)?\n    \S", section, re.MULTILINE)
    assert ", ".join(heads).split(", ") == list(inspect.signature(function).parameters)
    assert "Examples\n" in function.__doc__
