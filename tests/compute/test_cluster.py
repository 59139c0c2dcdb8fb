"""Real Dask clusters on loopback. Every way to spread the work must leave the same record."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask.config
import psutil
import pytest
import trustme

from coevo.cli.main import main
from coevo.client import connect
from coevo.compute.cluster import open_cluster
from coevo.core import pool
from coevo.core.errors import Conflict, InvalidArgument, Unavailable, check_count
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.task import HitmapSettings
from coevo.families.catalog import BUILTIN
from coevo.learners.elitist.settings import SearchSettings
from coevo.loop import Evolution, RunSettings
from coevo.server import serve
from coevo.studies import assessing
from coevo.studies.assessing import Protocol, search_tasks
from coevo.studies.rewards.study import Study, StudyRun

PROTOCOL = Protocol(SearchSettings(population=10, elites=1, generations=10), runs=2)
STUDY = Study(3, ("empirical-stable", "uniform"), PROTOCOL, HitmapSettings(resolution=0.1))
STUDY_COMMAND = (
    "study rewards --tasks=3 --runs=2 --population=10 --generations=10 --hitmap-resolution=0.1 "
    "--treatments=empirical-stable,uniform"
)
EVOLUTION = RunSettings.of(episode_steps=60, tasks=4, probe=SearchSettings(20, 2, 3))
# Python loads this into each process. It stops a call before it is made, and leaves word of it.
LOOPBACK_GUARD = """
import pathlib, sys

