"""Numbers and equations as a page shows them."""

import re
from collections.abc import Iterable, Sequence

from coevo.dynamics.equations import format_equation
from coevo.dynamics.polynomial import Polynomial, Shape

MISSING = "\N{EN DASH}"
MAX_TERMS = 12
MAX_NAMES = 8
AUDIT_FIGURES = {
    "mean_tic": "time in convergence (mean)",
    "median_gain": "gain in score",
    "median_final_score": "final score, held-out starts",
    "median_innovation_share": "innovation's share of the gain",
    "median_innovation_effort": "search that it took",
    "median_gap": "reference minus random return",
    "median_best_run_lead": "best run's lead in score",
    "median_half_step_change": "score change at half the dt",
    "diversity": "diversity",
    "left_out": "share left out",
}

_MINUS = "\N{MINUS SIGN}"
_LOWERED, _RAISED = (str.maketrans("0123456789", digits) for digits in ("₀₁₂₃₄₅₆₇₈₉", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def number(value: float | None, form: str = ".2f") -> str:
    return MISSING if value is None else format(value, f"z{form}").replace("-", _MINUS)


def percent(value: float | None) -> str:
    return number(value, ".0%")


def interval(ends: Sequence[float] | None, form: str = ".2f") -> str:
    return " to ".join(number(end, form) for end in ends) if ends else MISSING


def change(first: float | None, last: float | None, form: str = ".2f") -> str:
    return f"{number(first, form)} \N{RIGHTWARDS ARROW} {number(last, form)}"


def amount(count: int) -> str:
    """A count, in words from a million up."""
    for size, word in ((10**12, "trillion"), (10**9, "billion"), (10**6, "million")):
        if count >= size:
            return f"{count / size:,.1f} {word}"
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def names(values: Iterable[object], conjunction: str = "and") -> str:
    """Each name once, as a list in a sentence. A long list ends with a count."""
    words = list(dict.fromkeys(map(str, values)))
    if len(words) > MAX_NAMES:
        words[MAX_NAMES:] = [counted(len(words) - MAX_NAMES, "other")]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def equation(variable: str, rate: Polynomial, shape: Shape) -> str:
    """A rate to three digits, which breaks over lines only between its terms."""
    text = f"d{variable}/dt = {format_equation(rate[:MAX_TERMS], shape, digits=3)}"
    text = re.sub(r"(?<=[ABC])\d+", lambda index: index[0].translate(_LOWERED), text)
    text = re.sub(r"\^(\d+)", lambda power: power[1].translate(_RAISED), text)
    text = re.sub(r"(?<= [+-]) ", "\N{NO-BREAK SPACE}", text)
    text = text.replace("*", "\N{NARROW NO-BREAK SPACE}").replace("-", _MINUS)
    return text if len(rate) <= MAX_TERMS else f"{text} + {counted(len(rate) - MAX_TERMS, 'more term')}"
