import os
import pickle
import platform
import subprocess
import sys

import pytest

from coevo.core.kernel_files import KernelFiles

# Says how many of a small kernel's two forms came from the cache, and what they computed.
PROGRAM = """
import sys
import numba
import numpy as np
from coevo.core.jit import kernel
from coevo.core.tiles import LANES

@kernel
def scaled(value):
    return value * LANES

print("ready", flush=True)
sys.stdin.read()
right = [scaled(3), scaled(0.5)] == [3 * LANES, LANES / 2]
print(len(scaled.stats.cache_hits), right, repr(numba.config.CACHE_DIR))
"""
COMPILED, LOADED = ["0", "True", "''"], ["2", "True", "''"]


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    return tmp_path / "cache"


def together(cache, *variables):
    """Run the program once with each set of variables, and let all compile at one moment."""
    processes = [
        subprocess.Popen(
            [sys.executable, cache.parent / "program.py"],
            env={**os.environ, "COEVO_CACHE": str(cache), **each},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for each in variables
    ]
    assert [each.stdout.readline() for each in processes] == ["ready\n"] * len(processes)
    for each in processes:
        each.stdin.close()
    outputs = [each.stdout.read().split() for each in processes]
    assert [each.wait() for each in processes] == [0] * len(processes)
    return outputs


def run(cache, **variables):
    return together(cache, variables)[0]


def test_a_damaged_cache_heals_and_numbas_own_folder_is_left_alone(cache):
    assert run(cache) == COMPILED
    for path in cache.rglob("*.nb?"):
        path.write_bytes(b"")
    assert [run(cache), run(cache)] == [COMPILED, LOADED]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the two CPUs are kinds of x86")
def test_two_kinds_of_cpu_that_compile_at_once_never_run_each_others_code(cache):
    cpus = [{}, {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}]
    assert together(cache, *cpus) == [COMPILED] * 2
    assert together(cache, *cpus) == [LOADED] * 2
    files = sorted(cache.rglob("*.nbc"))
    contents = [path.read_bytes() for path in files]
    for path, content in zip(files, contents[1:] + contents[:1], strict=True):
        path.write_bytes(content)
    assert together(cache, *cpus) == [COMPILED] * 2


DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[:-1],
    "zeroed": lambda content: bytes(len(content)),
    "one bit": lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:],
    "extended": lambda content: content + b"\n",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_counts_as_missing(tmp_path, damage):
    files, code = KernelFiles(tmp_path, "kernel", 1, pickle.dumps), bytes(1000)
    files.save("key", code)
    [path] = tmp_path.iterdir()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert files.load("key") is None
    files.save("key", code)
    assert files.load("key") == code
    assert KernelFiles(tmp_path, "kernel", 2, pickle.dumps).load("key") is None


def test_kernels_run_where_no_cache_can_be_written(cache):
    assert run(cache) == COMPILED
    for path in list(cache.rglob("*.nb?")):
        path.unlink()
        path.mkdir()
    assert run(cache) == COMPILED
    assert not list(cache.rglob("*.tmp"))
    assert run(cache, COEVO_CACHE=str(cache.parent / "program.py" / "cache")) == COMPILED


def test_a_user_without_a_home_gets_no_cache_and_no_folder_named_tilde(tmp_path):
    # No account has this id, as in a container that is run with --user.
    program = "import os; os.getuid = lambda: 2**31 - 5; from coevo.core.jit import CACHE; print(CACHE)"
    assert (
        subprocess.check_output([sys.executable, "-c", program], env={}, cwd=tmp_path, text=True) == "None\n"
    )
    assert not list(tmp_path.iterdir())
