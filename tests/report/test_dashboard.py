"""The dashboard in a real browser and over plain HTTP, on a real server."""

import base64
import html
import io
import json
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import pytest
from PIL import Image
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from coevo.cli.main import main
from coevo.client import AssessmentReport, Credentials, MemberReport, RoundReport, connect
from coevo.core.breeding import random_population
from coevo.dashboard import serve_dashboard, views, watching
from coevo.dashboard.app import create_app
from coevo.dynamics.builtin import PENDULUM
from coevo.families.catalog import BUILTIN
from coevo.parameters.task import ParameterTask
from coevo.server import serve

NAME = """../</title><img src=x onerror=alert(1)> "a" 'b' $\\frac{$ {{ 7*7 }} &amp;key=%00#? 任务"""
PARENT, CHILD = replace(PENDULUM, steps=30, name="parent"), replace(PENDULUM, steps=40, name=NAME)
BIKE, CART = replace(BUILTIN["bike"], steps=30), replace(BUILTIN["cart-pole"], steps=30)
POINT, UNTRIED = ParameterTask(NAME, {NAME: NAME}), replace(PENDULUM, steps=9, name="untried")


def policy_for(task):
    return random_population((task.observations, 4, task.actions), 1, 0)


def record(client, run, number, *members, **statistics):
    client.open_run(run, "evolve", {NAME: NAME, "teacher": NAME})
    client.record_round(
        RoundReport(run=run, number=number, steps=5, members=members, statistics=statistics, learner=NAME)
    )


