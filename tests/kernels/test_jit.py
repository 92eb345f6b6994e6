import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

from topicflow_kernels import random
from topicflow_kernels.jit import jit

HELPER_SOURCE = "from topicflow_kernels.jit import inline\n@inline\ndef scaled(x):\n    return {} * x\n"
KERNEL_SOURCE = """
import logging
import numpy as np
import helper
from topicflow_kernels import simd
from topicflow_kernels.jit import jit

@jit
def kernel(x):
    return helper.scaled(simd.load(x, 0)[0])

logging.basicConfig(level=logging.INFO)
print(kernel(np.ones(16)[:{}]))
"""


@pytest.fixture
def run_kernel(tmp_path):
    def run_kernel(factor, length=16, **environment):
        (tmp_path / "helper.py").write_text(HELPER_SOURCE.format(factor))
        (tmp_path / "kernel.py").write_text(KERNEL_SOURCE.format(length))
        environment = os.environ | {"NUMBA_CACHE_DIR": "", "NUMBA_BOUNDSCHECK": "0"} | environment
        process = subprocess.run(
            [sys.executable, "-B", "kernel.py"], cwd=tmp_path, env=environment, capture_output=True
        )
        return process.stdout.decode().strip() or process.stderr.decode().splitlines()[-1], process.stderr.count(
            b"Compiling"
        )

    return run_kernel


def test_cache_is_invalidated_when_imported_helper_changes(run_kernel):
    assert [run_kernel(2), run_kernel(2), run_kernel(3)] == [("2.0", 1), ("2.0", 0), ("3.0", 1)]


def test_bounds_checks_cover_vectors_and_use_separate_cache(run_kernel):
    assert run_kernel(2, length=15) == ("2.0", 1)
    assert run_kernel(2, length=15, NUMBA_BOUNDSCHECK="1") == ("IndexError: index is out of bounds", 1)


def test_kernel_runs_without_writable_cache_directory(run_kernel, tmp_path):
    (tmp_path / "__pycache__").write_text("a regular file prevents creating the directory")
    unusable_directory = str(tmp_path / "__pycache__" / "home")
    assert run_kernel(2, HOME=unusable_directory, XDG_CACHE_HOME=unusable_directory) == ("2.0", 1)


@jit
def sum_first_elements(x, pair):
    return x[0] + pair[0][0] + pair[1]


def test_read_only_and_writable_arrays_share_one_specialization():
    writable, read_only = np.ones(1), np.frombuffer(np.ones(1).tobytes())
    assert {sum_first_elements(x, (y, 1)) for x in (read_only, writable) for y in (read_only, writable)} == {3}
    assert len(sum_first_elements.signatures) == 1


def test_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(random.fill_uniform)) is random.fill_uniform


@pytest.mark.skipif(sys.platform == "win32", reason="requires fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_process_forked_during_compilation_can_compile():
    def hold_compiler_lock():
        with global_compiler_lock:
            started.set()
            time.sleep(0.2)

    started = threading.Event()
    threading.Thread(target=hold_compiler_lock).start()
    started.wait()
    child = multiprocessing.get_context("fork").Process(target=lambda: jit(lambda: 1)(), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
