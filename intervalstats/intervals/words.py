"""The words, symbols and units that interval labels are made of."""


def _phrases(kind: str, *phrases: str) -> dict[str, str]:
    return dict.fromkeys(phrases, kind)


_ABOVE = "more|over|above|greater|higher|older|larger|longer|bigger|up|upward|upwards|beyond"
_BELOW = "less|under|below|lower|younger|smaller|shorter|fewer"
# Kinds: ">" and "<" come before a number, "G" and "L" after it, "t" joins two, "f" leads a pair.
WORDS = {
    **_phrases(">", *"more over above greater gt ge gte min minimum exceeds".split(), "at least"),
    **_phrases("<", *"less under below fewer lt le lte max maximum upto".split(), "at most"),
    **_phrases("G", "plus"),
    **_phrases("t", "to", "through", "thru", "till", "until"),
    **_phrases("f", "from", "between"),
    **_phrases("&", "and", "but"),
    **_phrases("u", "up to"),
    **_phrases("0", "none or"),
    **_phrases("i", "inf", "infinity", "∞"),
}
for _words, _before, _after, _opposite in ((_ABOVE, ">", "G", "<"), (_BELOW, "<", "L", ">")):
    for _word in _words.split("|"):
        WORDS |= _phrases(_before, f"{_word} than", f"{_word} than or equal to")
        WORDS |= _phrases(_opposite, f"no {_word} than", f"not {_word} than", f"not {_word}")
        WORDS |= _phrases(_after, f"or {_word}", f"and {_word}", f"& {_word}")
SYMBOLS = {
    **_phrases("<", "<", "<=", "=<", "≤", "≦", "⩽"),
    **_phrases(">", ">", ">=", "=>", "≥", "≧", "⩾"),
    **_phrases("±", "±", "+/-", "+-"),
    **_phrases("t", "..", "...", "~", "〜"),
    **_phrases("[", "[", "("),
    **_phrases("]", "]", ")"),
    **_phrases(",", ",", ";"),
    **{symbol: symbol for symbol in "+-&"},
}
MULTIPLIERS = {"k": 3, "thousand": 3, "mn": 6, "mio": 6, "million": 6, "bn": 9, "billion": 9}
MONEY_MULTIPLIERS = {"m": 6, "b": 9}  # without a currency, "m" is more likely metres
CURRENCIES = {"usd", "eur", "gbp", "chf", "cad", "aud", "jpy", "inr", "cny", "sek", "nok", "dkk"}
CURRENCIES |= {"rs", "kr", "us", "dollar", "euro", "pound"}
_MONTHS = "january february march april may june july august september october november december"
MONTH_NAMES = {name[:k] for name in _MONTHS.split() for k in (3, 4, 9)} | {"mai", "okt", "dez"}
FILLER = {"age", "ages", "aged", "old", "inclusive", "exactly"}
# A word after a number is its unit only if it is listed: an unknown one may be "mehr" or "approx".
UNITS = frozenset(
    """
    year yr y month mo mth week wk day d hour hr h minute second sec s ms annum annually yearly
    monthly weekly daily per a an of time percent pct pp point pt degree deg c f kelvin celsius
    fahrenheit mm cm dm km m μm um nm meter metre kilometer kilometre centimeter centimetre in
    inch inche ft foot feet yd yard mi mile ha hectare acre sq square sqm sqft g kg mg μg ug mcg
    ng pg gram kilo kilogram t ton tonne lb oz ounce stone l ml dl cl μl ul liter litre gal
    gallon cup mol mmol μmol umol nmol pmol meq iu miu u ppm ppb ppt cfu mpn copie copy cell
    mmhg pa kpa hpa bar psi bpm hz khz mhz db w kw mw kwh v kv j kj cal kcal mph kph rpm kb mb
    gb tb bq gy msv people person employee worker staff child children member student patient
    household room bedroom bed car vehicle unit item visit drink cigarette pack serving trip
    night case page jahre jahr ans años anos anni cent min
    """.split()
)

SAME_UNIT = {
    **_phrases("year", "yr", "y"),
    **_phrases("hour", "hr", "h"),
    **_phrases("month", "mo", "mth"),
    **_phrases("%", "percent", "pct"),
    **_phrases("/", "per", "a", "an"),
    **_phrases("person", "people"),
    "min": "minute",
    "wk": "week",
    "children": "child",
    "ug": "μg",
    "of": "",
}
