"""Names in the Latin and Greek alphabets compile under pdflatex, with booktabs alone."""

import shutil
import subprocess
import unicodedata

import pytest

import intervalstats.formula.api as ismf
from intervalstats.report.latex import escape

needs_tex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex"
)

#: Latin-1 and Extended-A, Romanian, pinyin, Vietnamese, modern Greek, and some signs.
RANGES = [(0x20, 0x7E), (0xA0, 0x17F), (0x218, 0x21B), (0x1CD, 0x1DC), (0x1EA0, 0x1EF9)]
RANGES += [(0x1A0, 0x1A1), (0x1AF, 0x1B0), (0x386, 0x3CE), (0x2074, 0x208E), (0x2000, 0x200A)]
ALPHABETS = [chr(code) for low, high in RANGES for code in range(low, high + 1)]
ALPHABETS = [char for char in ALPHABETS if unicodedata.name(char, "")]
ALPHABETS += [*"„“”‚‘’‹›–—…€‰™≤≥≠≈−∞√∑∆‖′″℃\u2126\u202fẞʻ", "e\u0328", "x\u0304", "β\u0302"]


def read_back(latex, folder):
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "t.tex").write_text(preamble + latex + r"\end{document}", "utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "t"], cwd=folder, capture_output=True)
    assert run.returncode == 0, run.stdout.decode(errors="replace")[-500:]
    assert b"Missing character" not in (folder / "t.log").read_bytes()
    return subprocess.check_output(["pdftotext", "-raw", "t.pdf", "-"], cwd=folder).decode()


def bare(text):
    """The letters alone, since a PDF keeps an accent apart from its letter."""
    text = unicodedata.normalize("NFKD", text)
    return "".join(char for char in text if unicodedata.category(char) in ("Ll", "Lu", "Nd"))


@needs_tex
def test_every_letter_compiles_in_each_style_of_a_table(tmp_path):
    lines = [escape("".join(ALPHABETS[k : k + 30])) for k in range(0, len(ALPHABETS), 30)]
    rows = "".join(rf"{line}\\ \textbf{{{line}}}\\ \textit{{{line}}}\\" for line in lines)
    text = read_back(rf"\tiny\begin{{tabular}}{{l}}{rows}\end{{tabular}}", tmp_path)
    assert bare(text).count("αβγδ") == 3


@needs_tex
def test_names_can_be_read_back_from_a_summary(data, tmp_path):
    data = data.rename(columns={"x": "Ηλικία", "z": "piętro", "a": "CO₂", "b": "Größe"})
    fit = ismf.intreg("[lo, hi] ~ Ηλικία + piętro + `CO₂` + Größe", data).fit()
    text = bare(read_back(fit.summary().as_latex(), tmp_path))
    for name in ("Hλικια", "CO2", "Große"):
        assert name in text
    assert "pi" in text and "tro" in text


def test_a_decomposed_letter_is_the_same_letter():
    assert escape(unicodedata.normalize("NFD", "piętro é ά")) == escape("piętro é ά")


def test_other_scripts_and_marks_on_signs_stay_text():
    assert escape("йод 年齢 が") == "йод 年齢 が"
    assert escape("%\u0301") == "\\%\u0301"
