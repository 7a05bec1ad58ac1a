"""Reading one label, such as "$3,000-$4,999" or "<0.25", as two ends.

A label is cut into tokens in one pass. Its *shape*, the tokens' kinds as a string, must then be
one of a few known ones. Anything else is refused: no word is skipped that could change the meaning.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from intervalstats.intervals import words

MAX_LENGTH = 200


class Unreadable(Exception):
    """Why a label cannot be read, and what to do about it."""


@dataclass(frozen=True)
class Label:
    lower: float
    upper: float
    unit: str = ""
    #: The place value of the upper end's last digit: 1 for "2,999", 0.1 for "4.9".
    step: float = 0.0
    #: Whether a comma "divides" the two ends, or "groups" the digits of a lone number.
    comma: str = ""
    #: How its numbers are written: like "thousands" (1.250), with other "decimals", or in
    #: "hundreds" without a mark.
    styles: frozenset[str] = frozenset()


_DASHES = dict.fromkeys(map(ord, "‐‑‒–—―−"), "-")
_PHRASE = "|".join(sorted(words.WORDS, key=len, reverse=True))
_SYMBOL = "|".join(map(re.escape, sorted(words.SYMBOLS, key=len, reverse=True)))


def _tokenizer(decimal: str) -> re.Pattern[str]:
    point, group = re.escape(decimal), "[,' ]" if decimal == "." else "[.' ]"
    whole = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+(?![0-9])|[0-9]+"
    if decimal == ".":  # lakhs and crores: 1,00,000
        whole = rf"[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}(?![0-9])|{whole}"
    bare = r"|(?<![^\W\d])\.[0-9]+" if decimal == "." else ""
    return re.compile(
        rf"(?P<number>(?:(?:{whole})(?:{point}[0-9]+)?{bare})(?:e[-+]?[0-9]{{1,3}})?)"
        rf"|(?P<phrase>(?:{_PHRASE})(?![^\W\d]))|(?P<symbol>{_SYMBOL})"
        r"|(?P<word>[^\W\d_]+(?:(?<=m)[23](?![0-9]))?(?:\.(?!\.))?)|(?P<other>\S)"
    )


_TOKENIZERS = {decimal: _tokenizer(decimal) for decimal in ".,"}


@dataclass
class _Number:
    text: str
    value: Decimal
    power: int | None = None  # from "k" or "million"
    unit: str = ""

    @property
    def step(self) -> float:
        exponent = self.value.as_tuple().exponent
        ordinary = isinstance(exponent, int) and abs(exponent) < 99
        return 10.0 ** (int(exponent) + (self.power or 0)) if ordinary else 0.0


def read(cell: str, decimal: str) -> Label:
    if len(cell) > MAX_LENGTH:
        raise Unreadable(f"it is longer than {MAX_LENGTH} characters")
    if re.search(r"[0-9][⁰¹²³⁴-⁹⁻¼-¾⅐-⅞]", cell):  # normalising would turn 10³ into 103
        raise Unreadable("it has a raised power or a fraction; write it as 1e3 or 0.5")
    text = " ".join(unicodedata.normalize("NFKC", cell).translate(_DASHES).casefold().split())
    text = re.sub(r"(?<=[0-9])’(?=[0-9])", "'", text)
    if not re.search("[0-9]|inf|∞", text):
        raise Unreadable(
            "it has no number. If it means no answer, declare it with missing=[...]; if it stands "
            "for a value, as 'ND' and 'none' do, replace it with one such as '<0.25' or '0'"
        )
    if words.MONTH_NAMES.intersection(re.findall("[a-z]+", text)):
        raise Unreadable(
            "it looks like a date, as when a spreadsheet turns 1-10 into 10-Jan. "
            "Restore the label, and import the column as text"
        )
    if decimal == "." and (bracketed := re.fullmatch(r"([\[(\]][^,;]*),([^,;]*[\])\[])", text)):
        text = f"{bracketed[1]} ; {bracketed[2]}"  # in "[1,200]" the one comma must be the divider
    if text[0] == "]" or text[-1] == "[":  # the French way to write an open end
        text = re.sub(r"^\]", "(", re.sub(r"\[$", ")", text))
    shape, numbers, currency = _scan(text, decimal)
    units = {number.unit for number in numbers} - {""}
    if len(units) > 1 or len(currency) > 1:
        raise Unreadable("its numbers are in different units. Write both ends in one, or in none")
    if len(re.findall(r"[0-9]0s\b", text)) == len(numbers):
        raise Unreadable("it may be a decade or seconds. Write '20-29', or '20 s'")
    lower, upper = _interpret(shape, numbers, text, decimal)
    if lower > upper:
        raise Unreadable(
            f"its lower end, {lower:,.10g}, is above its upper end, {upper:,.10g}. Correct it"
        )
    if lower == math.inf or upper == -math.inf:
        raise Unreadable("it holds no finite number. Correct it")
    styles = frozenset(_style(number, decimal) for number in numbers)
    if currency and "thousands" in styles:
        raise Unreadable(f"it is money with three decimals, or thousands. {try_other(decimal)}")

    comma = "divides" if "," in shape and "," in text else ""
    if re.fullmatch("[-+]?n", shape) and numbers[0].text.count(",") == 1 and decimal == ".":
        comma = "groups"
    return Label(lower, upper, " ".join([*currency, *units]), numbers[-1].step, comma, styles)


def _style(number: _Number, decimal: str) -> str:
    if decimal in number.text:
        grouped = re.fullmatch(rf"[1-9][0-9]{{0,2}}{re.escape(decimal)}[0-9]{{3}}", number.text)
        return "thousands" if grouped and not number.power else "decimals"
    return "hundreds" if len(number.text) == 3 and number.text.isdigit() else ""


def try_other(decimal: str) -> str:
    return 'If it has a decimal comma, pass decimal=","' if decimal == "." else 'Try decimal="."'


def _scan(text: str, decimal: str) -> tuple[str, list[_Number], set[str]]:
    """The shape, in which "n" is a number; the numbers; and any currency signs."""
    shape, numbers, currency = "", list[_Number](), set[str]()
    tokens = [(match.lastgroup, match[0]) for match in _TOKENIZERS[decimal].finditer(text)]
    money = any(_is_currency(token) for _, token in tokens)
    for position, (kind, token) in enumerate(tokens):
        word, after_number = token.rstrip(".") or token, shape.endswith("n")
        singular = word if word in words.UNITS else word.removesuffix("s")
        multipliers = words.MULTIPLIERS | (words.MONEY_MULTIPLIERS if money else {})
        if kind == "number" or words.WORDS.get(token) == "i":
            numbers.append(_Number(token, _value(token, decimal)))
            shape += "n"
        elif kind == "symbol" or (kind == "phrase" and not (token == "min" and numbers)):
            shape += words.SYMBOLS.get(token) or words.WORDS[token]
        elif _is_currency(token):
            currency |= {token} if len(token) == 1 else set()
        elif word in words.FILLER or (token == "." and position == len(tokens) - 1):
            continue
        elif after_number and word in multipliers and not (numbers[-1].unit or numbers[-1].power):
            numbers[-1].power = multipliers[word]
        elif (
            numbers
            and shape[-1] in "n]+GL"
            and (singular.rstrip("23") in words.UNITS or token in "%‰°/")
        ):
            numbers[-1].unit += words.SAME_UNIT.get(singular, singular)
        elif token in ".,":
            raise Unreadable(f"it has a stray {token!r}. {try_other(decimal)}")
        else:
            raise Unreadable(
                f"{token!r} is not a known word or unit. Reword or remove it with .str.replace, "
                "or declare the label with missing=[...]"
            )
    return shape, numbers, currency


def _is_currency(token: str) -> bool:
    if len(token) == 1:
        return unicodedata.category(token) == "Sc"
    return token.rstrip(".") in words.CURRENCIES or token.removesuffix("s") in words.CURRENCIES


def _value(token: str, decimal: str) -> Decimal:
    if words.WORDS.get(token) == "i":
        return Decimal("inf")
    digits = re.sub("[,' ]" if decimal == "." else "[.' ]", "", token)
    return Decimal(digits.replace(",", "."))


def _interpret(shape: str, numbers: list[_Number], text: str, decimal: str) -> tuple[float, float]:
    if len(numbers) > 2 or (shape.count(",") and not re.fullmatch(r"\[?[-+]?n,[-+]?n\]?", shape)):
        if decimal == "." and re.search("[0-9],[0-9]", text):
            raise Unreadable('it seems to have a decimal comma. If so, pass decimal=","')
        if decimal == "," and re.search(r"[0-9]\.[0-9]", text):
            raise Unreadable('it seems to have a decimal point. If so, pass decimal="."')
    if len(numbers) > 2:
        many = "three" if len(numbers) == 3 else len(numbers)
        raise Unreadable(f"it has {many} numbers, and an interval has two at most. Correct it")
    if len(numbers) == 2 and "±" not in shape:
        _check_multipliers(*numbers)

    def end(k: int, sign: str) -> Decimal:
        value = numbers[k].value.scaleb(numbers[k].power or 0)
        if value.is_finite() and math.isinf(value):
            raise Unreadable("it has a number too large to hold. Correct it")
        return -value if sign == "-" else value

    n = "([-+]?)n"
    one_number = r"(?<![0-9.])(?:[0-9]+|[0-9]{1,3}(?:\.[0-9]{3})+),[0-9]+(?![0-9.])"
    if re.fullmatch("[-+]?n,n", shape) and re.search(one_number, text):
        raise Unreadable(
            'it may be a decimal comma or two ends. Pass decimal=",", or put a space after it'
        )
    if shape == "[n]":
        raise Unreadable("one number in brackets may be a negative amount. Write it without them")
    if match := re.fullmatch(rf"{n}(\+|G)|[>f]{n}(?:G|>)?", shape):
        if shape[0] != "f" or text.startswith("from"):
            return float(end(0, match[1] or match[3] or "")), math.inf
    elif match := re.fullmatch(rf"{n}L|(0?)[<u]{n}", shape):
        return 0.0 if match[2] else -math.inf, float(end(0, match[1] or match[3] or ""))
    elif match := re.fullmatch(n, shape):
        return float(end(0, match[1])), float(end(0, match[1]))
    elif match := re.fullmatch(rf"{n}±n", shape):
        if numbers[1].unit == "%" and not numbers[0].unit:
            raise Unreadable("the ± may be relative or in points. Write the two ends")
        if numbers[0].value.is_infinite():
            raise Unreadable("its centre is infinite. Correct it")
        if numbers[1].power and not numbers[0].power:
            _check_multipliers(*numbers)
        centre, radius = end(0, match[1]), end(1, "")
        return float(centre - radius), float(centre + radius)
    else:
        joins = r"(?:[-tu,]<?|&?<|&u|L)" if shape[0] != "f" else r"(?:[-tu&]<?|&u|L)"
        for pair in (rf"[f>]?{n}{joins}{n}", rf"\[{n}[-t,]{n}\]"):
            if match := re.fullmatch(pair, shape):
                return float(end(0, match[1])), float(end(1, match[2]))
    raise Unreadable(
        "it is not in a known form, such as '10-20', '[10, 20]', '<5', '65+' or '7 ± 0.5'. "
        "Reword it, or declare it with missing=[...]"
    )


def _check_multipliers(first: _Number, second: _Number) -> None:
    """In "20-30k" the k may belong to both ends or to one. In "0-30k" it makes no difference."""
    bare = [number for number in (first, second) if number.power is None]
    if (
        len(bare) == 1
        and 0 < bare[0].value < 1000
        and not (bare[0] is first and first.value > second.value)
    ):
        raise Unreadable(
            "it is unclear whether the multiplier (k, million) applies to both ends. "
            "Write it on both, as in '20k-30k'"
        )
    shortened = len(bare) == 2 and first.text.isdigit() and re.search(r"\D(000|999)$", second.text)
    if shortened and first.value > 1 and second.value / 10 <= 1000 * first.value <= second.value:
        raise Unreadable(
            f"its lower end may mean {first.text} or {first.text} thousand. Write the thousands on "
            "both ends, or leave the separator out"
        )
