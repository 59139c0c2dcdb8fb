"""The page of each kind of run that the commands record, all under names that ask for trouble."""

import html
import io
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from coevo.cli.main import main
from coevo.client import connect
from coevo.families.catalog import BUILTIN, parse_task
from coevo.server import serve

NAME = """-</title><img src=x onerror=alert(1)>  "a" 'b' $\\frac{$ =1+1 `>x` $(>x); {{ 7*7 }} &amp; 任务"""
KINDS = ("evolve", "teach", "train", "audit", "study", "curriculum", "curricula")
EVOLVE = (
    "--rounds 3 --tasks 3 --generations 2 --probes 2 --probe-generations 2 --probe-population 30 --seed 5 "
    "--gain-floor 0.3 --novelty 0.1 --terms 3 --degree 2 --dt 0.1 --episode-steps 40 "
    "--integrator semi-implicit --treatment empirical-stable --hitmap-resolution 0.1"
)
TEACH = (
    "--rounds 2 --tasks 3 --budget 50 --teacher mutation --criterion regret --random-policies 3 --seed 2 "
    "--episode-steps 20 --actions 2 --bounded 2 --viability --treatment polynomial"
)
STUDY = (
    "--tasks 3 --treatments uniform,analytic-stable --runs 2 --generations 8 --population 12 --elites 3 "
    "--episodes 5 --mutation 0.3 --hitmap-resolution 0.2 --seed 1"
)
CURRICULUM = (
    "--family bike --teacher neat-paper --steps 4000 --rounds 2 --tasks 4 --criterion spread --seed 1 "
    "--episode-steps 60 --set reach=1.2 --set fresh=true --set slots=8 --set pretraining=100 "
    "--set ppo.hidden=[8,8] --set ppo.rollout=512"
)
CURRICULA = "--quick --teachers random --seeds 1 --steps 5000 --seed 2"


def coevo(*arguments):
    with redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as stop:
        main(arguments if "--json" in arguments else [*arguments, "--json"])
    assert stop.value.code == 0
    return json.loads(out.getvalue())


def learn(client, assignment):
    task = client.get_task(assignment.task_id)
    with client.play([task], 2, NAME, run=assignment.run) as batch:
        batch.reset()
        while not (batch.terminated | batch.truncated).all():
            batch.step(np.ones((2, task.actions)))
    return lambda observations: np.ones((len(observations), task.actions))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A server with a run of each kind, what each command printed, and each run's page."""
    folder = tmp_path_factory.mktemp("pages")
    names = {kind: f"{NAME} {kind}" for kind in KINDS}
    with serve(folder / "coevo.db") as address, connect(address) as client, ThreadPoolExecutor(1) as pool:
        at, task = f"--server={address}", replace(BUILTIN["bike"], name=NAME, steps=60)
        client.create_tasks([task])

        def learner():
            while names["teach"] not in [run.name for run in client.list_runs()]:
                time.sleep(0.02)
            return list(client.work(names["teach"], NAME, lambda assignment: learn(client, assignment)))

        printed = {"evolve": coevo("evolve", f"--run={names['evolve']}", *EVOLVE.split(), at)}
        learning = pool.submit(learner)
        printed["teach"] = coevo("teach", f"--run={names['teach']}", *TEACH.split(), at)
        learning.result()
        printed["train"] = coevo("train", task.id, f"--run={names['train']}", "--steps=9000", "--seed=3", at)
        options = ["--tasks=2", "--runs=2", "--generations=6", "--seed=4", at, "--json", "--"]
        printed["audit"] = coevo("audit", *options, names["evolve"])
        names["audit"] = printed["audit"]["audit"]
        printed["study"] = coevo("study", "rewards", f"--run={names['study']}", *STUDY.split(), at)
        printed["curriculum"] = coevo("evolve", f"--run={names['curriculum']}", *CURRICULUM.split(), at)
        printed["curricula"] = coevo(
            "study", "curricula", f"--run={names['curricula']}", *CURRICULA.split(), at
        )

        @cache
        def page(kind):
            return Path(coevo("report", f"-o{folder / kind}.html", at, "--json", "--", names[kind])["file"])

        yield SimpleNamespace(client=client, at=at, names=names, printed=printed, page=page, task=task)


