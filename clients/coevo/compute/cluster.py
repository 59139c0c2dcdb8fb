"""A Dask cluster as a standard `Executor`. Jobs must be pure, since one runs again if its worker dies."""

import logging
import pickle
import re
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from tempfile import TemporaryDirectory
from typing import Any

from coevo.compute.processes import deaf_children
from coevo.core import pool
from coevo.core.errors import Conflict, InvalidArgument, Unavailable, missing_extra, quote

try:
    import cloudpickle
    import cryptography  # noqa: F401 (Dask makes a local cluster's keys with it)
    import dask.config
    import distributed
except ImportError as error:
    raise missing_extra("a cluster", "dask") from error

LOCAL = "local"

_VERSION = version("coevo")
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>\d{1,5})", re.ASCII)
_LOCAL_SETTINGS = {
    # Dask cannot be told to open no HTTP port, but it can be told to serve nothing there.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@contextmanager
def open_cluster(address: str, patience: float = 10) -> Iterator[Executor]:
    """An executor on the scheduler at `address`, or for "local" on a new process for each compute thread.

    A scheduler has `patience` seconds to answer, and as long to get a worker. Leaving cancels the jobs left.
    """
    with ExitStack() as stack:
        if address == LOCAL:
            # Dask imports from its scratch folder, whose usual name any user could have taken first.
            scratch = stack.enter_context(TemporaryDirectory(prefix="coevo-", ignore_cleanup_errors=True))
            stack.enter_context(dask.config.set({**_LOCAL_SETTINGS, "temporary-directory": scratch}))
            with deaf_children():
                local = stack.enter_context(_start_local())
            client = distributed.Client(local, set_as_default=False)
            stack.enter_context(client)
        else:
            stack.callback(_close, client := _connect(address, patience))
            _check_peers(client, address, patience)
        executor = _ClusterExecutor(client)
        stack.callback(executor.shutdown, cancel_futures=True)
        yield executor


def _close(client: distributed.Client) -> None:
    # A client that is trying to reach a lost scheduler again may fail in that as it closes.
    with suppress(OSError, ValueError):
        client.close()


class _PromptNanny(distributed.Nanny):  # type: ignore[misc]
    """By default a busy worker gets seconds to finish a job that nobody wants any more."""

    async def close(self, timeout: float = 1, reason: str = "nanny-close") -> object:
        return await super().close(timeout, reason)


def _start_local() -> distributed.LocalCluster:
    """Each address is spelt out: by default Dask binds all interfaces, and looks up a public route."""
    return distributed.LocalCluster(
        n_workers=pool.threads(),
        threads_per_worker=1,
        processes=True,
        worker_class=_PromptNanny,
        host="127.0.0.1",
        # Temporary keys, or any user of this machine could run code through the scheduler.
        protocol="tls://",
        security=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        # A worker that passes its share of the memory would pause for good.
        memory_limit=0,
        # Ctrl-C reaches every process of a terminal, and this one stops the others.
        preload=["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
        silence_logs=logging.CRITICAL,
    )


def _connect(address: str, patience: float) -> distributed.Client:
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < int(match["port"]) < 2**16:
        raise InvalidArgument(
            f"a cluster is {LOCAL}, or a Dask scheduler's tcp://HOST:PORT or tls://HOST:PORT, "
            f"not {quote(address)}"
        )
    try:
        return distributed.Client(address, timeout=patience, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        # Dask reports TLS settings that do not suit the address with the last two.
        raise Unavailable(
            f"cannot reach a Dask scheduler at {address}: {error.__cause__ or error}"
        ) from error


def _check_peers(client: distributed.Client, address: str, patience: float) -> None:
    try:
        client.wait_for_workers(1, patience)
    except TimeoutError:
        raise Unavailable(
            f"the Dask scheduler at {address} has no worker; start one with dask worker"
        ) from None
    # Asked of the standard library, which a peer without coevo can load too.
    for worker, found in client.run(version, "coevo", on_error="return").items():
        if not isinstance(found, OSError):  # A worker that has just died is no reason to stop.
            _check_version(f"the worker {worker}", found, _VERSION)
    try:
        found = client.run_on_scheduler(version, "coevo")
    except PackageNotFoundError:
        found = None
    _check_version("the scheduler", found, _VERSION)


def _check_version(peer: str, found: object, wanted: str) -> None:
    if found != wanted:
        has = f"coevo {found}" if isinstance(found, str) else "no coevo"
        raise Conflict(f"{peer} has {has}; install coevo {wanted} there, and start it again")


def _run(wanted: str, job: bytes) -> bytes:
    """On a worker. The job stays packed until the version is checked, as a worker may join at any time."""
    _check_version(f"the worker {distributed.get_worker().address}", _VERSION, wanted)
    # Dask has given this job one of the worker's threads.
    pool.set_threads(1)
    return bytes(cloudpickle.dumps(pickle.loads(job)()))


class _ClusterExecutor(Executor):
    """Dask's own executor looks into a job's arguments, and reports a lost scheduler as a cancellation."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._unfinished: set[Future[Any]] = set()
        self._open = True

    def submit[**Arguments, Result](
        self, function: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        if not self._open:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if self._client.status != "running":
            raise _scheduler_lost()
        job = cloudpickle.dumps(partial(function, *args, **kwargs))
        # Impure, so that equal jobs are not merged; and with no FIFO timeout, so that jobs start in order.
        remote = self._client.submit(_run, _VERSION, job, pure=False, fifo_timeout="0 ms")
        future: Future[Result] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        future.add_done_callback(lambda _: remote.release())
        remote.add_done_callback(partial(_settle, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._open = False
        for future in self._unfinished.copy():
            if cancel_futures:
                future.cancel()
            elif wait:
                with suppress(CancelledError):
                    future.exception()


def _settle(future: Future[Any], remote: distributed.Future[bytes]) -> None:
    with suppress(InvalidStateError):  # It was cancelled meanwhile.
        try:
            if not future.cancelled():
                future.set_result(pickle.loads(remote.result()))
        except distributed.KilledWorker as error:
            future.set_exception(
                Unavailable(
                    f"{error.allowed_failures + 1} workers died while they held one job; see their logs, "
                    "and whether they have the memory for it"
                )
            )
        except BaseException as error:
            future.set_exception(error if remote.status == "error" else _scheduler_lost())
    if future.cancelled():
        future.set_running_or_notify_cancel()


def _scheduler_lost() -> Unavailable:
    return Unavailable("the Dask scheduler was lost or restarted; what was recorded is kept")
