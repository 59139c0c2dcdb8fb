"""Fit the repository to MkDocs.

The manual's links are written for a git host, where they may lead out of docs/. So the README, the changelog
and each linked source file become pages too.
"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.plugins import event_priority
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
OUTSIDE = re.compile(r"(?<=\]\()\.\./([^)#]+)")
PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def page_of(path):
    return PAGES.get(path, f"source/{path}.md")


def as_if_in_docs(text):
    """A page at the top of the repository, with its links as they would be written in docs/."""
    return re.sub(r"(?<=\]\()(?!\w+:|#)", "../", text).replace("](../docs/", "](")


@event_priority(100)
def on_config(config):
    """Give mkdocstrings a copy of the package in the form that it reads.

    That is one folder, with the public names in `__all__`.
    """
    config.extra["sources"] = sources = TemporaryDirectory()
    package = Path(sources.name, "coevo")
    for root in ROOT.glob("*/coevo"):
        shutil.copytree(root, package, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for stub in package.rglob("__init__.pyi"):
        text = stub.read_text("utf-8")
        stub.write_text(f"{text}__all__ = {re.findall(r' as (\w+)', text)}\n", "utf-8")
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [sources.name]


def on_files(files, config):
    for path, page in PAGES.items():
        files.append(File.generated(config, page, content=as_if_in_docs((ROOT / path).read_text("utf-8"))))
    linked = {path for page in files.documentation_pages() for path in OUTSIDE.findall(page.content_string)}
    for path in sorted(linked - set(PAGES)):
        # A link to anything else stays broken, and so fails the build.
        if (source := ROOT / path).is_file():
            text = f"# {path}\n\n````{source.suffix[1:]}\n{source.read_text('utf-8')}````\n"
            files.append(File.generated(config, page_of(path), content=text))


def on_page_markdown(markdown, **_):
    return OUTSIDE.sub(lambda link: page_of(link[1]), markdown)
