"""The overview's parts for start-up, whole experiments and the record."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
from harness import command, program
from history_data import SCORES_PER_TASK, fill
from history_recording import coevo_recorder, optuna_recorder, optuna_server
from overview_bench import COMMAND, Case, seconds_of
from serving import server_process

from coevo.client import connect
from coevo.core.policy import Population, parameter_count
from coevo.core.tic import time_in_convergence
from coevo.dynamics.sampling import Distribution
from coevo.learners.elitist.settings import SearchSettings
from coevo.loop import Evolution, RunSettings
from coevo.report.wording import counted
from coevo.studies.rewards.study import QUICK

RESULTS = 300
FIRST_STEP = "import numpy; env = {}; env.reset(); env.step(numpy.zeros((64, 1), 'f'))"


def process_peer(name, code, *arguments):
    return lambda _: (name, seconds_of({"": partial(program, code, *arguments)}, 0))


def optuna_command(*arguments):
    return process_peer("Optuna", "from optuna.cli import main; sys.exit(main())", *arguments)


def start(bench):
    storage, file = f"--storage=sqlite:///{bench.folder}/optuna.db", bench.file(bench.task)
    bench.command("task", "add", file)()
    program("from optuna.cli import main; main()", "create-study", storage)
    first = partial(command, "search", file, "--runs=1", "--generations=1")
    ours = FIRST_STEP.format("__import__('gymnasium').make_vec('coevo.envs:coevo/Dynamics-v0', 64)")
    theirs = FIRST_STEP.format("__import__('envpool').make('Pendulum-v1', 'gymnasium', num_envs=64)")
    remote = bench.command("history", "runs", f"--server={bench.server[1]}")
    yield Case("Start", "--help", COMMAND, bench.command("--help"), optuna_command("--help"))
    yield Case("Start", "task show", COMMAND, bench.command("task", "show", file))
    yield Case(
        "Start", "history runs", COMMAND, bench.command("history", "runs"), optuna_command("studies", storage)
    )
    yield Case("Start", "history runs", "command, --server", remote, optuna_command("studies", storage))
    yield Case("Start", "a first generation", COMMAND, first, lambda _: ("JAX", bench.jax_start()))
    yield Case("Start", "a first step", "Gymnasium", partial(program, ours), process_peer("EnvPool", theirs))


def tasks(bench):
    seeds = itertools.count(bench.seed)

    def sample(count):
        return [Distribution().sample(bench.seed, index).id for index in range(count)]

    def store(count):
        bench.client.create_tasks(bench.client.generate_tasks(Distribution(), next(seeds), count))

    for count in (10, 1000, 10_000):
        size, once, line = (
            f"{count:,} tasks",
            count > 1000,
            ("task", "sample", f"-n{count}", f"--seed={bench.seed}"),
        )
        yield Case("Sample", size, "Python", partial(sample, count), once=once)
        yield Case("Sample and store", size, "gRPC", partial(store, count), once=once)
        yield Case("Sample and store", size, COMMAND, partial(command, *line), once=count > 10)
    for shape in ((10, 100), (100, 1000)):
        curves, file = (
            np.random.default_rng(bench.seed).random(shape).cumsum(1),
            bench.folder / f"{shape}.csv",
        )
        np.savetxt(file, curves.T, delimiter=",")
        size = "{} curves of {:,}".format(*shape)
        yield Case("TIC", size, "Python", partial(time_in_convergence, curves))
        yield Case("TIC", size, COMMAND, partial(command, "tic", file))
    yield Case("Plot a task", "overview", COMMAND, partial(command, "task", "plot", bench.file(bench.task)))
    yield Case(
        "Plot a task", "a course", COMMAND, partial(command, "task", "plot", "bike", f"--seed={bench.seed}")
    )


def evolve(bench):
    names, seed = (f"run{number}" for number in itertools.count()), f"--seed={bench.seed}"

    def from_python():
        # Another seed each time, or the server would have the tasks' baselines.
        settings = RunSettings.of(tasks=4, seed=bench.seed + int((name := next(names))[3:]))
        return sum(each.steps for each in Evolution(settings, 3).open(bench.client, name))

    yield Case("Evolve", "3 rounds of 4", "Python, gRPC", from_python, bench.jax)
    sizes = {"small": (3, 4), "usual": (24, 16), "wide": (2, 160)}
    for name, (rounds, count) in sizes.items():
        run = bench.command(
            "evolve", f"--run={name}", f"--rounds={rounds}", f"--tasks={count}", "--measure=0", seed, "--json"
        )
        yield Case("Evolve", f"{rounds} rounds of {count}", COMMAND, run, bench.jax_process, once=True)
    for name, (rounds, count) in sizes.items():
        run = bench.command("report", name)
        yield Case("Report", f"{rounds} rounds of {count}", COMMAND, run, once=name != "small")
    yield Case("Replay", "24 rounds of 16", COMMAND, bench.command("replay", "--run=usual"), once=True)
    yield Case(
        "Freeze a suite", "5 tasks", COMMAND, bench.command("suite", "freeze", "usual", "-n5"), once=True
    )
    audit, steps = bench.command("audit", "usual", "--tasks=2", "--runs=2"), 8 * SearchSettings().steps(200)
    yield Case(
        "Audit",
        "2 + 2 tasks, 2 runs",
        COMMAND,
        audit,
        lambda _: bench.jax_process({"steps": steps}),
        once=True,
    )

    def taught(count):
        """One round, with a learner that answers at once."""
        name, policy = next(names), Population((3, 1), np.zeros((1, parameter_count((3, 1)))))
        settings = RunSettings.of(learner="remote", tasks=count, seed=bench.seed + int(name[3:]))
        evolution = Evolution(settings, 1).open(bench.client, name)
        with ThreadPoolExecutor(1) as thread:
            learner = thread.submit(list, bench.client.work(name, "learner", lambda _: policy))
            [played] = evolution
            learner.result()
        return played.steps

    for count in (2, 16, 160):
        yield Case(
            "Teach a round", f"{count} tasks", "Python, gRPC", partial(taught, count), bench.jax, count > 2
        )


def studies(bench):
    seed, protocol = f"--seed={bench.seed}", QUICK.protocol

    def jax(count, _):
        searches = count * len(QUICK.treatments) * protocol.runs
        return bench.jax_process({"steps": searches * protocol.search.steps(bench.task.steps)})

    for count, options in ((1, []), (QUICK.tasks, []), (QUICK.tasks, ["--dask=local"])):
        run = partial(command, "study", "rewards", "--quick", f"--tasks={count}", seed, *options)
        yield Case(
            "Reward study",
            f"quick, {counted(count, 'task')}",
            ", ".join([COMMAND, *options]),
            run,
            partial(jax, count),
            count > 1,
        )
    for steps in (20_000, 1_000_000):
        line = ("evolve", "--family=walker", f"--steps={steps}", "--set=pretraining=20000", seed, "--json")
        yield Case(
            "Walker curriculum",
            f"{steps:,} steps",
            COMMAND,
            partial(command, *line),
            bench.sb3_process,
            steps > 20_000,
        )
    line = ("study", "curricula", "--quick", "--teachers=neat", "--seeds=1", seed)
    yield Case("Curricula study", "quick, 1 teacher and seed", COMMAND, partial(command, *line), once=True)


def history(bench):
    record, seeds, client = coevo_recorder(bench.server[1], bench.seed), itertools.count(), bench.client
    db = bench.folder / "optuna.db"

    @cache
    def optuna():
        """The seconds to record as many results through Optuna's proxy, and to read them back."""
        from optuna.storages import GrpcStorageProxy

        _, address = bench.enter_context(optuna_server(db))
        theirs, (host, port) = optuna_recorder(address, 0), address.split(":")
        # This runs three times.
        recording = seconds_of({"": lambda: [theirs(seed) for seed in range(RESULTS // 3)]}, 0) * 3

        def read():
            # A new proxy, since one keeps the trials that it has read.
            storage = GrpcStorageProxy(host=host, port=int(port))
            assert len(storage.get_all_trials(storage.get_study_id_from_name("run"))) == RESULTS

        return recording, seconds_of({"": read})

    def recording():
        for _ in range(RESULTS):
            record(next(seeds))

    def reading():
        assert len(list(client.list_assessments(curves=True))) == RESULTS

    def first_page(client):
        return list(client.list_tasks(sort="tic", min_gain=0.4, limit=100))

    size, line = f"{RESULTS} results", ("history", "tic", "--curves", f"--db={bench.folder / 'served.db'}")
    trials = optuna_command("trials", "--study-name=run", f"--storage=sqlite:///{db}", "--format=json")
    yield Case("Record, one a call", size, "gRPC", recording, lambda _: ("Optuna", optuna()[0]), once=True)
    yield Case("Read with curves", size, "gRPC", reading, lambda _: ("Optuna", optuna()[1]))
    yield Case("Read with curves", size, COMMAND, bench.command(*line), trials)
    for count in (1000, 10_000):
        fill(path := bench.folder / f"{count}.db", count)
        size, scores = f"{count:,} tasks", f"{count * SCORES_PER_TASK:,} scores"
        bench.server = bench.enter_context(server_process(path, "--quiet"))
        own = bench.enter_context(connect(bench.server[1]))
        yield Case("A sorted page of tasks", size, "gRPC", partial(first_page, own))
        for feature, amount, words in (
            (
                "A sorted page of tasks",
                size,
                ("history", "tasks", "--sort=tic", "--min-gain=0.4", "--limit=100"),
            ),
            ("Export as CSV", scores, ("history", "scores", "--csv")),
            ("Back up", scores, ("backup", "copy.db")),
        ):
            yield Case(feature, amount, COMMAND, partial(command, *words, f"--db={path}"), once=True)
