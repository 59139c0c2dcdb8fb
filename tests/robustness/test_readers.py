"""Whatever a file holds, its reader gives a sound result or a short refusal, in bounded time and memory."""

import json
import math
import os
import re
import threading
from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.errors import InvalidArgument
from coevo.core.tic import time_in_convergence
from coevo.dynamics.equations import parse_equation
from coevo.dynamics.polynomial import Shape
from coevo.families.catalog import BUILTIN, family_of, parse_task, read_task
from coevo.studies.curve_files import Layout, parse_curves
from coevo.studies.suites.files import V1
from coevo.studies.suites.scoring import load_suite

SHAPE = Shape(1, 2, 1)
EQUATIONS = ["6/8*A1 - 15/8*cos(C1)", "sin(C1) * (1 - B1^2)", "(B1 + 0.5*B2 - 1e-3)**3 / 4"]
TASKS = {
    "dynamics": [
        'viability = "B1"\n[dynamics]\nB1 = "A2"\n[reward]\ntreatment = "empirical-median"\nblur = 2\n',
        *(family_of(task).format(task) for task in BUILTIN.values() if task.family == "dynamics"),
    ],
    "terrain": [
        'family = "bike"\n[course]\npoints = [[0, 0], [30, 0], [30, 2.5], [90, -5]]\n[variation]\nmass = 0.1',
        *(family_of(task).format(task) for task in BUILTIN.values() if task.family != "dynamics"),
    ],
}
CURVES = [
    "step,a,b\n" + "".join(f"{row},{row / 4},{-1 / (row + 1):.3f}\n" for row in range(6)),
    "Title\n\n;0;1\n" + "".join(f"{row};1.00{row},5;0,{row}\n" for row in range(6)),
    "# a b\n" + "".join(f"{row}e-1 {row**2}\n" for row in range(6)),
    "".join(f"{row},{row * 3}\n" for row in range(6)),
]
PIECES = [
    *"()[]{}\"'#=,;.|\t\n\r -+*/^_\\%0\0\x1b\x0c\ufeff\u00a0\u2212\u00b2\u0663\u0130\U0001f600",
    *("**", "e", "1e999", "1e-999", "-0", "nan", "inf", "true", "2030-01-31", "1j", "0x1f", "if", "lambda"),
    *(
        "A0",
        "A65",
        "B1",
        "C1",
        "b999999",
        "sin",
        "cos(",
        "[[",
        "[]",
        "[1, 2]",
        "{a = 1}",
        '""',
        "mean",
        "n/a",
    ),
    *("9" * 20, "9" * 400, "9" * 5000, "0x" + "f" * 5000, "x" * 5000, "^32", "^-32", "\n[reward]\n", "#N/A"),
]
VALUES = [
    *("0", "-1", "0.5", "1e308", "nan", "-inf", "true", "2030-01-31", "07:30:00", '""', '"1"', '"B1"'),
    *("[]", "[1]", "[2, 1]", '["a", "b"]', "[[1, 2], [3]]", "[nan, 1]", "{}", "{a = 1}", "[{a = 1}]"),
    *("9" * 20, "9" * 400, "0x" + "f" * 5000, "[0x" + "f" * 5000 + "]", '"' + "x" * 5000 + '"'),
    *("[[0, 0], [1e308, 0], [-1e308, 0]]", "[[0, true], [50, false]]", "[" * 400 + "]" * 400),
]


def garbled(dice, text):
    """The text after a few slips: a word lost, doubled, moved or replaced."""
    words = re.findall(r"[\w.]+|\W", text)
    for _ in range(dice.choice((1, 1, 2, 5))):
        at, word = dice.randrange(len(words)), dice.choice(words)
        piece = dice.choice(PIECES)
        words[at : at + 1] = dice.choice(([""], [piece], [words[at], piece], [word], [words[at] * 50]))
    return "".join(words[: dice.randrange(1, len(words) + 1)] if dice.random() < 0.05 else words)


def expression(dice, point, depth):
    """A random equation, and its exact value at a point."""
    if not depth or dice.random() < 0.2:
        number = f"{dice.randrange(100) / 10}"
        return dice.choice([*point.items(), (number, Fraction(number))])
    (left, a), (right, b) = (expression(dice, point, depth - 1) for _ in range(2))
    return dice.choice(
        [
            (f"({left}+{right})", a + b),
            (f"({left} - {right})", a - b),
            (f"{left}*{right}", a * b),
            (f"(-({left})^2)", -(a**2)),
            (f"{left}/2.5", a / Fraction(5, 2)),
        ]
    )


def test_an_equation_keeps_its_value_when_it_is_multiplied_out(dice, attempt, scale):
    for _ in range(100 * scale):
        values = [Fraction(dice.randint(-9, 9), 10) for _ in SHAPE.factor_names]
        text, value = expression(dice, dict(zip(SHAPE.factor_names, values, strict=True)), 3)
        polynomial = attempt(partial(parse_equation, shape=SHAPE), text)
        terms = [size * math.prod(values[index] for index in factors) for size, factors in polynomial]
        assert sum(terms) == pytest.approx(value, abs=1e-12 * sum(map(abs, terms))), text


