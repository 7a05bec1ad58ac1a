"""Turning one atom of a formula into code whose inputs are all known.

Every name is settled once, at fit, as a column or as a value of the caller's, so that new data
cannot change its meaning. Each call on data becomes a numbered step with a memory of its own
(see :mod:`intervalstats.design.expression`).
"""

import ast
import builtins
import copy
import re
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from intervalstats.design.expression import Branch, Expression
from intervalstats.design.functions import BUILT_IN, R_HABITS, RESERVED
from intervalstats.design.syntax import BACKTICKED, NAME, STRING, Token
from intervalstats.errors import FormulaError
from intervalstats.wording import near_match, quote

MAX_OPERATIONS = 60  # the depth of an expression's tree

_WORD = re.compile(rf"{STRING}|{BACKTICKED}|[0-9][\w.]*|{NAME}(?:\.(?:{NAME}|\w*))*", re.DOTALL)
_ALIAS = re.compile(r"__name(\d+)__")
_ABSENT = object()
# A column inside one of these calls does not make its row missing: the formula sees to that.
_MISSING_AWARE = {
    *("fillna", "ffill", "bfill", "combine_first", "nan_to_num", "fmin", "fmax"),
    *("isna", "isnull", "isnan", "notna", "notnull", "isfinite"),
}
_CHOICES = {"where", "mask", "select"}
# These read other rows, so they run before any row is dropped.
_NEIGHBOURS = {"lag", "shift", "diff", "pct_change"}


class Scope:
    """The data's column names and the caller's variables."""

    def __init__(self, names: Collection[str], variables: Mapping[str, Any], nobs: int) -> None:
        self.names, self.variables, self.nobs = names, variables, nobs
        #: Variables of the caller's that the formula uses as columns.
        self.borrowed: dict[str, Any] = {}

    def compile(self, token: Token) -> Expression:
        text = token.text
        name = text[1:-1] if re.fullmatch(BACKTICKED, text) else text
        if name in self.names and text[0] not in "[{" and not text.endswith(")"):
            return Expression.of_column(name)
        if text[0] == "{":
            text = text[1:-1]
        compiler = _Compiler(self, token)
        return compiler.compile(compiler.parse(text))


