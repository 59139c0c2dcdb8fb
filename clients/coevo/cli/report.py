"""`coevo report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coevo.api.connection import open_client
from coevo.cli.options import Db, Json, Server
from coevo.cli.output import print_result
from coevo.report.files import file_stem, prepare_path, write_file


def report(
    name: Annotated[
        str,
        Argument(metavar="NAME", help="A run, audit or study: see coevo history runs.", show_default=False),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.html", help="The page.", show_default="NAME.html")
    ] = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Write a run as one HTML page, which needs no other file and no network."""
    output = output or Path(f"{file_stem(name, 60) or 'report'}.html")
    with open_client(db, server, create=False) as client:
        run = client.get_run(name)
        prepare_path(output, "page", (".html", ".htm"))
        from coevo.report.pages.catalog import report_html

        content = report_html(client, name).encode()
    write_file(output, content)
    written = {"run": name, "kind": run.kind, "file": str(output), "bytes": len(content)}
    print_result(as_json, written, str(output))