def test_a_garbled_equation_is_read_or_refused(dice, attempt, outcomes, scale):
    for _ in range(1000 * scale):
        attempt(partial(parse_equation, shape=SHAPE), garbled(dice, dice.choice(EQUATIONS)))
    assert min(outcomes["read"], outcomes["refused"]) > 50


@pytest.mark.parametrize("genome", TASKS)
def test_a_garbled_task_is_refused_or_can_be_written_again(dice, attempt, outcomes, scale, genome):
    texts = [garbled(dice, dice.choice(TASKS[genome])) for _ in range(300 * scale)]
    for text in TASKS[genome][:2]:
        for entry in re.finditer(r"= (.*)", text):
            texts += [text[: entry.start(1)] + value + text[entry.end(1) :] for value in VALUES]
    for text in texts:
        if task := attempt(parse_task, text):
            assert parse_task(family_of(task).format(task)).id == task.id
    assert min(outcomes["read"], outcomes["refused"]) > 30


def test_garbled_curves_are_refused_or_have_a_tic(dice, attempt, outcomes, scale):
    options = ((None, None, "2-", "1,a"), (None, None, True, False), (None, None, ".", ","), (0, 0, 0, 1))
    for _ in range(1000 * scale):
        read = partial(parse_curves, layout=Layout(*map(dice.choice, options)))
        if found := attempt(read, garbled(dice, dice.choice(CURVES))):
            assert 0 <= (time_in_convergence(found.curves) or 0) <= 1
    assert min(outcomes["read"], outcomes["refused"]) > 50


def test_a_garbled_suite_is_read_or_refused(dice, attempt, outcomes, scale, tmp_path):
    path, whole = tmp_path / "suite.json", json.dumps({"tasks": json.loads(V1.read_bytes())["tasks"][:1]})

    def read(text):
        path.write_text(text, encoding="utf-8")
        return [each.scale.score(0.5) for each in load_suite(path)]

    for text in ["[" * 10**5, *(garbled(dice, whole) for _ in range(100 * scale))]:
        attempt(read, text)
    assert outcomes["refused"] > 50


def test_a_damaged_checkpoint_is_refused_or_whole(dice, attempt, outcomes, scale):
    whole = write_checkpoint({"round": 3}, {"weights": np.arange(4, dtype=np.float32)})
    for _ in range(500 * scale):
        damaged = bytearray(whole[: dice.choice((len(whole),) * 9 + (dice.randrange(1, len(whole)),))])
        damaged[dice.randrange(len(damaged))] = dice.choice((1, 8, 12, 14, dice.randrange(256)))
        if found := attempt(read_checkpoint, bytes(damaged)):
            assert found[0]["round"] == 3
            assert all(each.tolist() == [0, 1, 2, 3] for each in found[1].values())
    assert outcomes["refused"] > 100


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('family = "bike"\nsteps\u00a0= 5'.encode(), r"in 'steps\xa0= 5'"),
        (b'family = "bike"\nsteps = "5"', "not the text '5'"),
        ('family = "bike"'.encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_fault_that_an_editor_hides_is_shown(tmp_path, content, message):
    (tmp_path / "task.toml").write_bytes(content)
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        read_task(tmp_path / "task.toml")


def test_a_pipe_without_an_end_is_refused(attempt, tmp_path):
    def pour():
        with suppress(BrokenPipeError), open(path, "wb", buffering=0) as pipe:
            while True:
                pipe.write(b"# more\n" * 10_000)

    os.mkfifo(path := str(tmp_path / "pipe"))
    threading.Thread(target=pour, daemon=True).start()
    assert attempt(read_task, path) is None


HUGE = {
    "nested brackets": lambda: "(" * 90_000 + "1" + ")" * 90_000,
    "signs": lambda: "-" * 190_000 + "1",
    "factors": lambda: "*".join(["B1"] * 60_000),
    "a tower of powers": lambda: "9" + "^9" * 1000,
    "powers of powers": lambda: "(" * 20 + "9" + "^32)" * 20,
    "terms": lambda: "(A1 + B1 + B2 + sin(C1) + cos(C1) + 1)^32",
    "characters": lambda: "1+" * 100_001,
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_huge_equation_is_refused_within_the_caps(attempt, kind):
    assert attempt(partial(parse_equation, shape=SHAPE), HUGE[kind]()) is None


@pytest.mark.parametrize(
    ("read", "make"),
    [
        (parse_task, lambda: "a = " + "[" * 10**6),
        (parse_task, lambda: "a" + ".a" * 10**5 + " = 1"),
        (parse_curves, lambda: "a," * 10**5 + "\n" + "1.5,2.5\n" * 10**4),
        (parse_curves, lambda: "1\n" * 10**7),
        (parse_curves, lambda: "1.5," * 2 * 10**7),
        (partial(parse_curves, layout=Layout(transpose=True)), lambda: "1.5," * 10**5 + "\n1.5" * 10**5),
    ],
    ids=["nested lists", "dotted keys", "a wide header", "lines", "cells", "one long run"],
)
def test_a_huge_file_is_refused_within_the_caps(attempt, read, make):
    assert attempt(read, make()) is None
