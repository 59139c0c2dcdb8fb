import json
import math
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from coevo.cli.main import main
from coevo.dynamics import reference
from coevo.dynamics.builtin import PENDULUM, TASK15
from coevo.dynamics.equilibria import find_equilibria
from coevo.dynamics.hitmaps import density, hitmap, hitmap_grid
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import search_starts
from coevo.dynamics.taskfile import format_task, parse_task
from coevo.report.figures import panels
from coevo.report.figures import tasks as task_figures
from coevo.report.figures.planes import plane_for
from coevo.report.figures.searches import convergence_figure
from coevo.report.figures.streamlines import CELLS, streamlines
from coevo.report.files import render


def plot(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["task", "plot", *map(str, arguments)])
    return stop.value.code


def drawn(axes, kind):
    return next(each for each in axes.collections if isinstance(each, kind))


def test_task15_is_hottest_on_the_inner_wall():
    counts = hitmap(TASK15, TASK15.reward.hitmap)
    states = hitmap_grid(TASK15, TASK15.reward.hitmap).states()
    assert states[np.unravel_index(counts.argmax(), counts.shape)] == pytest.approx([1.97, -1], abs=0.03)


def test_task15_has_a_stable_cycle_around_its_unstable_point():
    [centre] = [
        np.array(each.state) for each in find_equilibria(TASK15, [-1]).points if each.kind == "unstable"
    ]
    assert centre == pytest.approx([0.317, 0.844], abs=1e-3)
    # One start lies inside the cycle and one outside.
    path = [centre + np.array([[0.01, 0], [0, -0.5]])]
    for _ in range(4000):
        path.append(reference.advance(TASK15, path[-1], np.full((2, 1), -1.0)))
    late = np.array(path[-400:])
    offsets = (late[..., 0] - centre[0] + math.pi) % math.tau - math.pi + 1j * (late[..., 1] - centre[1])
    turns = np.ptp(np.unwrap(np.angle(offsets), axis=0), axis=0) / math.tau
    assert (turns > 2).all()
    assert np.abs(offsets).min() > 0.05
    assert np.abs(offsets[:, :1] - offsets[:, 1]).min(axis=1).max() < 0.03
    settings = TASK15.reward.hitmap
    visits, states = (
        density(TASK15, hitmap(TASK15, settings, action=[-1]), 1),
        hitmap_grid(TASK15, settings).states(),
    )

    def visits_near(state):
        return visits.flat[np.linalg.norm(states - state, axis=-1).argmin()]

    assert min(map(visits_near, late[::20, 0])) > 5 * visits_near(centre)


def test_the_ring_turns_anticlockwise_from_the_right_with_b_growing_outward():
    outer, inner = plane_for(Shape()).points(np.array([[0, 1], [math.pi / 2, -1]]))
    assert outer == pytest.approx([1, 0])
    assert inner[0] == pytest.approx(0)
    assert 0 < inner[1] < 0.5


@pytest.mark.parametrize("shape", [Shape(1, 1), Shape(2, 0), Shape(0, 2)])
def test_a_plane_maps_states_there_and_back(shape):
    plane, states = plane_for(shape), search_starts(Distribution(shape).sample(0)).astype(float)
    assert plane.states(plane.points(states)) == pytest.approx(states)


def test_a_line_breaks_where_it_wraps_around_a_square():
    line = plane_for(Shape(2, 0)).line(np.array([[6.1, 1], [6.2, 1], [0.1, 1]]))
    assert np.isnan(line[:, 0]).tolist() == [False, False, True, False]


def test_a_phase_portrait_marks_each_equilibrium_in_its_colour_and_follows_the_flow():
    axes = Figure().subplots()
    panels.draw_phase_portrait(axes, PENDULUM, [0])
    plane = plane_for(PENDULUM.shape)
    marks = {line.get_markerfacecolor(): plane.states(line.get_xydata()[0]) for line in axes.lines}
    assert marks == {
        panels.MARKERS["saddle"][0]: pytest.approx([math.pi / 2, 0]),
        panels.MARKERS["non-hyperbolic"][0]: pytest.approx([3 * math.pi / 2, 0]),
    }
    before, after = plane.states(np.array(drawn(axes, LineCollection).get_segments())).transpose(1, 0, 2)
    turning = np.sin(after[:, 0] - before[:, 0]) * before[:, 1]
    assert turning[np.abs(before[:, 1]) > 0.2].min() >= 0


