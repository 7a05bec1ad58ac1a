"""Text as LaTeX that pdflatex compiles with no package, for the Latin and Greek alphabets.

Other scripts pass through unchanged, for an engine and a font that have them.
"""

import re
import unicodedata

#: Signs and letters that only the T1 font encoding has. LaTeX can always switch to it.
_T1 = {
    "Ð": "DH", "ð": "dh", "Þ": "TH", "þ": "th", "Đ": "DJ", "đ": "dj", "Ŋ": "NG", "ŋ": "ng",
    "«": "guillemotleft", "»": "guillemotright", "‹": "guilsinglleft", "›": "guilsinglright",
    "„": "quotedblbase", "‚": "quotesinglbase",
}  # fmt: skip
_MATH = {
    "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "−": "-", "∞": r"\infty",
    "√": r"\surd", "∑": r"\Sigma", "∆": r"\Delta", "‖": r"\|", "′": "'", "″": "''",
    "ς": r"\varsigma", "ο": "o", "ϵ": r"\epsilon", "ϑ": r"\vartheta", "ϕ": r"\phi",
    "ĸ": r"\kappa", "ħ": r"\hbar",
}  # fmt: skip
_CHARACTERS = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: "{" + char + "}" for char in "[]*-"},  # `\\[`, `\\*` and `--` mean something else
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "ʻ": "{`}",
    "ʼ": "{'}",
    "Ħ": r"\rlap{\raisebox{0.55ex}{\kern0.1em--}}H",
    "Ŧ": r"\rlap{\raisebox{0.15ex}{\kern0.2em-}}T",
    "ŧ": r"\rlap{-}t",
    **{char: rf"{{\fontencoding{{T1}}\selectfont\{name}}}" for char, name in _T1.items()},
    **{char: f"${command}$" for char, command in _MATH.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),  # TeX has no other form of these
}

#: For each combining mark: the accent on a plain letter, and on a Greek or an accented one.
_ABOVE = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0342": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", "ddot"),
    "\u030c": ("v", "check"),
}
_OTHER_MARKS = {
    "\u0309": r"\shortstack{\smash{\raisebox{-1.1ex}{\scriptsize'}}\\%s}",  # Vietnamese hook
    "\u031b": r"%s\kern-0.15em\raisebox{-0.2ex}{'}\kern-0.1em{}",  # Vietnamese horn
    "\u0323": r"\d{%s}",
    "\u0326": r"\textcommabelow{%s}",
    "\u0327": r"\c{%s}",
    "\u0328": r"{\fontencoding{T1}\selectfont\k{%s}}",
    "\u0331": r"\b{%s}",
}


def escape(text: str) -> str:
    """The text, with nothing in it that LaTeX would take for a command."""
    letters = re.findall(r".[\u0300-\u036f]*", unicodedata.normalize("NFC", text))
    return "".join(map(_letter, letters))


def _letter(letter: str) -> str:
    """One character, with any combining marks that follow it."""
    if letter in _CHARACTERS:
        return _CHARACTERS[letter]
    if len(letter) == 1 and letter <= "ÿ":
        return letter
    base, *marks = list(unicodedata.normalize("NFD", letter))
    name = unicodedata.name(base, "")
    if marks:
        is_known = all(mark in _ABOVE or mark in _OTHER_MARKS for mark in marks)
        if is_known and name.startswith(("LATIN", "GREEK")):
            return _accented(base, marks)
        return _CHARACTERS.get(letter[0], letter[0]) + letter[1:]
    if "Α" <= base <= "ω" and name:
        command = name.split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{command.capitalize() if base.isupper() else command}$"
    kind, plain = unicodedata.decomposition(base), unicodedata.normalize("NFKC", base)
    if script := re.match("<(sub|super)>", kind):
        return rf"\text{script[1]}script{{{escape(plain)}}}"
    if kind and (base.isspace() or name.startswith(("LATIN", "GREEK", "DEGREE"))):
        return escape(plain)
    return letter


def _accented(base: str, marks: list[str]) -> str:
    written = _letter(base)
    if base in "ij" and any(mark in _ABOVE or mark == "\u0309" for mark in marks):
        written = f"\\{base}"  # without its dot
    is_plain = "$" not in written
    for mark in marks:
        if mark in _OTHER_MARKS:
            written = _OTHER_MARKS[mark] % written
        elif is_plain:
            written = f"\\{_ABOVE[mark][0]}{{{written}}}"
        else:  # only the accents of mathematics can be stacked
            written = rf"$\{_ABOVE[mark][1]}{{\mbox{{{written}}}}}$"
        is_plain = False
    return written
