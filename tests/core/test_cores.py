"""Quotas are read from a made-up /proc and /sys, laid out as Linux lays them out."""

import os

import pytest

from coevo.core.cores import usable_cores

V2 = "30 24 0:26 {} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "35 30 0:31 {0} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "36 30 0:32 {0} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "37 30 0:33 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
)


def v1(group, quota):
    folder = f"cpu,cpuacct/{group}"
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


CASES = {
    "a container": ("0::/", V2.format("/"), {"cpu.max": "200000 100000\n"}, 2),
    "no quota": ("0::/", V2.format("/"), {"cpu.max": "max 100000\n"}, 64),
    "a fraction": ("0::/", V2.format("/"), {"cpu.max": "125000 50000\n"}, 3),
    "less than a core": ("0::/", V2.format("/"), {"cpu.max": "10000 100000\n"}, 1),
    "more than the machine": ("0::/", V2.format("/"), {"cpu.max": "9900000 100000\n"}, 64),
    "a tighter group above": (
        "0::/all/job/step",
        V2.format("/"),
        {"all/cpu.max": "8000 1000", "all/job/cpu.max": "4000 1000", "all/job/step/cpu.max": "max 1000"},
        4,
    ),
    "another's quota": ("0::/mine", V2.format("/"), {"theirs/cpu.max": "100000 100000"}, 64),
    "version 1": ("5:cpuset:/\n4:cpu,cpuacct:/a/b\n0::/", V1.format("/"), v1("a", 300000) | v1("a/b", -1), 3),
    "version 1 in Docker": ("4:cpu,cpuacct:/docker/f00", V1.format("/docker/f00"), v1("", 500000), 5),
    "nested in Docker": ("4:cpu,cpuacct:/docker/f00/in", V1.format("/docker/f00"), v1("in", 600000), 6),
    "unreadable": ("0::/", V2.format("/"), {"cpu.max": "what"}, 64),
}  # fmt: skip


@pytest.fixture(autouse=True)
def _large_machine(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)


@pytest.mark.parametrize("case", CASES)
def test_the_tightest_quota_bounds_the_cores(tmp_path, case):
    groups, mounts, quotas, expected = CASES[case]
    files = {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}
    for name, text in (files | {f"sys/fs/cgroup/{name}": text for name, text in quotas.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == expected


def test_without_control_groups_every_core_is_usable(tmp_path):
    assert usable_cores(tmp_path) == 64