def test_streamlines_follow_a_whirl_around_and_cover_the_square_without_crowding():
    side = np.linspace(-1, 1, 161)
    lines = streamlines(1j * (side + 1j * side[:, None]))
    assert max(np.ptp(np.abs(line)) for line in lines) < 0.01
    assert all((np.diff(np.unwrap(np.angle(line))) > 0).all() for line in lines)
    points, probes = np.concatenate(lines), (side[8::16] + 1j * side[8::16, None]).ravel()
    assert np.abs(points - probes[:, None]).min(axis=1).max() < 0.15
    assert sum(map(len, lines)) < 3 * CELLS**2


def test_the_reward_is_brightest_where_it_is_highest():
    axes = Figure().subplots()
    panels.draw_reward(axes, simulator_for(PENDULUM))
    pixels = axes.images[0].get_array()
    brightest = np.linspace(-1, 1, len(pixels))[list(np.unravel_index(pixels.argmax(), pixels.shape))[::-1]]
    assert plane_for(PENDULUM.shape).states(brightest) == pytest.approx([math.pi / 2, 0], abs=0.02)


def test_an_episode_shows_the_rewards_that_were_scored_up_to_its_end():
    task = parse_task(
        'viability = "B2"\n[dynamics]\nC1 = "B1"\nB1 = "A1"\nB2 = "-0.7"\n[reward]\nrate = "B1 + A1"'
    )
    simulator, policy = simulator_for(task), panels.random_policies(task)[0]
    episodes = score(simulator, policy, [[1, 0.5, 1]])
    rates = task_figures.episode_figure(simulator, policy, [1, 0.5, 1]).axes[1].lines[0].get_ydata()
    assert len(rates) == episodes.lengths[0, 0] < task.steps
    assert task.dt * rates.sum() == pytest.approx(episodes.returns[0, 0], abs=1e-4)


def test_the_area_under_the_converged_share_is_the_tic():
    top, bottom = convergence_figure({"climb": np.arange(20.0)[None]}, "Title").axes
    x, y = bottom.collections[0].get_paths()[0].vertices.T
    assert abs(np.trapezoid(y, x)) / 20 == pytest.approx(0.15)
    assert top.get_title() == "climb: TIC 15%"


def test_a_name_is_plain_text():
    task = replace(PENDULUM, name="$\\nonsense{$ <b> 課題\0")
    svg = render(task_figures.episode_figure(simulator_for(task)), "svg").decode()
    assert "$\\nonsense{$ &lt;b&gt;" in svg


def test_a_task_at_rest_everywhere_says_so():
    axes = Figure().subplots()
    panels.draw_phase_portrait(axes, replace(PENDULUM, rates=((), ())), [0])
    assert "at rest everywhere" in [text.get_text() for text in axes.texts]


@pytest.mark.parametrize(
    ("shape", "kind"), [(Shape(1, 1), "overview"), (Shape(0, 2, 2), "overview"), (Shape(2, 3, 2), "episode")]
)
def test_the_default_picture_suits_the_shape_and_stays_in_the_folder(
    shape, kind, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.toml").write_text(
        format_task(replace(Distribution(shape).sample(0), name="../my task"))
    )
    assert plot("task.toml", "--dpi=30", "--json") == 0
    assert json.loads(capsys.readouterr().out)["file"] == f"my-task-{kind}.png"
    assert {path.name for path in tmp_path.iterdir()} == {"task.toml", f"my-task-{kind}.png"}
    assert "matplotlib.pyplot" not in sys.modules


def test_the_champion_is_the_best_stored_policy(client, address, tmp_path, capsys):
    arguments = ["pendulum", "--server", address, "--champion", "--kind=episode", "--start=1,0"]
    assert plot(*arguments, "-o", tmp_path / "best.png") == 1
    assert "coevo search" in capsys.readouterr().err
    policies = panels.random_policies(PENDULUM)
    best = np.argmax([client.evaluate(PENDULUM, policies[index], "random").mean_return for index in range(4)])
    assert plot(*arguments, "-o", tmp_path / "best.png") == 0
    expected = task_figures.episode_figure(simulator_for(PENDULUM), policies[int(best)], [1, 0])
    assert (tmp_path / "best.png").read_bytes() == render(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--kind=phase"], "needs two state variables"),
        (["--kind=phases"], "did you mean 'phase'"),
        (["--start=1"], "a number for each of C1,B1,B2"),
        (["--start=0,2,0"], "within [-1, 1]"),
        (["-o", "picture.txt"], ".png"),
        (["-o", "task.toml/picture.png"], "cannot make the folder"),
    ],
)
def test_what_cannot_be_drawn_gets_a_message_and_no_file(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.toml").write_text(format_task(Distribution(Shape(1, 2)).sample(0)))
    assert plot("task.toml", *options) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["task.toml"]
