"""How many cores this process may keep busy.

joblib and Dask each read one control group at a fixed path, and so miss a quota on a group above it.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that the process may run on, or its tightest CPU quota, rounded up, if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Only Linux has control groups, and a sandbox may hide them.
    with suppress(OSError, ValueError):
        for group in _control_groups(root):
            cores = min(cores, _quota(group) or cores)
    return cores


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of the process's CPU control groups, and of every visible group above them."""
    memberships = {}
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            memberships["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _lines(root / "proc/self/mountinfo"):
        mount, _, filesystem = line.partition(" - ")
        if own := memberships.get(filesystem.partition(" ")[0]):
            # A container is often given only its own branch of the tree.
            branch, place = mount.split()[3:5]
            below = own.relative_to(branch) if own.is_relative_to(branch) else Path()
            yield from (root / place.lstrip("/") / each for each in (below, *below.parents))


def _quota(group: Path) -> int | None:
    """Version 2 has one file, with "max" for no quota. Version 1 has two, with -1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (group / name).read_bytes().split())
            if quota > 0 and period > 0:
                return math.ceil(quota / period)
    return None


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines()
