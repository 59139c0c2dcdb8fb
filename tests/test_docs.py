"""The manual is true: its examples run as they are written, and what it names exists.

A page is one shell session in an empty folder, which runs its `sh`, `python` and `sql` blocks in order. A
block with `title="NAME"` is saved as that file. A `text` block is for what needs a GPU or many minutes, or
installs something, and is only parsed.
"""

import os
import pkgutil
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count
from pathlib import Path

import pytest
from typer.main import get_command

from coevo.cli.main import COMMANDS, _application
from coevo.families.catalog import parse_task

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
RUN = ("sh", "python", "sql")
PORT = re.compile(r"\b(5005\d|8786)\b")
# As a reader would, wait until a program in the background has said something.
BACKGROUND = " >{0} 2>&1 &\nuntil [ -s {0} ]; do kill -0 $!; sleep 0.05; done"
QUERY = "import sqlite3\nassert sqlite3.connect('file:coevo.db?mode=ro', uri=True).execute({!r}).fetchall()"


def pages(*languages):
    """Run a test on each page that has such a block, or on all."""
    chosen = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def blocks(page, *languages):
    return [text for language, _, text in BLOCK.findall(page.read_text()) if language in languages]


def on_loopback(text):
    """The same text with this machine for every host, and a free port for each port."""
    with ExitStack() as stack:
        held = {
            port: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for port in PORT.findall(text)
        }
        text = PORT.sub(lambda port: str(held[port[0]].getsockname()[1]), text)
    return text.replace("0.0.0.0", "127.0.0.1").replace("server.example", "localhost")


def session(text, folder):
    """A page's script. Its files and programs are written to the folder."""
    logs = (f"{number}.log" for number in count())
    for number, (language, title, code) in enumerate(BLOCK.findall(text)):
        if title:
            (folder / title).write_text(code)
        elif language == "sh":
            yield re.sub(r"(?m) &$", lambda _: BACKGROUND.format(next(logs)), code)
        elif language in RUN:
            (folder / f"block{number}.py").write_text(code if language == "python" else QUERY.format(code))
            yield f"python block{number}.py"
        else:
            assert language in ("text", "toml", "diff"), f"nothing checks a block of {language!r}"


@pages(*RUN)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    steps = list(session(on_loopback(page.read_text()), tmp_path))
    possible = [step for step in steps if "grpcurl" not in step or shutil.which("grpcurl")]
    with open(tmp_path / "session.log", "w") as log:
        command = ["bash", "-exo", "pipefail", "-c", "\n".join(possible)]
        shell = subprocess.Popen(
            command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                shell.wait(900)
            status = shell.returncode
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()
    assert status == 0, "\n".join(each.read_text()[-3000:] for each in sorted(tmp_path.glob("*.log")))
    if possible != steps:
        pytest.skip("grpcurl is not installed; the page's other examples ran")


@pages("toml")
def test_a_pages_task_files_load(page):
    tasks = [text for text in blocks(page, "toml") if 'family = "parameters"' not in text]
    assert all(parse_task(text).id for text in tasks)


def test_the_readmes_change_to_a_script_is_short_and_runs(tmp_path):
    [lines] = map(str.splitlines, blocks(ROOT / "README.md", "diff"))
    assert sum(line[0] in "+-" for line in lines) <= 10
    script = "\n".join(line[1:] for line in lines if line[0] != "-").replace("100_000", "64")
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True
    )
    assert (tmp_path / "coevo.db").exists()


@cache
def root_command():
    return get_command(_application([]))


def find_command(words):
    """The command or group that the first words name, and the other words."""
    command = root_command()
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def options_of(command):
    return {"--help"} | {name for each in command.params for name in each.opts + each.secondary_opts}


def check_other_program(line):
    """Targets of make, extras and scripts exist."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for target in re.findall(r"^make (\w+)", line):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text(), line
    for named in re.findall(r"^pip install .*\[(.+)\]", line):
        assert set(named.split(",")) <= set(extras), line
    for path in re.findall(r"^(?:python|pytest) (\w+/[\w/.]+)", line):
        assert (ROOT / path).exists(), line


@pages("text")
def test_the_commands_that_are_not_run_parse(page):
    for line in "".join(blocks(page, "text")).splitlines():
        check_other_program(line)
        if line.startswith("coevo "):
            command, arguments = find_command(shlex.split(line.partition(" > ")[0], comments=True)[1:])
            assert command.make_context(command.name, arguments).params


@pages()
def test_the_commands_options_and_modules_that_a_page_names_exist(page):
    text = page.read_text()
    known = {name for path in COMMANDS for name in options_of(find_command(path.split())[0])}
    known |= {"--version", *re.findall(r"--[\w-]+", "".join(blocks(page, "sh")))}
    for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text)):
        named = set(re.findall(r"(?<!\S)\[?(--[a-z][a-z\d-]*[a-z\d])\b(?!-)", span))
        check_other_program(span)
        if span.startswith("coevo "):
            assert named <= options_of(find_command(span.split()[1:])[0]), span
        elif span.startswith("--"):
            assert named <= known, span
        elif re.match(r"coevo\.(?!db)", span):
            pkgutil.resolve_name(re.match(r"[\w.]+", span)[0])


def test_the_page_of_commands_lists_every_one():
    text = (ROOT / "docs" / "commands.md").read_text()
    assert [
        path for path in COMMANDS if f"`coevo {path}" not in text and not path.startswith("history")
    ] == []


@pages()
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