class Site:
    def __init__(self, url):
        self.root, self.key = url.split("/?key=")

    def url(self, path="/", **query):
        return f"{self.root}{path}?{urlencode({'key': self.key} | query, doseq=True)}"

    def ask(self, path="/", method="GET", headers=(), **query):
        parts = urlsplit(self.url(path, **query))
        with closing(HTTPConnection(parts.netloc)) as connection:
            connection.request(method, f"{parts.path}?{parts.query}", headers=dict(headers))
            response = connection.getresponse()
            return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Two runs and a task of each sort, under names that ask for trouble."""
    db = tmp_path_factory.mktemp("dashboard") / "coevo.db"
    with serve(db) as address, connect(address) as client, serve_dashboard(client) as url:
        client.create_tasks([PARENT, CHILD, BIKE, CART, POINT, UNTRIED])
        for number, task in enumerate([PARENT, CHILD], 1):
            own = {"difficulty": number / 4, "estimated_tic": 1 / number, "champion": policy_for(task)}
            member = MemberReport(
                key=number, task_id=task.id, parent_keys=[1][: number - 1], status=NAME, fitness=1, **own
            )
            record(client, NAME, number, member, **{NAME: number})
            record(client, "other", number, **{NAME: -number})
        client.update_run(NAME, note=NAME)
        for task, top in ((PARENT, 2), (CHILD, 4), (CHILD, 8)):
            curves = [[min(step, top) for step in range(10)]]
            named = {"learner": NAME, "run": NAME, "group": NAME}
            client.record_assessments(
                [AssessmentReport(task_id=task.id, seeds=[top], steps=1, curves=curves, **named)]
            )
        policies = {
            task.id: client.evaluate(task, policy_for(task), NAME).policy_id for task in (CHILD, BIKE, CART)
        }
        episode = {task_id: f"/task/{task_id}/policy/{policy}" for task_id, policy in policies.items()}
        yield SimpleNamespace(db=db, client=client, site=Site(url), episode=episode)


@pytest.fixture
def page(chromium, browse):
    def until(condition):
        return WebDriverWait(chromium, 60, 0.03).until(lambda _: condition())

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText.trim())"
        return chromium.execute_script(script, selector)

    def shows(words):
        until(lambda: words in "".join(texts("body")))

    def visit(url, width=1280):
        found = browse(url, width)
        until(lambda: not texts("[data-later]"))
        return found

    def find(selector):
        return until(lambda: chromium.find_element("css selector", selector))

    def press(element):
        """Press what leads to another page, and wait for that page."""
        before = chromium.current_url
        (chromium.find_element("partial link text", element) if isinstance(element, str) else element).click()
        until(lambda: chromium.current_url != before and texts("h1") and not texts("[data-later]"))

    yield SimpleNamespace(until=until, texts=texts, shows=shows, visit=visit, find=find, press=press)
    chromium.get("about:blank")


def dump(db):
    with closing(sqlite3.connect(db)) as connection:
        return list(connection.iterdump())


def test_every_page_shows_names_as_text_fits_a_phone_and_stores_nothing(world, page, chromium):
    site, before = world.site, dump(world.db)
    urls = [site.url(), site.url("/tasks", run=NAME), site.url("/overlay", name=[NAME, "other"])]
    urls.append(site.url("/run", name=NAME))
    urls += [site.url(f"/task/{POINT.id}"), site.url(world.episode[CHILD.id])]
    for url in urls:
        messages, requests = page.visit(url, 360)
        assert messages + chromium.get_log("browser") == []
        assert all(each.startswith(site.root) for each in requests)
        assert NAME[:55] in page.texts("main")[0]
        assert not page.texts("main script, [onerror], img[src=x]")
        assert chromium.execute_script("return document.documentElement.scrollWidth") <= 360
    report = site.ask("/report/drawn", name=NAME).body.decode()
    assert (NAME in html.unescape(report), "<img src=x" in report) == (True, False)
    assert site.ask(f"/task/{UNTRIED.id}/pictures").body.count(b"data:image/webp") == 2
    assert dump(world.db) == before


def test_tasks_are_sorted_filtered_and_opened(world, page, monkeypatch):
    page.visit(world.site.url())
    page.press("任务")
    page.shows(f"Note: {NAME}")
    page.press("Tasks of this run")
    page.press("difficulty")
    assert page.texts("tbody th") == ["parent", NAME]
    page.press("difficulty")
    assert page.texts("tbody th") == [NAME, "parent"]
    assert Select(page.find("[name=run]")).first_selected_option.get_attribute("value") == NAME
    page.find("[name=max_tic]").send_keys("0.5")
    page.press(page.find("button"))
    assert page.texts("tbody th") == [NAME]
    page.press(CHILD.id[:10])
    assert page.find("main nav a").get_attribute("href") == world.site.url(world.episode[CHILD.id])
    assert page.texts("h2") == ["Pictures", "TIC history", "Ancestors"]
    assert page.texts(".equations p")[0].startswith("dC₁/dt = ")
    assert page.texts("h4") == ["The latest assessment", "Measured TIC"]
    measured = [f"{each.tic:.2f}" for each in world.client.list_assessments(task=CHILD.id, sort="-time")]
    assert page.texts("tbody td:nth-child(6)") == measured
    assert "steps 30 \N{RIGHTWARDS ARROW} 40" in page.texts("tbody th")
    monkeypatch.setattr(views, "PAGE_ROWS", 4)
    page.press("Tasks")
    page.press("Next page")
    assert page.texts("tbody th") == [NAME, "parent"]


def test_a_champions_episode_plays_and_can_be_wound(world, page):
    page.visit(world.site.url(world.episode[CHILD.id]))
    image, slider = page.find(".film img"), page.find(".film input")
    page.until(lambda: int(slider.get_attribute("value")) > 2 and image.get_property("naturalWidth"))
    slider.send_keys("\ue010")  # The End key.
    page.until(lambda: image.get_attribute("src").endswith(f"frame={CHILD.steps}"))
    assert page.texts(".film button") == ["Play"]
    page.press("Next start")
    page.shows(
        f"The return is {next(world.client.list_evaluations(task=CHILD.id)).returns[1]:.3g}".replace(
            "-", "\N{MINUS SIGN}"
        )
    )


@pytest.mark.parametrize("task", [BIKE, CART], ids=["terrain", "system"])
def test_other_families_have_episodes_too(world, task):
    frames = [world.site.ask(f"{world.episode[task.id]}/frame", frame=number).body for number in (1, 9)]
    assert frames[0] != frames[1]
    assert Image.open(io.BytesIO(frames[1])).width > 600


def test_ticked_runs_are_overlaid(world, page):
    page.visit(world.site.url())
    for place in (1, 2):
        page.find(f"tbody tr:nth-child({place}) input").click()
    page.press(page.find("button"))
    page.press("By steps")
    page.until(lambda: not page.texts(".note:not([hidden])"))
    assert page.texts("section:last-of-type .legend li") == ["other", NAME]
    svg = base64.b64decode(page.find("section:last-of-type img").get_attribute("src").split(",")[1])
    assert (svg.count(b'polyline fill="none"'), b">steps<" in svg) == (2, True)


def test_an_empty_database_fills_and_its_server_restarts(db, page, chromium, monkeypatch):
    monkeypatch.setattr(views, "POLL_SECONDS", 0.05)
    with ExitStack() as server, ExitStack() as dashboard:
        address = server.enter_context(serve(db))
        client = dashboard.enter_context(connect(address, patience=0.05))
        site = Site(dashboard.enter_context(serve_dashboard(client)))
        for path, words in (("/tasks", "no such task"), ("/learners", "No learner"), ("/", "no run yet")):
            assert page.visit(site.url(path))[0] == []
            page.shows(words)
        record(client, NAME, 1, loss=3)
        page.find("tbody input").click()
        client.open_run("later", "study", {})
        page.shows("later")
        assert [
            each.get_attribute("value") for each in chromium.find_elements("css selector", ":checked")
        ] == [NAME]
        page.press("任务")
        record(client, NAME, 2, loss=2)
        chart = page.find("figure img").get_attribute("src")
        server.close()
        page.shows("is unavailable")
        assert page.texts("h4") == ["loss"]
        assert site.ask().status == 503
        server.enter_context(serve(db, address))
        with connect(address) as writer:
            record(writer, NAME, 3, loss=1)
        page.shows("The latest value is 1.")
        assert page.find("figure img").get_attribute("src") != chart
        assert not page.find("#trouble").is_displayed()
        dashboard.close()
        page.shows("The dashboard does not answer")


def test_a_connected_learner_is_listed(world, page):
    with world.client.play([PARENT], 1, NAME, run="other") as batch:
        batch.reset()
        page.visit(world.site.url("/learners"))
        assert [NAME, "other", "1"] in [each.split("\t")[:3] for each in page.texts("tbody tr")]


def test_a_large_run_opens_coarsely_and_fills_in(client, page, monkeypatch):
    monkeypatch.setattr(watching, "READING_SECONDS", 0)
    client.create_tasks([POINT])
    for run in ("a", "b"):
        for number in range(1, 6):
            record(client, run, number, MemberReport(key=1, task_id=POINT.id, status="kept", fitness=number))
    with serve_dashboard(client) as url:
        first = Site(url).ask("/overlay", name=["a", "b"]).body
        assert (b"will fill in" in first, b"<bdi>a" in first, b"<bdi>b" in first) == (True, True, False)
        page.visit(Site(url).url("/overlay", name=["a", "b"]))
        page.until(lambda: not page.texts("main .note"))
        svg = base64.b64decode(page.find("img").get_attribute("src").split(",")[1])
        assert svg.count(b'stroke-width="5"') == 10


def test_nothing_is_answered_without_the_key_and_nothing_is_written(world):
    rules = list(create_app(world.client, "key").url_map.iter_rules())
    values = {"<task_id>": CHILD.id, "<policy_id>": "0", "<path:filename>": "dashboard.js"}
    for path in ("/".join(values.get(part, part) for part in each.rule.split("/")) for each in rules):
        assert {world.site.ask(path, key=key).status for key in ([], "", "é", world.site.key[:-1])} == {403}
        assert world.site.ask(path, "POST").status == 405
    answer = world.site.ask("/run", name=NAME)
    assert "script-src 'self';" in answer.headers["Content-Security-Policy"]
    assert (answer.headers["Referrer-Policy"], answer.headers["Set-Cookie"]) == ("no-referrer", None)
    tag = world.site.ask().headers["ETag"]
    assert world.site.ask(headers={"If-None-Match": tag}).status == 304


@pytest.mark.parametrize(
    ("path", "query", "status", "message"),
    [
        ("/run", {"name": "<b>"}, 404, "no run named &#39;&lt;b&gt;"),
        ("/report", {"name": "typo"}, 404, "no run named"),
        ("/task/abcdef", {}, 404, "no stored task"),
        ("/nowhere", {}, 404, "not found"),
        ("/tasks", {"min_tic": "low"}, 400, "min_tic must be a number"),
        ("/tasks", {"min_tic": "nan"}, 400, "min_tic must be a number"),
        ("/tasks", {"sort": "dificulty"}, 400, "did you mean"),
        ("/tasks", {"page": 11}, 400, "from 1 to 10"),
        ("/overlay", {}, 400, "from 1 to 8 runs"),
        ("/overlay", {"name": "other", "by": "time"}, 400, "unknown axis"),
        ("{episode}", {"start": 0}, 400, "from 1 to 100"),
        ("{episode}/frame", {"frame": 41}, 400, "from 1 to 40"),
        (f"/task/{POINT.id}/policy/abcdef", {}, 400, "simulate"),
        (f"/task/{BIKE.id}/policy/{policy_for(CHILD).id}/film", {}, 400, "observations"),
    ],
)
def test_a_bad_address_is_explained(world, path, query, status, message):
    answer = world.site.ask(path.format(episode=world.episode[CHILD.id]), **query)
    assert (answer.status, message in answer.body.decode()) == (status, True), answer.body


def test_a_named_token_shows_no_policy_of_others(world):
    guest = Credentials(world.client.create_token("guest"))
    with connect(world.client.address, guest) as client, serve_dashboard(client) as url:
        assert b"The course, with its start and finish" in Site(url).ask(f"/task/{BIKE.id}/pictures").body
        assert Site(url).ask(f"{world.episode[BIKE.id]}/film").status == 403


def test_the_command_prints_its_address_and_stops_cleanly(world):
    line = [
        sys.executable,
        "-m",
        "coevo.cli",
        "dashboard",
        "--listen=localhost:0",
        "--json",
        f"--db={world.db}",
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            site = Site(json.loads(process.stdout.readline())["url"])
            assert site.root.startswith("http://127.0.0.1:")
            assert site.key != world.site.key
            assert b">other</a>" in site.ask().body
            process.send_signal(signal.SIGTERM)
            assert (*process.communicate(timeout=30), process.returncode) == (b"", b"", 0)
        finally:
            process.kill()


def test_the_command_refuses_what_it_cannot_do(world, tmp_path, capsys):
    at = f"--server={world.client.address}"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, message in (
            (["--listen=0.0.0.0:0", at], "only on loopback"),
            (["--listen=8080", at], "HOST:PORT"),
            ([f"--listen=127.0.0.1:{taken.getsockname()[1]}", at], "cannot listen"),
            ([f"--db={tmp_path / 'typo.db'}"], "no database"),
        ):
            with pytest.raises(SystemExit, match="1"):
                main(["dashboard", *options])
            assert message in capsys.readouterr().err
