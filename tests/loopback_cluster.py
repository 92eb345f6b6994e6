"""A real Dask scheduler and worker processes, all bound to 127.0.0.1."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager

lazy from distributed import Client

# Without --host, a scheduler or worker determines its own address by connecting to a public one.
LOOPBACK_ARGUMENTS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
STARTUP_TIMEOUT_SECONDS = 90


def find_free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def start_loopback_cluster(worker_count):
    """Yield the scheduler's address and the worker processes, in shard assignment order."""
    address = find_free_address()
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())

        def start_process(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_ARGUMENTS]
            process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start_process("scheduler", "--port", address.rpartition(":")[2])
        workers = [start_process("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(worker_count)]
        with Client(address, timeout=STARTUP_TIMEOUT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(worker_count, timeout=STARTUP_TIMEOUT_SECONDS)
            pids = [pid for _, pid in sorted(client.run(os.getpid).items())]
        yield address, sorted(workers, key=lambda process: pids.index(process.pid))