def texts(world, kind, tag):
    """The text within each element that opens with this tag."""
    found = re.findall(rf"<{tag}>(.*?)</{tag.split()[0]}>", world.page(kind).read_text("utf-8"), re.DOTALL)
    return [html.unescape(re.sub("<[^>]*>", "", each.replace("</t", "|</t"))) for each in found]


def words_in_a_shell(command, folder):
    """What a real shell passes to coevo."""
    script = 'coevo() { printf "%s\\0" "$@"; }; ' + command
    result = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, check=True)
    assert not os.listdir(folder)
    return result.stdout.decode().split("\0")[:-1]


def record(client):
    return [
        list(each())
        for each in (client.list_runs, client.list_evaluations, client.list_assessments, client.list_tasks)
    ]


@pytest.mark.parametrize("width", [1280, 340])
@pytest.mark.parametrize("kind", KINDS)
def test_a_page_fits_the_screen_without_an_error_or_a_request(world, browse, chromium, kind, width):
    assert browse(world.page(kind), width) == ([], [world.page(kind).as_uri()])
    run = chromium.execute_script
    assert run("return document.documentElement.scrollWidth") <= width
    # Labels are legible where a picture is shrunk to no less than a third.
    scales = run("return [...document.images].map(each => each.naturalWidth / each.width)")
    assert len(scales) >= 2
    assert all(0 < scale < 3 for scale in scales)
    assert run(
        "return [...document.querySelectorAll('figcaption')].filter(each => each.innerText).length"
    ) == len(scales)


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_in_the_browser(world, browse, chromium, kind):
    browse(world.page(kind))
    run = chromium.execute_script
    assert run("return document.querySelector('h1').innerText") == world.names[kind]
    assert not run("return document.querySelectorAll('script, [onerror], img:not([src^=data])').length")
    run("getSelection().selectAllChildren(document.querySelector('.command'))")
    assert run("return getSelection().toString()").strip() == texts(world, kind, 'pre class="command"')[0]


