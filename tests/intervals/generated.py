"""Columns of labels whose meanings are known, in the styles of surveys, job lists and laboratories.

Each maker returns a dict from label to its true ends. None marks a label that is no interval in the
column's unit, so that reading it as one is a misread.
"""

from itertools import pairwise
from math import inf

BELOW = ["Under {}", "less than {}", "<{}", "≤ {}", "{} or less", "Up to {}", "{} and below"]
ABOVE = ["{}+", "{} or more", "Over {}", ">= {}", "{} and above", "At least {}", "more than {}"]
JOINS = ["{}-{}", "{} – {}", "{} to {}", "between {} and {}", "{} to under {}", "From {} to {}"]
CODES = ["{n}. {}", "{n}) {}", "({n}) {}", "{c}. {}", "{n:02}: {}", "{n} = {}", "{n} - {}"]
UNITS = ["years", "kg", "alpacas", "hours a week", "sq ft", "full-time staff", "per 1,000", "%"]


def _brackets(rng, edges, write, gap=0, write_first=None):
    """A list of brackets, of which the sample may lack some."""
    join = rng.choice(JOINS)
    column = {rng.choice(BELOW).format(write(edges[0])): (-inf, edges[0])}
    for lower, start in pairwise(edges):
        first = write_first(lower, start - gap) if write_first else write(lower)
        column[join.format(first, write(start - gap))] = (lower, start - gap)
    return column | {rng.choice(ABOVE).format(write(edges[-1])): (edges[-1], inf)}


def _decorated(rng, column):
    code = rng.choice(CODES + ["{}"] * 10)
    aside = rng.choice([" (est.)", " (before tax)", " [recoded]", *[""] * 6])
    return {
        code.format(label + aside, n=n, c=chr(96 + n)): ends
        for n, (label, ends) in enumerate(column.items(), 1)
    }


def _thinned(rng, column):
    return {label: ends for label, ends in column.items() if rng.random() < 0.85} or column


def _money_edges(rng):
    size = rng.choice([5, 10, 25, 100, 250]) * 1000
    return [size * k for k in sorted(rng.sample(range(1, 14), rng.randint(4, 7)))]


def money(rng):
    sign = rng.choice(["${}", "£{}", "{} €", "USD {}", "RM{}", "{}"])
    thousand, million = rng.choice([("k", "m"), ("K", "M"), ("K", "MM"), (" thousand", " million")])
    if sign == "{}" and million == "m":
        million = "mn"  # "1m-2m" without a currency is in metres
    style = rng.choice(["digits", "both", "shared", "shared digits"])

    def parts(value):
        if "digits" in style:
            return (
                (f"{value // 1000}", ",000")
                if value < 1e6 and value % 1000 == 0
                else (f"{value:,}", "")
            )
        return (f"{value / 1e6:g}", million) if value >= 1e6 else (f"{value / 1e3:g}", thousand)

    def write(value):
        return sign.format("".join(parts(value)))

    def first(lower, upper):
        shared = "shared" in style and parts(lower)[1] == parts(upper)[1]
        return sign.format(parts(lower)[0]) if shared else write(lower)

    column = _brackets(rng, _money_edges(rng), write, int(style == "digits"), first)
    return _thinned(rng, _decorated(rng, column))


def faulty_money(rng):
    """Brackets with one label that does not mean what it says."""
    edges, sign = _money_edges(rng), rng.choice(["$", "£", ""])
    column = _brackets(rng, edges, lambda value: f"{sign}{value:,}", rng.randint(0, 1))
    fault = rng.choice(["code", "top", "bottom", "rate", "currency", "negative"])
    if fault in ("top", "bottom"):
        del column[list(column)[-1 if fault == "top" else 0]]
    stray = {
        "code": rng.choice(["-1", "-2", "-9", "-99", "98", "99", "999", "9999998", "99999999"]),
        "top": rng.choice([f"{edges[-1]}", f"{sign}{edges[-1]:,}"]),
        "bottom": rng.choice([f"{sign}{edges[0]:,}", f"-{edges[0]:,}"]),
        "rate": rng.choice(["$15-$22", "$18 per hour", "$15-$22 (hourly)", "$2k-$3k a month"]),
        "currency": "€1,000-€2,000" if sign else "1-2 years",
        "negative": f"({sign}2,400)",
    }[fault]
    return column | {stray: None}


