"""The web application: who is answered, at which addresses, and what an error looks like."""

import hmac
from typing import Any

from flask import Flask, Response, request
from jinja2 import ChoiceLoader, PackageLoader
from werkzeug.exceptions import HTTPException

from coevo.client import Client
from coevo.core.errors import CoevoError, InvalidArgument, NotFound, PermissionDenied
from coevo.dashboard.episodes import Episodes
from coevo.dashboard.learners import learners_view
from coevo.dashboard.runs import Runs
from coevo.dashboard.tasks import Tasks
from coevo.dashboard.views import render
from coevo.report.pages.page import Page, stylesheet, templates

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NO_KEY = (
    "This needs the dashboard's key. Open the address that coevo dashboard printed when it last started."
)


def create_app(client: Client, key: str) -> Flask:
    """Every address carries the key. A cookie would also be sent to other users' ports on this machine."""
    app, shared = Flask(__package__), templates()
    app.jinja_options = {
        "loader": ChoiceLoader([PackageLoader(__package__), *filter(None, [shared.loader])]),
        **{
            name: getattr(shared, name)
            for name in ("autoescape", "undefined", "trim_blocks", "lstrip_blocks")
        },
    }
    app.jinja_env.filters |= shared.filters

    @app.before_request
    def check_key() -> Response | None:
        if hmac.compare_digest(request.args.get("key", "").encode(), key.encode()):
            return None
        return Response(_NO_KEY, 403, mimetype="text/plain")

    @app.url_defaults
    def add_key(_: str, values: dict[str, Any]) -> None:
        values["key"] = key

    app.after_request(_finish)
    app.register_error_handler(CoevoError, _explain)
    app.register_error_handler(HTTPException, _explain)
    runs, tasks, episodes = Runs(client), Tasks(client), Episodes(client)
    # A run's name may be any text, so it goes in the query and never in the path.
    for path, name, view in (
        ("/", "runs", runs.listing),
        ("/run", "run", runs.one),
        ("/overlay", "overlay", runs.overlay),
        ("/report", "report", runs.report),
        ("/report/drawn", "drawn_report", runs.drawn_report),
        ("/tasks", "tasks", tasks.listing),
        ("/task/<task_id>", "task", tasks.one),
        ("/task/<task_id>/pictures", "pictures", tasks.pictures),
        ("/task/<task_id>/policy/<policy_id>", "episode", episodes.page),
        ("/task/<task_id>/policy/<policy_id>/film", "film", episodes.player),
        ("/task/<task_id>/policy/<policy_id>/frame", "frame", episodes.frame),
        ("/learners", "learners", lambda: learners_view(client)),
        ("/page.css", "style", lambda: Response(stylesheet(), mimetype="text/css")),
    ):
        app.add_url_rule(path, name, view)
    return app


def _finish(response: Response) -> Response:
    """A live page asks again every second, and is sent only what has changed."""
    response.headers.update(_HEADERS)
    if response.status_code == 200 and response.mimetype == "text/html":
        response.add_etag()
        response.make_conditional(request)
    return response


def _explain(error: CoevoError | HTTPException) -> tuple[str, int]:
    if isinstance(error, HTTPException):
        return render("view.html", error.name, Page(error.description or "")), error.code or 500
    if isinstance(error, NotFound):
        return render("view.html", "Not found", Page(f"Error: {error}.")), 404
    if isinstance(error, PermissionDenied):
        return render("view.html", "The dashboard's token may not read that", Page(f"Error: {error}.")), 403
    if isinstance(error, InvalidArgument):
        return render("view.html", "That cannot be shown", Page(f"Error: {error}.")), 400
    return render("view.html", "Waiting for the server", Page(f"Error: {error}."), refresh="waiting"), 503
