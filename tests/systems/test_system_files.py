"""Reading and writing the files of systems."""

import random
import re
from importlib.resources import files

import pytest

from coevo.core.errors import InvalidArgument
from coevo.dynamics.builtin import BUILTIN, SYSTEMS
from coevo.dynamics.systems.expressions import parse_expression
from coevo.dynamics.task import DynamicsTask
from coevo.dynamics.taskfile import format_task, parse_task
from coevo.wire import codec

CART = (files("coevo.dynamics.systems") / "cart-pole.toml").read_text()


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_survives_its_file_its_stored_form_and_the_wire(name):
    task = BUILTIN[name]
    copies = parse_task(format_task(task)), DynamicsTask.from_definition(task.definition)
    assert {each.id for each in (*copies, codec.TASK.decode(codec.TASK.encode(task)))} == {task.id}


def test_spacing_case_order_and_pasted_signs_leave_the_id_alone():
    typed = CART.replace("sin(tilt)", "SIN( Tilt )").replace("spin^2", "(spin\u00b2)").replace(" or ", " OR ")
    typed = typed.replace("[state]", "[State]").replace("start", "Start").replace("* pi", "\u00d7 \u03c0")
    typed = typed.replace("gravity = 9.8\ncart = 1.0", "cart = 1\ngravity = 9.80").replace('"50"', "50")
    assert parse_task(typed.replace('speed = "push', 'Speed = "push')).id == BUILTIN["cart-pole"].id
    assert parse_task(CART.replace("9.8", "9.81")).id != BUILTIN["cart-pole"].id


def test_names_may_be_greek_or_pythons_words_or_differ_in_case(system):
    more = '[let]\n"\u03b8" = "lambda * M"\nlambda = "m + 1"\nM = "2"\nm = "k"'
    assert [each.name for each in system("\u03b8", more=more).system.definitions][-1] == "\u03b8"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "(gravity *",
            "(gravty *",
            "[let] turn: at 'gravty * sin(tilt) -': unknown name 'gravty'; did you mean",
        ),
        ("(force +", "(turn +", "[let] is circular: push uses turn uses push"),
        ('tilt = "spin"', 'tilt = "2 spin"', "[dynamics] tilt: at 'spin': an operator is missing"),
        ('tilt = "spin"', 'tilt = "2,5 * spin"', "decimals with a point"),
        ('tilt = "spin"', 'tilt = "tan(spin)"', "unknown function 'tan'"),
        ('tilt = "spin"', 'tilt = "min(spin)"', "two or more arguments"),
        ('tilt = "spin"', 'tilt = "(spin"', "at the end: a closing bracket"),
        ('tilt = "spin"', "tilt = \"__import__('os')\"", "unknown function"),
        ('tilt = "spin"', f'tilt = "{"(" * 99}spin{")" * 99}"', "nested at most 40 deep"),
        ('tilt = "spin"', f'tilt = "{"x + " * 9000}x"', "[dynamics] tilt: an expression may have at most"),
        ('tilt = "spin"', "", "no equation for 'tilt'"),
        ('tilt = "spin"', 'tlit = "spin"', "[dynamics] takes the variables of [state]"),
        ("abs(x) > 2.4", "push > 1", "must follow from the state, but push does not"),
        ("cart = 1.0", "x = 1.0", "the name x is declared twice"),
        ("cart = 1.0", "cart = 1.0\npi = 3", "a meaning of its own"),
        ("value = 0.5", "value = 5", "the value of half_length must be a number from 0.1 to 3"),
        ("[-10, 10]", "[10, -10]", "range of force must run from low to high"),
        ("angle = true", "angle = true, range = [0, 1]", "takes no range"),
        ("\nx = { start", "\nx = { range = [1, 2], start", "start of x must be a number from 1 to 2"),
        ("dt = 0.02", 'integrator = "leapfrog"', "rk4"),
    ],
)
def test_a_fault_is_refused_with_its_place(old, new, message):
    assert old in CART
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        parse_task(CART.replace(old, new))


def test_a_step_of_too_many_operations_is_refused(system):
    lets = "\n".join(
        f'a{line} = "{"+".join(f"x^{line}.{term}1" for term in range(400))}"' for line in range(30)
    )
    with pytest.raises(InvalidArgument, match="more than 50,000 operations"):
        system("+".join(f"a{line}" for line in range(30)), more=f"[let]\n{lets}")


def test_random_text_is_refused_or_reads_back_as_the_same_tree():
    dice, read = random.Random(0), 0
    operands = ["x", "2", ".5e1", "pi", "(x", "x)", "-x", "not x", "sin(x)", "max(x", "1e999", "'", ""]
    operators = ["+", "-", "*", "/", "^", "**", "<", ">=", "==", " and ", " or ", ",", "", "\0"]
    for _ in range(4000):
        words = [dice.choice(each) for _ in range(dice.randint(1, 4)) for each in (operands, operators)]
        try:
            tree = parse_expression("".join(words[:-1]), {"x"})
        except InvalidArgument:
            continue
        assert parse_expression(tree.text(), {"x"}) == tree
        read += 1
    assert read > 500
