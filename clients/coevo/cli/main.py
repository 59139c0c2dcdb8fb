"""The entry point. A new command is a function in its own file, and a line in `COMMANDS`."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, NoReturn

from coevo import __version__
from coevo.cli.interrupts import STATUS, Interrupts
from coevo.core.errors import CoevoError, explained

# Whatever is slow to load is imported once Ctrl-C is in hand.
if TYPE_CHECKING:
    import typer

# The words of each command, and its module and function under coevo.cli, in the order of the help.
COMMANDS = {
    "evolve": "evolve:evolve",
    "search": "search:search",
    "train": "train:train",
    "audit": "audit:audit",
    "report": "report:report",
    "dashboard": "dashboard:dashboard",
    "compare": "compare:compare",
    "suite freeze": "suite:freeze",
    "serve": "serve:serve",
    "token create": "token:create",
    "token revoke": "token:revoke",
    "token list": "token:names",
    "token show": "token:show",
    "teach": "evolve:teach",
    "contest": "contest:contest",
    "task sample": "task:sample",
    "task add": "task:add",
    "task show": "task:show",
    "task equilibria": "equilibria:equilibria",
    "task plot": "plot:plot",
    "tic": "tic:tic",
    "study rewards": "study:rewards",
    "study curricula": "curricula:curricula",
    "study generalist": "generalist:generalist",
    "history runs": "history:runs",
    "history rounds": "history:rounds",
    "history tasks": "history:tasks",
    "history scores": "history:scores",
    "history episodes": "history:episodes",
    "history trials": "history:trials",
    "history tic": "history:tic",
    "history lineage": "history:lineage",
    "history ancestors": "history:ancestors",
    "history descendants": "history:descendants",
    "history leaderboard": "history:leaderboard",
    "replay": "replay:replay",
    "export task": "export:task",
    "export policy": "export:policy",
    "export tensorboard": "export:tensorboard",
    "backup": "export:backup",
    "run rename": "housekeeping:rename",
    "run annotate": "housekeeping:annotate",
    "run steer": "housekeeping:steer",
    "run undo": "housekeeping:undo",
    "run delete": "housekeeping:delete",
    "prune": "housekeeping:prune",
    "compact": "housekeeping:compact",
}
GROUPS = {
    "task": "Sample, store and inspect tasks.",
    "history": "List what the database holds.",
    "export": "Write a stored task, a policy or a run's figures as a file.",
    "suite": "Frozen sets of evolved tasks.",
    "token": "Let other clients call a server.",
    "run": "Rename, annotate and delete stored runs.",
    "study": "Repeat a published experiment.",
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 1 after an error, 2 after bad usage, 130 after Ctrl-C."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    interrupts = Interrupts(words)
    if arguments is None:
        interrupts.take_over()
    # gRPC would log, in its own words, failures that are reported here anyway.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Loading numba and SQLAlchemy makes many lasting objects, and scanning them slows start and exit.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _application(words)(words, prog_name="coevo")
        finally:
            # A full disk may show only now.
            print(end="", flush=True)
    except BaseException as error:
        # Typer turns Ctrl-C into a silent exit, and libraries that are loading turn it into other errors.
        status = error.code if isinstance(error, SystemExit) else None
        if interrupts.happened or isinstance(error, KeyboardInterrupt) or status == STATUS:
            interrupts.exit()
        _fail(error)


def _skip_last_collection() -> None:
    # Triton, which torch's optimisers load, would report what is left as leaked.
    if "triton" not in sys.modules:
        gc.freeze()


def _fail(error: BaseException) -> NoReturn:
    if not isinstance(known := explained(error), CoevoError):
        raise error
    from coevo.cli.output import note

    if not isinstance(error, BrokenPipeError):
        note(f"Error: {known}")
    try:
        print(end="", flush=True)
    except OSError:
        # Or Python would try to write the rest as it exits, and complain.
        with suppress(OSError):
            sys.stdout.close()
    sys.exit(1)


def _application(arguments: list[str]) -> typer.Typer:
    """The command that the arguments name, so that only its module is loaded; or else all of them."""
    import typer

    from coevo.cli.options import with_common_options

    def options(
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
        ] = False,
    ) -> None:
        """Generate control tasks, and co-evolve them with learners."""

    named = [path for path in COMMANDS if path.split() == arguments[: len(path.split())]]
    root = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    root.callback()(options)
    groups = {"": root}
    for path in named or COMMANDS:
        group, _, name = path.rpartition(" ")
        if group not in groups:
            groups[group] = typer.Typer(no_args_is_help=True, help=GROUPS[group])
            root.add_typer(groups[group], name=group)
        module, function = COMMANDS[path].split(":")
        command = getattr(import_module(f"coevo.cli.{module}"), function)
        groups[group].command(name)(with_common_options(command))
    return root


def _print_version(asked: bool) -> None:
    if asked:
        print(f"coevo {__version__}")
        sys.exit(0)
