"""Are evolved tasks better than sampled ones, and is NEAT better than simpler teachers?

    python benchmarks/evolution.py default|thorough DATABASE [cpu|cuda] [SEED...]

Everything is stored in the database, so the same command resumes. `thorough` takes three hours on two cores.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from harness import header, row

from coevo.client import connect
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings
from coevo.loop import Evolution, RunSettings
from coevo.loop.defaults import DEFAULT_ROUNDS
from coevo.loop.selection import best_tasks
from coevo.server import serve
from coevo.studies.assessing import Protocol
from coevo.studies.audit import AuditSettings, assess_group, audit, summarise
from coevo.studies.statistics import bootstrap_interval

THOROUGH = {"tasks": 24, "probes": 4, "probe": SearchSettings(generations=50), "gain_floor": 0.52}
# A setting, and the rounds after which its best tasks are assessed.
PLANS = {
    "default": {
        "tic": (RunSettings.of(), (1, DEFAULT_ROUNDS)),
        "difficulty": (RunSettings.of(criterion="difficulty"), (DEFAULT_ROUNDS,)),
        "regret": (RunSettings.of(criterion="regret"), (DEFAULT_ROUNDS,)),
    },
    "thorough": {
        "neat": (RunSettings.of(**THOROUGH), (6, 12, 24)),
        "mutation": (RunSettings.of(teacher="mutation", **THOROUGH), (12, 24)),
        "random": (RunSettings.of(teacher="random", **THOROUGH), (12, 24)),
    },
}
FIGURES = {
    "mean_tic": "TIC",
    "median_gain": "Gain",
    "median_final_score": "Final score",
    "median_gap": "Gap",
    "median_best_run_lead": "Best run's lead",
    "median_half_step_change": "Change at dt/2",
    "median_innovation_share": "Innovation",
    "diversity": "Diversity",
}


def against_direct_search(client, name, settings, device):
    """Scores on the last round's tasks: their agents', and a fresh search's with the steps of their line."""
    members = list(client.list_members(name))
    line_rounds = defaultdict(int)
    for member in members:
        earlier = line_rounds.get(member.key) or max(
            (line_rounds[key] for key in member.parent_keys), default=0
        )
        line_rounds[member.key] = earlier + 1
    pairs = []
    for member in members:
        if member.round == members[-1].round and member.status == "kept":
            task, direct = client.get_task(member.task_id), SearchSettings()
            budget = line_rounds[member.key] * settings.learner.agents.steps(task.steps)
            direct = replace(
                direct, generations=round(budget * direct.generations / direct.steps(task.steps))
            )
            (found,) = run_searches([SearchJob(client.simulators([task])[0], member.key)], direct, device)
            pairs.append((member.score, client.baselines([task])[0].search.score(found.curve[-1])))
    return np.mean(pairs, axis=0)


def spread(values):
    interval = bootstrap_interval(values, np.mean, 0)
    return f"{np.mean(values):.2f}" + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")


def main(plan, database, device="cpu", *seeds):
    results, duels = defaultdict(list), []
    with serve(database) as address, connect(address) as client:
        for seed in map(int, seeds or range(6, 11)):
            for place, (label, (settings, stops)) in enumerate(PLANS[plan].items()):
                name = f"{plan}-{label}-{seed}"
                list(Evolution(replace(settings, seed=seed), stops[-1], device).open(client, name))
                for rounds in stops:
                    steps = sum(each.steps for each in client.list_rounds(name) if each.number <= rounds)
                    if not place and rounds == stops[-1]:
                        summary = audit(client, name, AuditSettings(), device)
                        results["sampled", ""].append({**summary["sampled"], "steps": 0})
                        figures = summary["evolved"]
                        duels.append(against_direct_search(client, name, settings, device))
                    else:
                        tasks = [each.task for each in best_tasks(client, name, 10, rounds)]
                        figures = summarise(
                            tasks, assess_group(client, name, f"round-{rounds}", tasks, Protocol(), device)
                        )
                    results[label, rounds].append({**figures, "steps": steps})
    header("Tasks", "Rounds", "Billion steps", *FIGURES.values())
    for group, audits in results.items():
        columns = [[each[figure] for each in audits] for figure in ("steps", *FIGURES)]
        row(*group, np.mean(columns[0]) / 1e9, *map(spread, columns[1:3]), *map(np.mean, columns[3:]))
    for group, audits in results.items():
        print(
            *group,
            "TIC and gain by seed:",
            *(f"{each['mean_tic']:.2f}/{each['median_gain']:.2f}" for each in audits),
        )
    agents, direct = np.transpose(duels)
    print(
        f"Co-evolved agents {spread(agents)}, direct search {spread(direct)}, lead {spread(agents - direct)}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