class _Compiler(ast.NodeTransformer):
    def __init__(self, scope: Scope, token: Token) -> None:
        self.scope, self.token = scope, token
        self.aliases: list[str] = []
        self.hoisted: ast.expr | None = None
        self.expression = Expression("")
        self.reads: list[str] = []
        self.guarded: set[str] = set()
        self.bound: set[str] = set()
        self.as_stored = False
        self.steps = 0

    def parse(self, text: str) -> ast.expr:
        try:
            tree = ast.parse(f"({_WORD.sub(self._alias, text)}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            if re.fullmatch(rf"{NAME}(\.\w*)*", text):
                raise self._unknown(text) from None
            habit = R_HABITS.get(text.partition("(")[0], "")
            if text.startswith("["):
                habit = "An interval has two ends with a comma between them: [lower, upper]."
            raise self.token.error(
                f"This is not valid Python: {getattr(error, 'msg', 'it is too long')}. "
                + (habit or "Put an awkward column name between backticks.")
            ) from None
        level: list[ast.AST] = [tree]
        for _ in range(MAX_OPERATIONS):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise self.token.error(
                f"This nests more than {MAX_OPERATIONS} operations. Compute it as a column."
            )
        if text.lstrip().startswith("[") and not _is_pair(tree):
            raise self.token.error(
                "An interval has two ends with a comma between them: [lower, upper]. "
                "To group terms, use round brackets."
            )
        return tree

    def _alias(self, match: re.Match[str]) -> str:
        """Give a Python name to a column that has none: backticked, dotted or not ASCII."""
        word = match[0]
        if word[0] in "'\"0123456789" or match.string[match.start() - 1 : match.start()] == ".":
            return word
        if word[0] == "`":
            name, rest = word[1:-1], ""
        else:
            ends = [len(word), *(i for i in reversed(range(min(len(word), 200))) if word[i] == ".")]
            if match.string[match.end() : match.end() + 1] == "(":
                ends = ends[1:]  # the last part is a function or a method
            name = next((word[:end] for end in ends if word[:end] in self.scope.names), "")
            rest = word[len(name) :]
            if name.isascii() and "." not in name:
                return word
        self.aliases.append(name)
        return f"__name{len(self.aliases) - 1}__{rest}"

    def _spell(self, node: ast.AST | str) -> str:
        text = node if isinstance(node, str) else ast.unparse(node)
        return _ALIAS.sub(lambda alias: self.aliases[int(alias[1])], text)

    def compile(self, tree: ast.expr) -> Expression:
        expression = self.expression
        expression.label = self._spell(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call | ast.Attribute | ast.Subscript | ast.MatMult):
                expression.is_arithmetic = False
            elif isinstance(node, ast.arg):
                self.bound.add(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self.bound.add(node.id)
        expression.is_pair = _is_pair(tree)
        if _is_pair(tree):
            tree.elts = self._ends(tree.elts, expression.label)
        else:
            tree = self.visit(tree)
        if not expression.sources:
            raise self.token.error(
                f"This uses no column of the data.{near_match(expression.label, self.scope.names)}"
            )
        expression.code = ast.unparse(tree)
        expression.required = set(self.reads) - self.guarded
        expression.pairs = [
            (label, lower - self.guarded, upper - self.guarded)
            for label, lower, upper in expression.pairs
        ]
        return expression

    def _ends(self, nodes: list[ast.expr], label: str) -> list[ast.expr]:
        """Compile two ends, noting what each reads so that one missing end can be told."""
        start = len(self.reads)
        lower = self.visit(nodes[0])
        split = len(self.reads)
        upper = self.visit(nodes[1])
        self.expression.pairs.append((label, set(self.reads[start:split]), set(self.reads[split:])))
        del self.reads[start:]
        return [lower, upper]

    def _unknown(self, name: str, what: str = "column") -> FormulaError:
        known = self.scope.names if what == "column" else [*RESERVED, *BUILT_IN]
        hint = f" {R_HABITS[name]}" if name in R_HABITS else near_match(name, known)
        if (
            what == "column"
            and len(known) == 1
            and re.search(r"[;\t|,]", first := next(iter(known)))
        ):
            hint = f" The data have one column, {quote(first)}: check sep= where they were read."
        return self.token.error(f"There is no {what} named {quote(name)}.{hint}")

    def _source(self, key: str, origin: Expression | None = None) -> ast.expr:
        self.expression.sources[key] = origin
        self.reads.append(key)
        return _call("__column", ast.Constant(key), ast.Constant(self.as_stored))

    def _constant(self, value: Any) -> ast.expr:
        name = f"__value{len(self.expression.constants)}"
        mutable = isinstance(value, list | dict | set | np.ndarray | pd.Series)
        self.expression.constants[name] = copy.copy(value) if mutable else value
        return ast.Name(name, ast.Load())

    def _meanings(self, name: str) -> list[Any]:
        """What a name can mean outside the data, nearest first."""
        places = (self.scope.variables, BUILT_IN, vars(builtins))
        return [place[name] for place in places if name in place]

    def visit_Name(self, node: ast.Name, position: str = "operand") -> ast.expr:
        if node.id in self.bound:
            return node
        name = self._spell(node.id)
        if name in self.scope.names:
            return self._source(name)
        value = next(iter(self._meanings(name)), _ABSENT)
        if value is _ABSENT or (position == "operand" and callable(value)):
            raise self._unknown(name)
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", None)
        per_row = isinstance(shape, tuple) and shape[:1] == (self.scope.nobs,)
        if position != "option" and (per_row or _is_labelled(value, position)):
            self.scope.borrowed[name] = value
            return self._source(name)
        return self._constant(value)

    def _visit_as(self, node: ast.expr, position: str) -> ast.expr:
        return self.visit_Name(node, position) if isinstance(node, ast.Name) else self.visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.value, ast.Name) and node.value.id not in self.bound:
            name = self._spell(node.value.id)
            meanings = self._meanings(name)
            for value in meanings:
                if isinstance(value, ModuleType) and hasattr(value, node.attr):
                    node.value = self._constant(value)
                    return node
            if not meanings and name not in self.scope.names:
                dotted = self._spell(node)
                raise self._unknown(dotted if near_match(dotted, self.scope.names) else name)
        node.value = self._visit_as(node.value, "owner")
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.BitXor):
            raise self.token.error("Inside a call or an interval, write a power as **, not ^.")
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        start = len(self.reads)
        node.value = self._visit_as(node.value, "owner")
        outer, self.as_stored = self.as_stored, True
        node.slice = self.visit(node.slice)
        self.as_stored = outer
        return self._step(node) if len(self.reads) > start else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        label = self._spell(node)
        if name == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            if (column := str(node.args[0].value)) not in self.scope.names:
                raise self._unknown(column)
            return self._source(column)
        if name in _NEIGHBOURS and node is not self.hoisted:
            return self._source(label, self._apart(node))

        start, pairs = len(self.reads), len(self.expression.pairs)
        if name in _CHOICES and not self.bound and (choice := self._choice(node, name)):
            return self._step(choice) if len(self.reads) > start else choice
        function = None
        if isinstance(node.func, ast.Name) and name not in self.bound:
            function = RESERVED.get(name) or next(filter(callable, self._meanings(name)), None)
            if function is None:
                raise self._unknown(self._spell(name), "function")
            node.func = self._constant(function)
        else:
            node.func = self.visit(node.func)

        # Whole numbers become floats so that arithmetic cannot overflow, but not as levels.
        outer, self.as_stored = self.as_stored, self.as_stored or name == "C"
        ends = node.args[0].elts if node.args and _is_pair(node.args[0]) else node.args
        if name in ("mid", "spr") and len(ends) == 2:
            node.args = self._ends(ends, label)
        else:
            node.args = [self._visit_as(argument, "argument") for argument in node.args]
        for keyword in node.keywords:
            keyword.value = self._visit_as(keyword.value, "option")
        self.as_stored = outer

        if name in _MISSING_AWARE:
            self.guarded.update(self.reads[start:])
        if getattr(function, "__is_stateful_transform__", False):
            self.steps += 1
            node.keywords.append(ast.keyword("_state", _call("__state", ast.Constant(self.steps))))
            return node
        uses_data = len(self.reads) > start or len(self.expression.pairs) > pairs
        return self._step(node) if uses_data else node

    def _apart(self, node: ast.expr) -> Expression:
        """Part of this atom as an expression of its own, to be evaluated on all rows."""
        inner = _Compiler(self.scope, self.token)
        inner.aliases, inner.hoisted = self.aliases, node
        return inner.compile(node)

    def _choice(self, node: ast.Call, name: str) -> ast.Call | None:
        """``np.where(c, a, b)``, ``a.where(c, b)``, ``b.mask(c, a)`` or ``np.select``, or None."""
        if not isinstance(node.func, ast.Attribute) or len(node.args) < 2:
            return None
        if name == "select":
            return self._selection(node)
        if node.keywords:
            return None
        condition = self._condition(node, copy.deepcopy(node.args[0]))
        if len(node.args) == 2:  # the method's owner is the other side
            node.func = self._branch(node.func, condition, name == "where")
            node.args[1] = self._branch(node.args[1], condition, name == "mask")
        else:
            node.func = self.visit(node.func)
            sides = enumerate(node.args[1:])
            node.args[1:] = [self._branch(side, condition, k == 0) for k, side in sides]
        return node

    def _selection(self, node: ast.Call) -> ast.Call | None:
        """``np.select([c, d], [a, b], default)``, whose condition is the place of the choice."""
        if not isinstance(choices := node.args[1], ast.List | ast.Tuple):
            return None
        last = len(choices.elts)
        if len(getattr(node.args[0], "elts", choices.elts)) != last:
            return None  # NumPy refuses it, in the user's own terms
        places = ast.List([ast.Constant(k) for k in range(last)], ast.Load())
        test = copy.deepcopy(ast.Call(node.func, [node.args[0], places, ast.Constant(last)], []))
        condition = self._condition(node, test)
        node.func = self.visit(node.func)
        choices.elts = [self._branch(side, condition, k) for k, side in enumerate(choices.elts)]
        node.args[2:] = [self._branch(side, condition, last) for side in node.args[2:]]
        for default in node.keywords:
            default.value = self._branch(default.value, condition, last)
        return node

    def _condition(self, node: ast.Call, test: ast.expr) -> Expression | None:
        """Compile a choice's first argument, and the test that tells which side a row takes."""
        start = len(self.reads)
        node.args[0] = self.visit(node.args[0])
        # A part compiled apart gives only values; tracking its branches would double each level.
        return self._apart(test) if len(self.reads) > start and self.hoisted is None else None

    def _branch(self, side: ast.expr, condition: Expression | None, chosen_if: int) -> ast.expr:
        start = len(self.reads)
        side = self.visit(side)
        if condition is not None and (keys := set(self.reads[start:]) - self.guarded):
            key = f"branch {len(self.expression.branches)} of {self.expression.label}"
            self.expression.branches[key] = Branch(condition, chosen_if, keys)
            self.reads[start:] = [key]
        return side

    def _step(self, node: ast.expr) -> ast.expr:
        if any(isinstance(part, ast.Name) and part.id in self.bound for part in ast.walk(node)):
            return node  # inside a lambda or a loop, it has no single value to remember
        self.steps += 1
        no_arguments = ast.arguments([], [], None, [], [], None, [])
        return _call("__step", ast.Constant(self.steps), ast.Lambda(no_arguments, node))


def _is_pair(node: ast.AST) -> TypeGuard[ast.List]:
    return isinstance(node, ast.List) and len(node.elts) == 2


def _is_labelled(value: Any, position: str) -> bool:
    """A Series used as a term is a column whatever its length, since its index aligns it."""
    return isinstance(value, pd.Series) and position == "operand"


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