def quantities(rng):
    edges, unit = sorted(rng.sample(range(4, 90, 2), rng.randint(3, 6))), rng.choice(UNITS)
    first = rng.choice([None, lambda lower, upper: f"{lower}"])
    column = _brackets(rng, edges, lambda value: f"{value} {unit}", rng.randint(0, 1), first)
    if rng.random() < 0.2:
        return column | {f"{edges[-1]}-95 {rng.choice([x for x in UNITS if x != unit])}": None}
    counts = {f"{k} {unit}": (k, k) for k in range(rng.choice([0, 0, 3]))}
    return _thinned(rng, _decorated(rng, counts | column))


def years(rng):
    edges, lead = sorted(rng.sample(range(1900, 2030, 10), 4)), rng.choice(["", "Built "])
    first = rng.choice(["Before {}", "pre-{}", "{} or earlier", "Prior to {}"]).format(edges[0])
    last = rng.choice(["After {}", "{} or later", "since {}", "{} onwards"]).format(edges[-1])
    column = {f"{a} to {b - 1}": (a, b - 1) for a, b in pairwise(edges)}
    column |= {first: (-inf, edges[0]), last: (edges[-1], inf)}
    return _thinned(rng, {lead + label: ends for label, ends in column.items()})


def laboratory(rng):
    unit = rng.choice(["", " mg/L", " CFU/100mL", " µg/m³", " copies/mL", " ppb"])
    below = rng.choice(["<{}", "<= {}", "ND<{}", "ND (<{})", "BDL ({})", "<LOQ ({})"])
    digits, equal = rng.randint(1, 3), rng.choice(["", "=", "= "])
    values = [round(rng.lognormvariate(1, 1) + 0.1, digits) for _ in range(rng.randint(2, 8))]
    column = {f"{equal}{value}{unit}": (value, value) for value in values}
    for limit in rng.sample([0.02, 0.05, 0.1, 1], rng.randint(1, 3)):
        column[below.format(f"{limit}{unit}")] = (-inf, limit)
    faults = ["-999", "9999", "0.5 U", "0.7 ng/dL"]
    return column | (
        {rng.choice(faults): None} if rng.random() < 0.2 else {f">90{unit}": (90, inf)}
    )


def installs(rng):
    rungs = sorted(rng.sample([a * 10**k for k in range(9) for a in (1, 5)], rng.randint(2, 8)))
    form = rng.choice(["{:,}+", "{}+ downloads", "over {:,}"])
    column = {form.format(a): (a, b) for a, b in pairwise([*rungs, inf])}
    return column | ({"0": (0, 0)} if rng.random() < 0.5 else {})


def continental(rng):
    edges = [1000 * k for k in sorted(rng.sample(range(1, 40), 4))]
    sign = rng.choice(["", " €"])
    return _thinned(rng, _brackets(rng, edges, lambda x: f"{x:,}{sign}".replace(",", "."), 1))


def exported(rng):
    """Brackets as files keep them: restated, with a blank top end, quotes or underscores."""
    edges, join = sorted(rng.sample(range(100, 900, 50), rng.randint(3, 6))), rng.choice(JOINS[:3])
    top, restated = rng.choice([*ABOVE, "{}-", "{} –"]), rng.random() < 0.4
    forms = {(a, b - 1): join for a, b in pairwise(edges)}
    forms |= {(-inf, edges[0]): rng.choice(BELOW), (edges[-1], inf): top}
    wrap, space = rng.choice(["{}", "'{}'", '"{}"', "{}\x1a"]), rng.choice("  _")

    def write(ends, times):
        return forms[ends].format(*(f"£{end * times:,}" for end in ends if abs(end) < inf))

    column = {write(ends, 1) + f" ({write(ends, 52)})" * restated: ends for ends in forms}
    return _thinned(rng, {wrap.format(x.replace(" ", space)): ends for x, ends in column.items()})


def revenues(rng):
    """Shared multipliers, with the same digits in thousands, millions and billions."""
    edges = sorted(rng.sample([a * 10**k for k in (3, 6, 9) for a in (2, 5, 10, 50)], 7))
    names = rng.choice([("k", "m", "bn"), (" thousand", " million", " billion")])

    def write(value, beside=0):
        size = (len(str(value)) - 1) // 3
        shared = size == (len(str(beside)) - 1) // 3
        return f"${value // 1000**size}{'' if shared else names[size - 1]}"

    return _thinned(rng, _brackets(rng, edges, write, 0, write))


#: Each maker, and the options with which its columns can be read.
MAKERS = {
    money: {},
    faulty_money: None,
    exported: {},
    revenues: {},
    quantities: {},
    years: {},
    laboratory: {"decimal": "."},
    installs: {"ladder": True},
    continental: {"decimal": ","},
}
