"""Tables fit the page of an article, with booktabs alone."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import intervalstats as ism
import intervalstats.formula.api as ismf
from intervalstats.report.cells import Implied, Numbers
from intervalstats.report.summary import Summary, Table

FACTS = (
    [("Distribution", "lognormal"), ("Best other AIC (weibull)", 22137.57)],
    [("Rows dropped", 0), ("Log-pseudo-likelihood", -11306.32)],
)


def made(rows, columns, label="education[T.9 - 11th Grade]", facts=([], [])):
    body = [["Heading"]]
    for k in range(rows):
        body.append(
            [f"{label} {k}", *[Numbers("[{}, {}]", (-10687.0947, 69021.6302), 4)] * columns]
        )
        body.append([Implied("error"), *[Numbers("({})", (6.938e-4,), 4)] * columns])
    return Summary("Title", [Table(["", *(f"model{j}" for j in range(columns))], body)], [], facts)


def tabulars(summary):
    return re.findall(r"\\begin\{tabular\*\}.*?\\end\{tabular\*\}", summary.as_latex(), re.S)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("points", [10, 11, 12])
def test_nothing_runs_off_the_page(data, tmp_path, points):
    data[["lo", "hi"]] *= 12345
    data["g"] = data.g + " with some years of college"
    fits = [
        getattr(ismf, name)("[lo, hi] ~ x + g", data).fit() for name in ("intreg", "bounds", "ls")
    ]
    many = ismf.intreg(
        "[lo, hi] ~ C(k)", data.iloc[np.tile(range(60), 3)].assign(k=np.arange(180) % 61)
    )
    tables = [fit.summary() for fit in (*fits, many.fit())] + [ism.compare(fits * 2)]
    tables += [made(rows, columns) for rows in (0, 15, 18, 23, 70) for columns in (1, 2, 3, 4, 11)]
    tables += [made(2, 2, label) for label in ("long_name_" * 15, "WOMEN AND MEN " * 9)]
    tables += [made(2, 1, facts=FACTS), made(2, 1, facts=([("A", "x" * 99)], [("B", "y" * 99)]))]
    preamble = rf"\documentclass[{points}pt]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    body = "\n".join(table.as_latex() for table in tables)
    (tmp_path / "t.tex").write_text(preamble + body + r"\end{document}", "utf-8")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "t"], cwd=tmp_path).decode()
    assert not re.findall("Overfull.*", log)


def test_type_shrinks_before_a_table_is_cut():
    assert r"\small" in made(3, 1).as_latex()
    assert r"\small\set" not in made(3, 4).as_latex()
    assert len(tabulars(made(3, 4))) == 1


def test_each_panel_of_a_wide_table_has_the_labels():
    panels = tabulars(made(1, 11))
    assert len(panels) > 1 and all("education" in panel for panel in panels)
    assert re.findall(r"model(\d+)", "".join(panels)) == list(map(str, range(11)))


def test_each_part_of_a_long_table_has_the_header_and_whole_coefficients():
    first, *others = parts = tabulars(made(61, 1, "x"))
    assert others and all("Heading (continued)" in part for part in others)
    for part in parts:
        assert "model0" in part
        assert part.count("10687") == part.count("6.938")
    assert "continued" not in first
    assert re.findall(r"x (\d+)", "".join(parts)) == list(map(str, range(61)))


def test_the_halves_of_the_facts_keep_apart():
    assert r"lr@{\qquad}lr" in tabulars(made(1, 1, facts=FACTS))[0]
