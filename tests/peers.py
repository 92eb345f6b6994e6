"""Access to peers that cannot be imported here: gensim, MALLET and the previous release of topicflow.

An environment variable names each one's executable; `.ci/install-peers` installs them. This file is also the script
that the peer's interpreter runs, so it must stay valid on Python 3.13.
"""

import inspect
import os
import pickle
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

GENSIM_PYTHON = "TOPICFLOW_GENSIM_PYTHON"
RELEASE_PYTHON = "TOPICFLOW_RELEASE_PYTHON"
MALLET = "TOPICFLOW_MALLET"


def require_peer(variable):
    """Return the executable that the environment variable names. If it is unset, skip the calling test."""
    if not os.environ.get(variable):
        import pytest

        pytest.skip(f"{variable} is not set")
    return os.environ[variable]


def call_in_gensim(function, *args, **kwargs):
    """Return `function(*args, **kwargs)`, evaluated in gensim's environment. See `call_in_interpreter`."""
    return call_in_interpreter(require_peer(GENSIM_PYTHON), function, *args, **kwargs)


def call_in_interpreter(python, function, /, *args, **kwargs):
    """Return `function(*args, **kwargs)`, evaluated in a new process of the interpreter `python`.

    Only the function's source is sent, so it must import what it uses in its body and refer to no global. Arguments
    and the return value are pickled: use built-in types and NumPy arrays.
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "call.pickle")
        path.write_bytes(pickle.dumps((textwrap.dedent(inspect.getsource(function)), function.__name__, args, kwargs)))
        # -I keeps this checkout and PYTHONPATH off the peer's module path.
        run_command([python, "-I", __file__, path])
        return pickle.loads(path.read_bytes())


def run_mallet(*arguments, cwd=None):
    """Run MALLET and return its output."""
    return run_command([require_peer(MALLET), *arguments], cwd=cwd, env=get_mallet_environment())


def get_mallet_environment():
    """Return an environment in which MALLET finds the Java runtime that is installed beside it, if there is one."""
    return os.environ | {"PATH": f"{Path(require_peer(MALLET)).parent}{os.pathsep}{os.environ['PATH']}"}


def run_command(command, **options):
    """Return the command's standard output and error, or raise RuntimeError with them if it fails."""
    process = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if process.returncode:
        raise RuntimeError(f"{command[0]} exited with status {process.returncode}:\n{process.stdout}")
    return process.stdout


def _evaluate_call(path):
    source, name, args, kwargs = pickle.loads(path.read_bytes())
    namespace = {"__name__": "__main__"}
    exec(compile(source, name, "exec"), namespace)
    path.write_bytes(pickle.dumps(namespace[name](*args, **kwargs)))


if __name__ == "__main__":
    _evaluate_call(Path(sys.argv[1]))
