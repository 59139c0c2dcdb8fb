import os
import subprocess
import sys

PROGRAM = """
import numba
from coevo.core import breeding
breeding.random_population((2, 1), 1, 0)
print(len(breeding._mutate.stats.cache_hits), repr(numba.config.CACHE_DIR))
"""


def run(cache):
    environment = {**os.environ, "COEVO_CACHE": str(cache)}
    return subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True).split()


def test_a_second_process_loads_the_kernel_and_numbas_own_folder_is_left_alone(tmp_path):
    assert [run(tmp_path), run(tmp_path)] == [["0", "''"], ["1", "''"]]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "cache")[0] == "0"


def test_a_user_without_a_home_gets_no_cache_and_no_folder_named_tilde(tmp_path):
    # No account has this id, as in a container that is run with --user.
    program = "import os; os.getuid = lambda: 2**31 - 5; from coevo.core.jit import CACHE; print(CACHE)"
    assert (
        subprocess.check_output([sys.executable, "-c", program], env={}, cwd=tmp_path, text=True) == "None\n"
    )
    assert not list(tmp_path.iterdir())
