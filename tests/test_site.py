"""The manual builds as a site that is whole, and needs no network."""

import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import coevo

ROOT = Path(__file__).parent.parent


class Page(HTMLParser):
    """A page's anchors, and its addresses with the tags that hold them."""

    def __init__(self, path):
        super().__init__()
        self.anchors, self.addresses = {""}, []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.anchors |= {value for name, value in attrs if name == "id"}
        self.addresses += [(tag, urlsplit(value)) for name, value in attrs if name in ("href", "src")]


def test_the_site_has_the_api_no_broken_link_and_loads_nothing_from_elsewhere(tmp_path):
    pytest.importorskip("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    # The page for a missing address has links from a web server's root.
    pages = {path: Page(path) for path in tmp_path.rglob("*.html") if path.name != "404.html"}

    assert {f"coevo.{name}" for name in coevo.__all__} <= pages[tmp_path / "api.html"].anchors
    assert "coevo.client.Client.list_tasks" in pages[tmp_path / "api-client.html"].anchors
    for path, page in pages.items():
        for tag, address in page.addresses:
            where = f"{address.geturl()} in {path.name}"
            if address.netloc:
                assert tag == "a", where
                continue
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.exists(), where
            assert target not in pages or address.fragment in pages[target].anchors, where
