"""TIC itself, and reading curves as people save them."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from coevo.cli.main import main
from coevo.core.errors import InvalidArgument
from coevo.core.tic import time_in_convergence
from coevo.studies.curve_files import Layout, parse_curves, read_curves

CASES = json.loads((Path(__file__).parent / "data" / "tic.json").read_text())
CURVES = np.array([[-0.5, 1.25, 1200.5, 3.0, 4.75, 5.5], [0.25, 0.5, 2.5, 2.125, 6.0, 7.5]])


def table(curves, delimiter=",", header=None, index=None, cell=str):
    rows = [[cell(value) for value in row] for row in zip(*curves, strict=True)]
    if index is not None:
        rows = [[str(label), *row] for label, row in zip(index, rows, strict=False)]
    return "".join(delimiter.join(row) + "\n" for row in ([header] if header else []) + rows)


def names(curves):
    return [f"run {number}" for number in range(len(curves))]


def numbers(curves):
    return [str(number) for number in range(len(curves))]


def savetxt(curves, **options):
    text = io.StringIO()
    np.savetxt(text, np.transpose(curves), **options)
    return text.getvalue()


def comma(value):
    return str(float(value)).replace(".", ",")


FORMS = {
    "bare": table,
    "floats": lambda curves: table(curves, cell=lambda value: str(float(value))),
    "header": lambda curves: table(curves, header=names(curves)),
    "generation": lambda curves: table(curves, header=["Generation", *names(curves)], index=range(99)),
    "timesteps": lambda curves: table(curves, ",", ["total_timesteps", *names(curves)], range(5, 999, 40)),
    "foreign index": lambda curves: table(curves, ";", ["Schritt", *names(curves)], range(1, 99)),
    "unnamed index": lambda curves: table(curves, index=range(99)),
    "unnamed index from one": lambda curves: table(curves, index=range(1, 99)),
    "labels": lambda curves: table(curves, index=[f"after day {day}" for day in range(99)]),
    "pandas": lambda curves: table(curves, header=["", *numbers(curves)], index=range(99)),
    "pandas, named index": lambda curves: table(curves, header=["gen", *numbers(curves)], index=range(99)),
    "pandas, saved twice": lambda curves: table(
        curves, header=["", "Unnamed: 0", *names(curves)], index=[f"{row},{row}" for row in range(99)]
    ),
    "title": lambda curves: "Results; seed 4, final\n\n" + table(curves, header=names(curves)),
    "empty rows": lambda curves: "\n" + table(curves).replace("\n", "\r\n\r\n") + ",,\n",
    "margin": lambda curves: table(curves, header=["", *names(curves)], index=[""] * 99),
    "tabs": lambda curves: table(curves, "\t", names(curves)),
    "decimal commas": lambda curves: table(curves, ";", ["step", *names(curves)], range(99), comma),
    "quoted decimal commas": lambda curves: table(curves, cell=lambda value: f'"{comma(value)}"'),
    "thousands": lambda curves: table(curves, cell=lambda value: f'"{value:,.4f}"'),
    "savetxt": savetxt,
    "savetxt with a header": lambda curves: savetxt(curves, header="made 2 May", footer="the end"),
    "savetxt with an index": lambda curves: savetxt(
        [10 * np.arange(len(curves[0])), *curves], delimiter=",", header=",".join(["step", *names(curves)])
    ),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_tic_has_the_worked_values(case):
    assert time_in_convergence(case["curves"]) == pytest.approx(case["tic"])


@pytest.mark.parametrize("form", FORMS)
def test_every_usual_form_gives_the_same_curves(form):
    for curves in (CURVES.tolist(), *(case["curves"] for case in CASES)):
        # Without a header, "0,1" may be one number.
        layout = Layout(decimal=".") if form in ("bare", "empty rows") else Layout()
        assert parse_curves(FORMS[form](curves), layout).curves.tolist() == curves


def test_a_header_of_run_numbers_above_fractions_is_no_assessment():
    assert (parse_curves(table(CURVES, header=["0", "1"])).curves == CURVES).all()


def test_the_columns_that_are_read_are_named():
    read = parse_curves(table([*CURVES, ["ok"] * 6], header=["epoch", "a", "b", "remark"], index=range(6)))
    assert (read.curves.tolist(), read.names) == (CURVES.tolist(), ["a", "b"])


def long_table(header, row, by_step=False, delimiter=","):
    places = [(run, step) for run in range(2) for step in range(6)]
    places.sort(key=lambda place: place[by_step])
    rows = (row.format(run=run, step=100 * step, value=CURVES[run, step]) for run, step in places)
    return "\n".join([header, *rows]).replace(",", delimiter)


def wandb(curves):
    """Each run logs at its own steps, and is blank at the others'."""
    runs = ("calm-sun-1", "red-hill-2")
    header = [f"{run} - charts/return{end}" for run in runs for end in ("", "__MIN", "__MAX")]
    columns = np.full((6, 12), "", object)
    columns[:3, ::2], columns[3:, 1::2] = curves
    return table(columns, ",", ["Step", *header], range(12), lambda cell: f'"{cell}"')