def guard(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    pathlib.Path(__file__).with_name("loopback" if host == "127.0.0.1" else "elsewhere").touch()
    if host != "127.0.0.1":
        raise RuntimeError(f"{event} with {host!r}")

sys.addaudithook(guard)
"""


def history(client):
    lists = (client.list_tasks, client.list_evaluations, client.list_rounds, client.list_members)
    return [list(client.list_assessments(curves=True)), *(list(each()) for each in lists)]


@contextmanager
def opened(db):
    with serve(db) as address, connect(address) as client:
        yield client


def command(line, status=0):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert stop.value.code == status


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture(scope="module")
def threaded(tmp_path_factory):
    """The record of the study without a cluster."""
    with opened(tmp_path_factory.mktemp("threads") / "coevo.db") as client:
        StudyRun(client, STUDY).complete()
        return history(client)


@pytest.fixture
def guarded(tmp_path):
    """The environment for processes that must keep to loopback."""
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_GUARD)
    yield {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert (tmp_path / "loopback").exists()
    assert not (tmp_path / "elsewhere").exists()


class Separate:
    """A scheduler and workers, started as the manual says, with TLS from Dask's configuration."""

    def __init__(self, folder, environment, stack):
        self._folder, self._stack = folder, stack
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "peer.pem")
        peer = dict.fromkeys(("key", "cert"), str(folder / "peer.pem"))
        roles = dict.fromkeys(("scheduler", "worker", "client"), peer)
        comm = {"require-encryption": True, "tls": {"ca-file": str(folder / "ca.pem"), **roles}}
        (folder / "dask.json").write_text(json.dumps({"distributed": {"comm": comm}}))
        self.settings = {"distributed.comm.require-encryption": True} | {
            f"distributed.comm.tls.{name}": value for name, value in comm["tls"].items()
        }
        self._environment = {**environment, "DASK_CONFIG": str(folder / "dask.json")}
        self.scheduler = self._start("Scheduler at:", "scheduler", "--protocol=tls", "--port=0")
        self.address = self.scheduler.log.read_text().split("Scheduler at:")[1].split()[0]

    def add_worker(self, version=None):
        if version:
            metadata = self._folder / f"coevo-{version}.dist-info" / "METADATA"
            metadata.parent.mkdir()
            metadata.write_text(f"Name: coevo\nVersion: {version}\n")
        return self._start("Registered to:", "worker", self.address, "--nthreads=1", "--no-nanny")

    def _start(self, ready, *arguments):
        line = [Path(sys.executable).with_name("dask"), *arguments, "--host=127.0.0.1", "--no-dashboard"]
        log = self._folder / f"{time.monotonic_ns()}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                [*line, "--dashboard-address=127.0.0.1:0"], env=self._environment, stderr=errors
            )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        wait_for(lambda: ready in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        process.log = log
        return process


@pytest.fixture
def separate(tmp_path, guarded):
    with ExitStack() as stack:
        cluster = Separate(tmp_path, guarded, stack)
        with dask.config.set(cluster.settings):
            yield cluster


@pytest.fixture(scope="module")
def two_workers():
    before = pool.threads()
    pool.set_threads(2)
    with open_cluster("local") as executor:
        pool.set_threads(before)
        yield executor


def test_threads_record_conditions_in_order_though_later_ones_finish_first(client, threads, threaded):
    generations, overtaken = [], threading.Event()

    def hold_the_first(count):
        generations.append(threading.get_ident())
        if len(generations) > 3 * 2 * 10:
            overtaken.set()
        if generations[0] == threading.get_ident():
            assert overtaken.wait(60)

    threads(2)
    run = StudyRun(client, STUDY)
    run.complete(advance=hold_the_first)
    assert [each.task_id for each in client.list_assessments()] == [each.task.id for each in run.conditions]
    assert history(client) == threaded


def test_one_local_worker_keeps_to_loopback_is_silent_and_leaves_the_same_record(db, guarded, threaded):
    line = [sys.executable, "-m", "coevo.cli", *STUDY_COMMAND.split(), "--dask=local", "--threads=1"]
    done = subprocess.run([*line, "--db", db, "--json"], env=guarded, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr == f"Run {STUDY.name}: 0 of 6 conditions are stored.\n"
    assert json.loads(done.stdout)["run"] == STUDY.name
    with opened(db) as client:
        assert history(client) == threaded


def test_two_workers_leave_the_same_record_though_interrupted(client, two_workers, threaded, monkeypatch):
    def interrupt(conditions):
        raise KeyboardInterrupt

    monkeypatch.setattr(assessing, "SEARCHES_AHEAD", 3)
    with pytest.raises(KeyboardInterrupt):
        StudyRun(client, STUDY).complete(recorded=interrupt, executor=two_workers)
    generations = []
    StudyRun(client, STUDY).complete(advance=generations.append, executor=two_workers)
    assert sum(generations) == 5 * 2 * 10
    assert history(client) == threaded


def test_evolution_on_workers_leaves_the_same_record_and_checkpoint(client, two_workers, tmp_path):
    list(Evolution(EVOLUTION, 2, executor=two_workers).open(client, "r"))
    with opened(tmp_path / "threads.db") as other:
        list(Evolution(EVOLUTION, 2).open(other, "r"))
        assert history(client) == history(other)
        assert client.get_checkpoint("r") == other.get_checkpoint("r")


def test_a_local_cluster_has_two_single_threaded_workers_and_admits_no_stranger(two_workers):
    def describe(_):
        import distributed

        time.sleep(0.05)
        return os.getpid(), pool.threads(), distributed.get_worker().scheduler.address

    pids, limits, (address,) = map(set, zip(*two_workers.map(describe, range(8)), strict=True))
    assert (len(pids - {os.getpid()}), limits) == (2, {1})
    hosts = {each.laddr.ip for pid in pids for each in psutil.Process(pid).net_connections()}
    assert hosts == {"127.0.0.1"}
    for stranger in (address, address.replace("tls:", "tcp:")):
        with pytest.raises(Unavailable, match="cannot reach"), open_cluster(stranger, patience=0.3):
            pass


def test_a_local_cluster_imports_from_no_scratch_folder_that_another_user_could_have_made(two_workers):
    paths = [*sys.path, *two_workers.submit(lambda: sys.path).result()]
    scratch = {
        Path(each.partition("dask-scratch-space")[0]) for each in paths if "dask-scratch-space" in each
    }
    assert {folder.stat().st_mode & 0o777 for folder in scratch if folder.exists()} == {0o700}


def test_local_workers_leave_ctrl_c_to_the_command(two_workers):
    assert two_workers.submit(signal.getsignal, signal.SIGINT).result() == signal.SIG_IGN


def test_a_jobs_error_arrives_as_it_was_raised_and_a_gpu_is_refused(two_workers):
    with pytest.raises(InvalidArgument, match="apples must be"):
        two_workers.submit(check_count, "apples", 0, low=1, high=2).result()
    with pytest.raises(InvalidArgument, match="on their CPUs"):
        search_tasks([simulator_for(BUILTIN["pendulum"])], PROTOCOL, "cuda", executor=two_workers)


class Killing(Executor):
    """Passes jobs on. The first worker to run the eighth job is killed as it finishes it."""

    def __init__(self, executor, mark):
        self._executor, self._mark, self._count = executor, mark, 0

    def submit(self, function, *arguments):
        self._count += 1
        doomed, mark = self._count == 8, self._mark

        def job():
            result = function(*arguments)
            if doomed and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return self._executor.submit(job)


def test_a_local_worker_that_is_killed_midway_changes_nothing(client, two_workers, threaded, tmp_path):
    StudyRun(client, STUDY).complete(executor=Killing(two_workers, tmp_path / "killed"))
    assert (tmp_path / "killed").exists()
    assert history(client) == threaded


def test_a_separate_cluster_loses_a_worker_midway_and_goes_on_to_audit_and_search(
    separate, client, threaded, tmp_path, capsys
):
    workers = [separate.add_worker(), separate.add_worker()]
    with open_cluster(separate.address) as executor:
        StudyRun(client, STUDY).complete(executor=Killing(executor, tmp_path / "killed"))
    assert {each.poll() for each in workers} == {None, -signal.SIGKILL}
    assert history(client) == threaded

    def outcome(db, *options):
        with opened(db) as own:
            list(Evolution(EVOLUTION, 1).open(own, "r"))
            for line in ("audit r --tasks=2 --generations=2", "search pendulum --generations=3"):
                command(" ".join([line, "--runs=2", f"--server={own.address}", *options]))
            return capsys.readouterr().out, history(own)

    assert outcome(tmp_path / "spread.db", "--dask", separate.address) == outcome(tmp_path / "threads.db")


def test_a_separate_cluster_is_refused_without_workers_or_with_another_version(separate):
    with pytest.raises(Unavailable, match="has no worker"), open_cluster(separate.address, patience=1):
        pass
    first = separate.add_worker()
    with open_cluster(separate.address) as executor:
        first.kill()
        job = executor.submit(int, "1")
        late = separate.add_worker("0.0.1")
        with pytest.raises(Conflict, match=r"worker tls://127.0.0.1:\d+ has coevo 0.0.1; install"):
            job.result()
        with pytest.raises(Conflict, match=r"has coevo 0\.0\.1"), open_cluster(separate.address):
            pass
        late.kill()
        late.wait()
        job = executor.submit(int, "1")
        separate.scheduler.kill()
        with pytest.raises(Unavailable, match="scheduler was lost"):
            job.result()


def test_a_port_without_a_scheduler_is_refused():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(Unavailable, match=f"scheduler at {address}"), open_cluster(address, patience=0.3):
            pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dask=locale", "not 'locale'"),
        ("--dask=", "tcp://HOST:PORT"),
        ("--dask=tcp://127.0.0.1:65536", "tcp://HOST:PORT"),
        ("--dask=local --device=cuda", "not both"),
    ],
)
def test_a_bad_cluster_is_refused_before_anything_is_stored(db, capsys, options, message):
    command(f"search pendulum --db={db} {options}", 1)
    assert message in capsys.readouterr().err
    assert not db.exists()


def test_without_the_extra_the_message_names_the_install_command(db):
    code = "import sys; sys.modules['distributed'] = None; from coevo.cli.main import main; main()"
    line = [sys.executable, "-c", code, "audit", "r", "--dask=local", "--db", db]
    failed = subprocess.run(line, capture_output=True, text=True)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert failed.stderr.strip().endswith("pip install '.[dask]'")
