"""Work in forked processes, which start with this one's imports and kernels."""

import multiprocessing
import os
import sys

import pytest

from topicflow.cli import main

resource = pytest.importorskip("resource", reason="needs fork, signals and limits")


def start_forked(action, *arguments):
    (child := multiprocessing.get_context("fork").Process(target=action, args=arguments)).start()
    return child


def wait_for_exit(child):
    child.join(120)
    child.kill()
    return child.exitcode


def command(*arguments):
    main(list(map(str, arguments)))


def run_with_limit(input_type, size, *arguments):
    """The status and the error message of a command that runs under a resource limit."""

    def run_limited():
        sys.stderr = os.fdopen(writer, "w", 1)
        resource.setrlimit(input_type, (size, size))
        command(*arguments)

    reader, writer = os.pipe()
    child = start_forked(run_limited)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        message = pipe.read().rpartition("Error: ")[2]
    return wait_for_exit(child), message
