"""Ctrl-C: what the user is told, and an end that is sure to come. This loads before anything slow."""

import logging
import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

STATUS = 130
# For closing down in good order. A kernel that is being compiled would hold the process for much longer.
GRACE_SECONDS = 10.0

_RESUMING = ("evolve", "teach", "train", "audit", "study", "compare")
_SHOW_CURSOR = "\x1b[?25h\n"


class Interrupts:
    """Ending at once is always safe, since every record is one transaction."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.happened = False
        self._message = _message(arguments)

    def take_over(self) -> None:
        """Handle Ctrl-C for the rest of the process, unless it was started deaf to it."""
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)
            sys.unraisablehook = self._swallowed

    def exit(self) -> NoReturn:
        message, self._message = self._message, ""
        print(message, end="", file=sys.stderr)
        sys.exit(STATUS)

    def _interrupt(self, *_: object) -> None:
        if self.happened:
            self._exit_now()
        self.happened = True
        # Other threads may stumble over a module that this one leaves half loaded.
        logging.disable()
        timer = threading.Timer(GRACE_SECONDS, self._exit_now)
        timer.daemon = True
        timer.start()
        raise KeyboardInterrupt

    def _swallowed(self, unraisable: sys.UnraisableHookArgs) -> None:
        """Python drops an exception in a finaliser or in a callback from C, of which numba makes many."""
        if self.happened and unraisable.exc_type is KeyboardInterrupt:
            self._exit_now()
        if not self.happened:
            sys.__unraisablehook__(unraisable)

    def _exit_now(self) -> NoReturn:
        try:
            # Not through sys.stderr, which the interrupted code may be writing to.
            os.write(2, (_SHOW_CURSOR * os.isatty(2) + self._message).encode())
        finally:
            os._exit(STATUS)


def wait_for_stop(announce: Callable[[], None]) -> None:
    """Say that a server is ready, and return at Ctrl-C or SIGTERM, which are its usual end."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        announce()
        while True:
            # Short naps: a signal that lands on another thread is handled only when this one wakes.
            time.sleep(0.2)


def _message(arguments: Sequence[str]) -> str:
    line = shlex.join(["coevo", *arguments])
    again = f":\n  {line}\n" if line.isprintable() else ".\n"
    command = arguments[0] if arguments and "--help" not in arguments else None
    if command in _RESUMING:
        return f"Interrupted. What was recorded is kept, and the same command resumes the run{again}"
    if command == "search":
        return f"Interrupted. A search is recorded only when it ends; the same command repeats it{again}"
    return "Interrupted.\n"