@pytest.mark.parametrize(
    "text",
    [
        long_table("seed,step,return", "{run},{step},{value}"),
        long_table("Step,Run,Return", "{step},run-{run},{value}", by_step=True),
        long_table("Results\n\nalgo,seed,return", "ppo,{run},{value}", delimiter=";"),
        long_table(",trial_id,epoch,score", "{run}{step},{run},{step},{value}"),
        wandb(CURVES),
    ],
)
def test_long_tables_and_exports_of_several_runs_are_read(text):
    assert parse_curves(text).curves.tolist() == CURVES.tolist()


LOGS = {
    "monitor": ('#{"t_start": 1.5, "env_id": "Pendulum-v1"}\nr,l,t', "{value},200,{step}.25"),
    "tensorboard": ("Wall time,Step,Value", "1700000000.5,{step},{value}"),
    "progress": (
        "train/loss,rollout/ep_rew_mean,time/total_timesteps,time/fps",
        ",{value},{step},90\n0.5,,{step},",
    ),
    "plain": ("step,reward", "{step},{value}"),
}


def write_logs(folder, kind, curves=CURVES):
    header, row = LOGS[kind]
    paths = [folder / f"{kind}{run}.csv" for run in range(len(curves))]
    for path, curve in zip(paths, curves, strict=True):
        rows = (row.format(step=100 * step, value=value) for step, value in enumerate(curve))
        path.write_text("\n".join([header, *rows]))
    return paths


@pytest.mark.parametrize("kind", LOGS)
def test_each_run_may_have_its_own_file(tmp_path, kind):
    assert read_curves(*write_logs(tmp_path, kind)).curves.tolist() == CURVES.tolist()


def test_files_must_hold_one_quantity_and_equally_long_runs(tmp_path):
    paths = write_logs(tmp_path, "monitor", [CURVES[0], CURVES[1, :5]])
    with pytest.raises(InvalidArgument, match=r"monitor1.csv ends at assessment 5 .* --truncate"):
        read_curves(*paths)
    assert read_curves(*paths, layout=Layout(truncate=True)).curves.tolist() == CURVES[:, :5].tolist()
    with pytest.raises(InvalidArgument, match=r"'r', 'reward' .* --columns"):
        read_curves(paths[0], *write_logs(tmp_path, "plain"))


@pytest.mark.parametrize(
    "header",
    [
        "step,reward,loss",
        "# step reward loss",
        "epoch,p25,p75",
        "step,x,y",
        "step,reward - mean,loss - mean",
        "step,run 1,mean",
        "step,reward",
    ],
)
def test_different_quantities_are_not_runs(header):
    text = f"{header}\n{table(CURVES, index=range(6))}"
    with pytest.raises(InvalidArgument, match=r"--columns|3 values, not 2"):
        parse_curves(text)


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("seed,step,return,loss", Layout("return")),
        ("agent,step,return,loss", Layout("return", by="agent")),
        ("lauf,schritt,return,loss", Layout("return", by="lauf")),
        ("", Layout("3", by="1")),
    ],
)
@pytest.mark.parametrize("by_step", [False, True])
def test_stacked_runs_are_never_joined(header, layout, by_step):
    text = long_table(header, "{run},{step},{value},0.5", by_step)
    assert parse_curves(text, layout).curves.tolist() == CURVES.tolist()
    with pytest.raises(InvalidArgument, match="--columns"):
        parse_curves(text)
    if layout.by:
        with pytest.raises(InvalidArgument, match="--by"):
            parse_curves(text, Layout(layout.columns))


