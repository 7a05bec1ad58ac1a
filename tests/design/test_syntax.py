import random

import formulaic
import numpy as np
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from tests.design.support import design
from tests.support import close, seeds


@pytest.mark.parametrize(
    "response",
    [
        "[lo,hi]",
        " [ lo ,\n hi ] ",
        "[`lo`, Q('hi')]",
        "[np.log(np.exp(lo)), hi - 1e-3 + 1e-3]",
        "[lo - lo % 2 + lo % 2,-(-hi)]",
        "[np.where(g == '(]', 0, lo), np.max([lo, hi], axis=0)]",
    ],
)
def test_any_expression_can_be_an_end(data, response):
    sample = ismf.svr(f"{response} ~ x", data).sample
    close([sample.lower, sample.upper], [data.lo, data.hi])


@pytest.mark.parametrize(
    "terms",
    [
        "x * g",
        "0 + g + x:g",
        "(x + z + g)**2 - x:z",
        "(x + z)^2 - 1",
        "g / x",
        "x %in% g",
        "C(g, contr.sum) + poly(x, 3)",
        "C(g, contr.treatment('v'), levels=['w', 'v', 'u'])",
        "bs(x, df=4) + cr(z, df=3):g",
        "scale(x) + {x * z} + I(z**2) + np.log(z) + 2:a",
    ],
)
def test_the_rest_of_the_syntax_is_formulaics(data, terms):
    theirs = formulaic.model_matrix(terms, data).drop(columns="Intercept", errors="ignore")
    model = ismf.svr(f"[lo, hi] ~ {terms}", data, lam=1)
    close(model.sample.x.lower, theirs)
    close(model.fit().predict(data[5:7]), model.fit().fittedvalues[5:7])


@pytest.mark.parametrize(
    ("formula", "message", "marked"),
    [
        ("[lo, hi ~ x", "never closed", "["),
        ("[lo, hi) ~ x", "does not close", ")"),
        ("[lo] ~ x", "two ends", "[lo]"),
        ("[lo:hi] ~ x", "two ends", "[lo:hi]"),
        ("[lo-hi] ~ x", "two ends", "[lo-hi]"),
        ("[lo,hi,x] ~ x", "two ends", "[lo,hi,x]"),
        ("lo ~ [x+z]", "two ends", "[x+z]"),
        ("lo + hi ~ x", "one term", "lo + hi"),
        ("lo ~ x z", "operator", "z"),
        ("lo ~ x +", "missing after", "+"),
        ("lo ~ x + (1 | g)", "Only intreg has random effects", "|"),
        ("lo ~ x | z | g", r"one '\|'", "|"),
        ("lo ~ x |", "missing after", "|"),
        ("lo ~ | z", "missing before", "|"),
        ("lo ~ x + x**2", r"I\(x\*\*2\)", "x"),
        ("lo ~ x + x^3", r"I\(x\*\*3\)", "x"),
        ("lo ~ z + x*x", r"I\(x\*\*2\)", "x"),
        ("lo ~ x:g:x", r"I\(x\*\*2\)", "x"),
        ("lo ~ g:np.log(z)**2", r"I\(np.log\(z\)\*\*2\)", "np.log(z)"),
        ("lo ~ (x - 1)**2", r"I\(\(x - 1\)\*\*2\)", "(x - 1)"),
        ("lo ~ (x - z)**2", r"I\(\(x - z\)\*\*2\)", "(x - z)"),
        ("lo ~ x - offset(z)", r"offset\(-z\)", "offset(z)"),
        ("lo ~ g * offset(z)", "term of its own", "offset(z)"),
        ("lo ~ 2:offset(z)", "term of its own", "offset(z)"),
        ("lo ~ I(2 * offset(z))", "whole term", "I(2 * offset(z))"),
        ("lo ~ offset(z).abs()", "whole term", "offset(z).abs()"),
        ("offset(lo) ~ x", "right of", "offset(lo)"),
        ("lo ~ x ~ z", "one '~'", "~"),
        ("lo ~ x + 2", "0 and 1", "2"),
        ("lo ~ (x + z", "never closed", "("),
        ("lo ~ x + zz", "no column named 'zz'. Did you mean 'z'", "zz"),
        ("lo ~ x - zz", "no column named 'zz'", "zz"),
        ("[Lo, hi] ~ x", "Did you mean 'lo'", "[Lo, hi]"),
        ("lo ~ exp", "no column named 'exp'", "exp"),
        ("lo ~ I(x^2)", r"power as \*\*", "I(x^2)"),
        (
            "Surv(lo, hi, type='interval2') ~ x",
            r"\[lower, upper\]",
            "Surv(lo, hi, type='interval2')",
        ),
        ("cbind(lo, hi) ~ x", r"\[lower, upper\]", "cbind(lo, hi)"),
        ("lo ~ as.factor(g)", r"C\(x\)", "as.factor(g)"),
    ],
)
def test_errors_point_at_the_place(data, formula, message, marked):
    with pytest.raises(ism.FormulaError, match=message) as raised:
        design(formula, data)
    shown, marks = str(raised.value).splitlines()[-2:]
    assert shown[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize("terms", ["[a,b]:x", "[a,b] * g", "([a,b] + x)**2"])
def test_an_interval_in_an_interaction_is_refused(data, terms):
    with pytest.raises(ism.FormulaError, match=r"\[a, b\] is inside an interaction"):
        ismf.ls(f"[lo,hi] ~ {terms}", data)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(" * 5000 + "x" + ")" * 5000, "nested more than 30"),
        ("I" + "(" * 5000, "nested more than 30"),
        ("I(" + "x+" * 3000 + "x)", "operations|not valid"),
        ("x+" * 3000 + "x", "2,000 terms"),
        ("*".join("x" * 40), "products"),
        (".**9", "products"),
        ("x" * 200_000, "characters"),
    ],
    ids=range(7),
)
def test_limits(data, terms, message):
    with pytest.raises(ism.FormulaError, match=message):
        ismf.ls(f"[lo,hi] ~ {terms}", data)


@seeds(4)
def test_random_text_gives_a_model_or_our_error(data, seed):
    rng = random.Random(seed)
    pieces = [
        *"[](){},+-*/:^~.`'\" %|$=\\01",
        "x",
        "z",
        "g",
        "[a,b]",
        "mid(",
        "C(",
        "I(",
        "**",
        "µ",
    ]
    accepted = 0
    for _ in range(700):
        noise = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        formula = rng.choice(["[lo,hi] ~ {}", "[lo,hi] ~ x + {}", "{} ~ x", "lo ~ I(x {})"])
        try:
            accepted += len(ismf.ls(formula.format(noise), data).sample) == 60
        except ism.InputError as error:
            assert "\x1b" not in str(error)
    assert accepted


@seeds(30)
def test_random_ends_have_pythons_value(data, seed):
    rng = random.Random(seed)

    def expression(depth):
        if not depth:
            return rng.choice(["x", "z", "1e-3", "(g == ']')", "len('[,`')"])
        one, other = expression(depth - 1), expression(depth - 1)
        shapes = ["(1.0*{} - {})", "(1.0*{} % 2 * {})", "np.maximum({},-1.0*{})", "[{}, {}][0]"]
        return rng.choice(shapes).format(one, other)

    end = f"z + {expression(3)}"
    sample = ismf.svr(f"[{end}, {end} + 1] ~ x", data).sample
    close(sample.lower, eval(end, {"np": np, **data}))