def test_the_policy_would_stop_a_script_and_a_request(world, browse, chromium, tmp_path):
    (tmp_path / "other.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    added = "<script>document.title = 'ran'</script><img id=other src=other.svg></main>"
    (page := tmp_path / "page.html").write_bytes(
        world.page("train").read_bytes().replace(b"</main>", added.encode())
    )
    messages, _ = browse(page)
    assert sum("Content Security Policy" in each for each in messages) == 2
    assert chromium.title != "ran"
    assert chromium.execute_script("return document.getElementById('other').naturalWidth") == 0


@pytest.mark.parametrize("kind", KINDS)
def test_the_pages_command_resumes_the_same_run(world, kind, tmp_path):
    [command] = texts(world, kind, 'pre class="command"')
    words, before = words_in_a_shell(command, tmp_path), record(world.client)
    assert words == shlex.split(command)[1:]
    place = 2 if words[0] == "study" else 1
    again = coevo(*words[:place], world.at, "--json", *words[place:])
    assert again == world.printed[kind]
    assert record(world.client) == before


def test_the_pages_command_repeats_the_run_in_a_new_database(world, tmp_path):
    [command] = texts(world, "evolve", 'pre class="command"')
    assert coevo(*shlex.split(command)[1:], f"--db={tmp_path / 'new.db'}") == world.printed["evolve"]


def test_the_gallery_holds_the_tasks_that_evolve_lists_as_files_that_load(world):
    shown = [parse_task(text).id for text in texts(world, "evolve", 'pre class="file"')]
    assert shown[:5] == [each["id"] for each in world.printed["evolve"]["hardest"]]
    lineage = ["Lineage"] * any(each.parent_keys for each in world.client.list_members(world.names["evolve"]))
    assert texts(world, "evolve", "h2") == ["Over time", *lineage, "Gallery", "Convergence", "Settings"]
    assert {"Difficulty", "Score", "Species"} <= set(texts(world, "evolve", "h4"))
    assert sum("median held-out episode" in each for each in texts(world, "evolve", "figcaption")) == len(
        shown
    )


@pytest.mark.parametrize("kind", ["audit", "evolve"])
def test_an_audits_figures_are_those_of_its_command(world, kind):
    groups = [world.printed["audit"][group] for group in ("evolved", "sampled")]
    assert " vs ".join(f"{each['mean_tic']:.0%}" for each in groups) in texts(world, kind, "strong")
    cells = (
        "{:.2f} ({:.2f} to {:.2f})|".format(each["median_gain"], *each["median_gain_interval"])
        for each in groups
    )
    assert "gain in score|" + "".join(cells) in texts(world, kind, "tr")


def test_a_studys_figures_are_those_of_its_command(world):
    printed, rows = (
        world.printed["study"],
        {row.split("|")[0]: row.split("|") for row in texts(world, "study", "tr")},
    )
    for treatment, mean in printed["mean_tic"].items():
        ends = "{:.1%} to {:.1%}".format(*printed["interval"][treatment])
        assert rows[treatment][1:4] == [f"{mean:.1%}", ends, str(len(printed["tic"][treatment]))]
        assert rows[treatment][6] == f"{printed['with_trivial']['mean_tic'][treatment]:.1%}"
    for factor in ("task", "treatment"):
        assert rows[factor][-2] == f"{printed['anova'][factor]['p']:.2g}"


def test_a_curriculums_page_shows_its_progress_and_its_agent(world):
    assert f"{world.printed['curriculum']['validation']['progress']:.0%}" in texts(
        world, "curriculum", "strong"
    )
    assert {"Progress", "Progress by level", "Difficulty", "Species"} <= set(texts(world, "curriculum", "h4"))
    assert "first held-out episode" in "".join(texts(world, "curriculum", "figcaption"))


def test_a_study_of_curricula_has_the_figures_of_its_command(world):
    rows = {row.split("|")[0]: row.split("|")[1] for row in texts(world, "curricula", "tr")[1:]}
    assert rows == {
        name: f"{100 * mean:.1f}" for name, mean in world.printed["curricula"]["test_progress"].items()
    }


def test_remote_learners_are_named_with_their_episodes(world):
    logs = list(world.client.list_episode_logs(world.names["teach"]))
    [row] = [each.split("|") for each in texts(world, "teach", "tr") if each.startswith(NAME)]
    assert row[2:4] == [
        str(sum(len(each.returns) for each in logs)),
        str(sum(each.lengths.sum() for each in logs)),
    ]
    assert NAME in texts(world, "teach", "bdi")


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("evolve", "agents that an elitist search trains"),
        ("teach", f"The results are those of {NAME}."),
        ("train", "trained by PPO"),
        ("audit", "each run of elitist"),
        ("study", "each run of elitist"),
        ("curriculum", "one PPO agent"),
        ("curricula", "best PPO agent"),
    ],
)
def test_a_page_names_its_learner(world, kind, words):
    assert words in html.unescape(world.page(kind).read_text("utf-8"))


def test_a_trained_policy_is_shown_in_its_stored_episode(world):
    printed = world.printed["train"]
    assert f"{printed['mean_return']:.1f}".replace("-", "\N{MINUS SIGN}") in texts(world, "train", "strong")
    episode = f"{printed['progress'][0]:.0%} of the distance, with a return of {printed['returns'][0]:.1f}"
    assert any(episode in each.replace("\N{MINUS SIGN}", "-") for each in texts(world, "train", "figcaption"))
    [file] = texts(world, "train", 'pre class="file"')
    assert (parse_task(file).id, parse_task(file).name) == (world.task.id, NAME)


def test_a_report_needs_no_torch_and_stays_in_the_current_folder(world, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "coevo.cli",
        "report",
        world.at,
        "--",
        world.names["train"],
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "torch" not in {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}
    assert os.listdir(tmp_path) == [result.stdout.strip()]
    assert (tmp_path / result.stdout.strip()).read_bytes() == world.page("train").read_bytes()
