"""Sixteen client processes that each record one result per call: through coevo, and through Optuna's proxy.

Both servers write SQLite with a write-ahead log and synchronous=FULL, and answer only after the commit.
A result is a learning curve of 20 values with a few settings; Optuna is also timed on a bare final value.
Optuna gets its cheapest call, which stores a finished trial at once, instead of `ask` and `tell`.
"""

import multiprocessing
import socket
import sqlite3
import time
import warnings
from contextlib import closing, contextmanager
from itertools import count

import numpy as np
from serving import server_process

CLIENTS = 16
CURVE = np.sqrt(np.arange(20.0))
SETTINGS = {"population": 200, "mutation": 0.5}

_spawn = multiprocessing.get_context("spawn")


def coevo_recorder(address, number):
    from coevo.client import AssessmentReport, connect
    from coevo.dynamics.sampling import Distribution

    client = connect(address)
    task = Distribution().sample(0, number)
    client.baselines([task])
    client.open_run("run", "study", {})
    common = {"task_id": task.id, "run": "run", "learner": f"learner{number}", "settings": SETTINGS}

    def record(seed):
        curves = CURVE[None] ** (1 + seed % 1000 / 1000)
        client.record_assessments([AssessmentReport(seeds=[seed], steps=1, curves=curves, **common)])

    return record


def optuna_recorder(address, number, curve=True):
    import optuna

    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    host, port = address.split(":")
    storage = optuna.storages.GrpcStorageProxy(host=host, port=int(port))
    storage.wait_server_ready(60)
    study = storage.get_study_id_from_name("run")
    details = (
        {"intermediate_values": dict(enumerate(CURVE.tolist())), "user_attrs": SETTINGS} if curve else {}
    )
    return lambda seed: storage.create_new_trial(study, optuna.trial.create_trial(value=seed, **details))


def bare_optuna_recorder(address, number):
    return optuna_recorder(address, number, curve=False)


def _serve_optuna(db, port):
    import optuna
    from sqlalchemy import Engine, event

    @event.listens_for(Engine, "connect")
    def set_durability(connection, _):
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=FULL")

    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.RDBStorage(f"sqlite:///{db}", engine_kwargs={"connect_args": {"timeout": 60}})
    optuna.create_study(storage=storage, study_name="run")
    optuna.storages.run_grpc_proxy_server(storage, host="127.0.0.1", port=port)


@contextmanager
def optuna_server(db):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = _spawn.Process(target=_serve_optuna, args=(db, port))
    process.start()
    try:
        yield process, f"127.0.0.1:{port}"
    finally:
        process.kill()


def _client(addresses, number, pipe):
    """Record for as long as each order says, and answer with the number of acknowledged results."""
    recorders = {name: CONTENDERS[name][1](addresses[name], number) for name in addresses}
    seeds = count()
    for name, seconds in iter(pipe.recv, None):
        until, done = time.perf_counter() + seconds, 0
        while not done or time.perf_counter() < until:
            recorders[name](next(seeds))
            done += 1
        pipe.send(done)


# Each one's server, recorder, and table with a row per result.
CONTENDERS = {
    "coevo, with the curve": ("coevo", coevo_recorder, "assessments"),
    "Optuna, with the curve": ("optuna", optuna_recorder, "trials"),
    "Optuna, final value only": ("optuna", bare_optuna_recorder, "trials"),
}


def recording_rates(folder, seconds=3.0, rounds=3):
    """Each contender's best rate in results a second. They take turns, and every result must be stored."""
    files = {server: folder / f"recording-{server}.db" for server in ("coevo", "optuna")}
    with (
        server_process(files["coevo"], "--quiet") as (_, ours),
        optuna_server(files["optuna"]) as (_, theirs),
    ):
        addresses = {name: ours if each[0] == "coevo" else theirs for name, each in CONTENDERS.items()}
        pipes = [_spawn.Pipe() for _ in range(CLIENTS)]
        for number, (_, far) in enumerate(pipes):
            _spawn.Process(target=_client, args=(addresses, number, far), daemon=True).start()
            far.close()
        rates, acknowledged = dict.fromkeys(CONTENDERS, 0.0), {}
        for duration in (0, *[seconds] * rounds):
            for name, (server, _, table) in CONTENDERS.items():
                start = time.perf_counter()
                for near, _ in pipes:
                    near.send((name, duration))
                done = sum(near.recv() for near, _ in pipes)
                acknowledged[server, table] = acknowledged.get((server, table), 0) + done
                if duration:
                    rates[name] = max(rates[name], done / (time.perf_counter() - start))
        for near, _ in pipes:
            near.send(None)
    for (server, table), expected in acknowledged.items():
        with closing(sqlite3.connect(files[server])) as connection:
            assert connection.execute(f"SELECT count(*) FROM {table}").fetchone() == (expected,)
    return rates