@pytest.mark.parametrize(
    ("text", "message", "layout", "curves"),
    [
        ("0,5\n0,75\n1\n", "line 1: '0,5' .* --decimal", Layout(decimal=","), [[0.5, 0.75, 1]]),
        ("0,5\n0,6\n0,9\n", "line 1: '0,5' .* --decimal", Layout(decimal="."), [[0, 0, 0], [5, 6, 9]]),
        ("a;b\n1,234;5\n7;8\n", "line 2: '1,234' .* --decimal", Layout(decimal="."), [[1234, 7], [5, 8]]),
        ("a;b\n900;5\n1.100;8\n", "line 3: '1.100' .* --decimal", Layout(decimal=","), [[900, 1100], [5, 8]]),
        (
            "42,7\n0.5,0.5\n1.5,2.5\n",
            "line 1: '42 7' .* --header",
            Layout(header=True),
            [[0.5, 1.5], [0.5, 2.5]],
        ),
        ("0\n0.5\n0.75\n", "line 1: '0' .* --no-header", Layout(header=False), [[0, 0.5, 0.75]]),
        (table([range(0, 50, 10), [0.5] * 5]), "--columns", Layout("2-"), [[0.5] * 5]),
        ("step,reward\n0,1\n0,2\n", "line 3: .* --by none", Layout(by="none"), [[1, 2]]),
        ("a,b,mean\n1,3,2\n2,4,3\n", "'mean'.* --columns", Layout("a,b"), [[1, 2], [3, 4]]),
        ("a,b\n1,3\n2,4\n5\n", r"\('b'\) ends at .* --truncate", Layout(truncate=True), [[1, 2], [3, 4]]),
    ],
)
def test_doubt_stops_with_the_place_and_an_option_that_settles_it(text, message, layout, curves):
    with pytest.raises(InvalidArgument, match=message):
        parse_curves(text)
    assert parse_curves(text, layout).curves.tolist() == curves


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        (",reward\n0,1\n1,2\n2,3\n0,1\n1,3\n", "column 1 repeat"),
        ("time,step,value\n7,1,2\n8,2,3\nTotal,3,5\n", "line 4: 'Total'"),
        ("step,value\n1,2\n2,3\n,5\n", "line 4: column 1 ('step') does not rise"),
        ("a,b\n1,\n3,4\n", "line 2 has no value in column 2"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\nnan,2\n3,4\n", "line 2: 'nan'"),
        ("a,b\n1,2\n#N/A,4\n", "line 3: '#N/A'"),
        ("reward\n(2.5)\n3.5\n", "line 2: '(2.5)'"),
        ("a,b\n1,2\n3,1e999\n", "line 3: '1e999'"),
        ("1.5,2\n3.5,4,5\n6.5,7\n", "line 2 has 3 values"),
        ("a;b\n1,5;2\n3.5;4\n", "line 3: '3.5' is not a finite number with the file's decimal mark"),
        ("step,reward\n0,1\n1,2\n0,1\n1,3\n", "line 4: column 1 ('step') does not rise at '0'"),
        ("step,reward\n0,1\n1,2\nTotal,3\n", "line 4: 'Total'"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line_and_value(text, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        parse_curves(text)


def test_a_file_must_exist_and_be_utf8(tmp_path):
    path = tmp_path / "curves.csv"
    with pytest.raises(InvalidArgument, match="No such file"):
        read_curves(path)
    path.write_text(table(CURVES), encoding="utf-16")
    with pytest.raises(InvalidArgument, match="UTF-8"):
        read_curves(path)
    path.write_text(table(CURVES), encoding="utf-8-sig")
    assert (read_curves(path).curves == CURVES).all()


def test_the_command_takes_several_files_and_rows_as_runs(tmp_path, capsys):
    def tic(*words):
        with pytest.raises(SystemExit):
            main(["tic", *map(str, words), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out)["tic"] if out else err

    assert tic(*write_logs(tmp_path, "monitor")) == time_in_convergence(CURVES)
    (tmp_path / "rows.csv").write_text(table(CURVES.T, index=["ppo", "sac"]))
    assert "--transpose" in tic(tmp_path / "rows.csv")
    assert tic(tmp_path / "rows.csv", "--transpose") == time_in_convergence(CURVES)


def test_the_command_applies_the_threshold_and_loads_nothing_heavy(tmp_path):
    path = tmp_path / "curves.csv"
    path.write_text(table([range(20)]))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "coevo.cli",
        "tic",
        path,
        "--threshold",
        "0.5",
        "--json",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    # Half of the gain from 0 to 17 is first passed by 9.
    assert json.loads(result.stdout)["tic"] == pytest.approx(11 / 20)
    assert not re.search(r"\| +(numba|scipy|matplotlib|grpc)\b", result.stderr)
