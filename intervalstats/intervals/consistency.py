"""Labels that can each be read, but that together show one of the readings to be in doubt."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from intervalstats.intervals.labels import Label, try_other


class Clash(NamedTuple):
    one: int
    other: int
    cause: str


def clash(found: list[Label], decimal: str) -> Clash | None:
    """The first pair of labels that disagree, by position."""
    answers = {k: label for k, label in enumerate(found) if label.lower <= label.upper}
    return next(chain(_units(answers), _marks(answers, decimal), _dash(answers)), None)


def _units(answers: dict[int, Label]) -> Iterator[Clash]:
    """As in "6 months" and "2 years". One label may say less than another."""
    first = {label.unit: k for k, label in reversed(answers.items()) if label.lower or label.upper}
    fullest = max(first, key=len, default="")
    for unit, k in first.items():
        if not set(unit.split()) <= set(fullest.split()):
            yield Clash(k, first[fullest], "They are in different units; write them all in one")
    if "m" in first and "" in first:
        yield Clash(first[""], first["m"], "The M may be a unit or a million; write 'million'")


def _marks(answers: dict[int, Label], decimal: str) -> Iterator[Clash]:
    commas = {label.comma: k for k, label in answers.items()}
    if "divides" in commas and "groups" in commas:
        yield Clash(
            commas["divides"],
            commas["groups"],
            "One comma divides two ends, and the other may mark thousands. "
            "Put a space after a dividing comma",
        )
    styles = {style: k for k, label in answers.items() for style in label.styles}
    if "thousands" in styles and "hundreds" in styles and "decimals" not in styles:
        yield Clash(
            styles["hundreds"],
            styles["thousands"],
            f"The {decimal!r} seems to mark thousands. {try_other(decimal)}; "
            "if these are three decimals, add a fourth to any label",
        )


def _dash(answers: dict[int, Label]) -> Iterator[Clash]:
    """Next to "20-40", the label "-20" means "up to 20"."""
    points = [k for k, label in answers.items() if label.lower == label.upper]
    if len(points) == 1 and len(answers) > 1:
        lowest = min(answers.keys() - points, key=lambda k: answers[k].lower)
        value = answers[points[0]].lower
        if value < 0 and 0 <= answers[lowest].lower + value <= answers[points[0]].step:
            yield Clash(points[0], lowest, "The dash may be a minus or mean 'up to'; write '<'")
