from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from coevo.families.catalog import parse_task
from coevo.terrain.sampling import TerrainDistribution

SHORT = 'Family = "{}"\nsteps = 100\n[course]\ncells = 30\n'
SEARCH = "--runs 2 --generations 6 --population 10 --episodes 2"


@pytest.fixture(autouse=True)
def files(tmp_path):
    for body in ("bike", "walker"):
        (tmp_path / f"{body}.toml").write_text(SHORT.format(body))


def test_sampled_and_added_tasks_are_listed_by_family_and_shown_as_files(coevo):
    sampled = coevo(
        "task sample --family walker --difficulty 0.2,0.6 --episode-steps 200 -n 2 --seed 3 --json"
    )
    distribution = TerrainDistribution("walker", (0.2, 0.6), steps=200)
    assert [each["id"] for each in sampled] == [distribution.sample(3, index).id for index in range(2)]
    coevo("task add bike.toml pendulum walker-hardcore")
    listed = coevo("history tasks --json")
    assert [each["family"] for each in listed] == ["walker", "walker", "bike", "dynamics", "walker"]
    assert coevo("history tasks --family bike --json") == [listed[2]]
    assert "gaps 2-3, stumps 1-2" in coevo("history tasks")
    for each in listed:
        assert parse_task(coevo(f"task show {each['id'][:8]}")).id == each["id"]


def test_a_search_rides_and_has_no_reference(coevo):
    found = coevo(f"search bike.toml {SEARCH} --json")
    assert (found["random_return"], found["reference_return"], found["gain"]) == (None, None, None)
    assert np.shape(found["curves"]) == (2, 6)
    assert found["confirmed"]
    assert found["final_score"] > 0.5
    assert f"covers {found['final_score']:.1%}" in coevo(f"search bike.toml {SEARCH}")
    [evaluation, _] = coevo("history scores --family bike --json")
    assert f"{evaluation['score']:.3f}" in coevo("history scores").splitlines()[1].split()


def test_pictures_show_the_course_or_a_stored_policy(coevo, client):
    assert coevo("task plot bike.toml -o course.png --json")["kind"] == "course"
    task = parse_task(SHORT.format("bike"))
    assert client.evaluate(task, lambda seen: np.tile([1, 0], (len(seen), 1)), "streamed").score > 0.5
    assert "no policy is stored" in coevo("task plot bike.toml -o ride.gif", 1)
    trained = coevo("train bike.toml --steps 1 --json")
    coevo("task plot bike.toml -o ride.gif")
    with Image.open("ride.gif") as animation:
        assert animation.n_frames > 1
    assert (
        coevo(f"task plot bike.toml --policy {trained['policy_id']} -o ride.png --json")["kind"] == "episode"
    )
    assert Path("ride.png").read_bytes() != Path("course.png").read_bytes()


def test_a_trained_policy_is_evaluated_here_and_on_box2d(coevo, monkeypatch):
    monkeypatch.setattr("coevo.cli.train.BOX2D_EPISODES", 1)
    trained = coevo("train walker.toml --steps 8000 --run legs --box2d --json")
    assert (trained["steps"], trained["learner"]) == (8192, "ppo")
    assert [each["id"] for each in coevo("history scores --run legs --json")] == [trained["id"]]
    assert list(trained["box2d"]) == ["BipedalWalker-v3", "BipedalWalkerHardcore-v3"]
    assert f"Progress: {trained['score']:.1%}" in coevo("train walker.toml --steps 8000 --run legs")
    assert coevo("train walker.toml --steps 9000 --run legs --json")["steps"] == 2 * 8192
    assert coevo("history runs --json")[0]["settings"]["ppo"]["anneal"] == 8000


def test_evolve_teaches_a_walker_and_resumes(coevo, monkeypatch):
    monkeypatch.setattr("coevo.cli.playing.BOX2D_EPISODES", 1)
    line = "evolve --family walker --run legs --steps 20000 --episode-steps 100 --set pretraining=1"
    line += " --set PPO.hidden=[16] --set fresh=False --criterion difficulty --tasks 4"
    first = coevo(f"{line} --json")
    assert (first["rounds"], first["steps"] // 100, len(first["validation"]["levels"])) == (1, 200, 9)
    assert "2 rounds" in (text := coevo(f"{line} --rounds 2 --box2d"))
    assert "BipedalWalkerHardcore-v3: mean return" in text
    assert coevo("history runs --json")[0]["settings"]["ppo"]["hidden"] == [16]
    assert {each["family"] for each in coevo("history tasks --run legs --json")} == {"walker"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("task equilibria bike", "is for dynamics tasks"),
        ("evolve --family bike --probes 3", "--probes does not apply"),
        ("evolve --family bike --box2d", "--box2d does not apply"),
        ("evolve --family bike --set reach", "--set takes"),
        ("evolve --family bike --set seed=1", "use --seed"),
        ("evolve --family bike --set mutation=9", "mutation must be"),
        ("evolve --family bike --set ppo.hiden=[8]", "did you mean 'ppo.hidden'"),
        ("evolve --set reach=1", "unknown setting of neat"),
        ("evolve --steps 5", "--steps does not apply"),
        (
            "teach --run a --family walker --teacher plr --criterion advantage",
            "choose from difficulty, regret, spread, learnability",
        ),
        ("study curricula --teachers neat,acel", "did you mean 'accel'"),
        ("study curricula --family dynamics", "choose from bike, walker"),
        ("search bike --device cuda", "searched on the CPU"),
        ("train bike --box2d", "--box2d is for walker tasks"),
        ("task sample --family bkie", "did you mean 'bike'"),
        ("task sample --family bike --terms 2", "--terms does not apply"),
        ("task sample --difficulty 0.5", "--difficulty does not apply"),
        ("task sample --family bike --difficulty hard", "--difficulty takes"),
        ("task sample --family bike --difficulty nan", "from 0 to 2"),
        ("task plot bike --kind phase", "course, episode"),
        ("task plot bike --start 0,0", "takes no --start"),
        ("task plot pendulum -o a.gif", "must end in"),
        ("task add nameless.toml", 'begins with family = "bike"'),
    ],
)
def test_a_mistake_is_named_and_leaves_no_database(coevo, db, line, message):
    Path("nameless.toml").write_text("[course]\ngaps = 2\n")
    assert message in coevo(line, 1)
    assert not db.exists()
