"""Endless tasks beside a single task, through Gymnasium on one core, and the memory that they hold."""

import psutil
from harness import best_times, header, row, stepper

from coevo.dynamics import Distribution, EndlessTasks, Shape
from coevo.envs import CoevoVectorEnv

STEPS = 402
SOURCES = {
    "Default": EndlessTasks(),
    "Sampled rewards and speeds": EndlessTasks(Distribution(treatment="polynomial"), fastest=4),
    "Early ends": EndlessTasks(Distribution(Shape(1, 2, 1), viability=True)),
    "Seven variables, padded": EndlessTasks(Distribution(Shape(3, 4, 2)), padded=True),
}


def runner(slots, template, **keywords):
    envs = CoevoVectorEnv(slots, **keywords)
    envs.reset(seed=0)
    return stepper(envs.step, template, slots, STEPS)[0]


def main():
    header("Million steps/s", "Environments", "One task", "Endless", "Share", "With a context")
    for name, tasks in SOURCES.items():
        one = tasks.distribution.sample(0)
        for slots in (1, 64, 1024):
            runs = {"one": runner(slots, one, task=one), "endless": runner(slots, one, task=tasks)}
            if one.shape.states < 4:
                runs["context"] = runner(slots, one, task=tasks, context=True)
            rates = {kind: slots * STEPS / 1e6 / seconds for kind, seconds in best_times(runs).items()}
            row(
                name,
                slots,
                rates["one"],
                rates["endless"],
                rates["endless"] / rates["one"],
                rates.get("context", ""),
            )
    run = runner(1024, EndlessTasks().template, task=EndlessTasks(), context=True)
    header("Tasks played", "MiB")
    for done in range(1, 501):
        run()
        if done in (5, 50, 500):
            row(f"{2 * 1024 * done:,}", psutil.Process().memory_info().rss / 2**20)


if __name__ == "__main__":
    main()
