"""The manual's snippets and commands run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from coevo.dynamics.taskfile import parse_task

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL
    )


@pytest.mark.parametrize(
    "page", ["../README.md", "tasks.md", "search.md", "evolution.md", "rewards.md", "history.md"]
)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    lines = [["bash", "-ec", text] for text in blocks(page, "sh")]
    lines += [[sys.executable, "-c", text] for text in blocks(page, "python")]
    for line in lines:
        result = subprocess.run(line, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    assert lines + [parse_task(text) for text in blocks(page, "toml")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
