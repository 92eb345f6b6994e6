"""The server as a subprocess or a thread, for tests and benchmarks."""

import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

lazy import uvicorn

import topicflow as tf
lazy from topicflow_report.server import application


@contextmanager
def serve_result(result_directory: Path) -> Iterator[str]:
    """Serve a saved result on a free port of 127.0.0.1, and yield the server's URL."""
    command = [sys.executable, "-m", "topicflow", "serve", str(result_directory), "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            output = ""
            while not (match := re.search(r"Serving at (\S+)", output)):
                line = process.stderr.readline()
                assert line, f"the server exited with this output: {output}"
                output += line
            # Drain stderr, because the server blocks if the pipe's buffer fills.
            stderr_thread = Thread(target=sys.stderr.writelines, args=[process.stderr])
            stderr_thread.start()
            yield match[1]
        finally:
            process.kill()
        stderr_thread.join()


@contextmanager
def serve_in_thread(result_directory: Path) -> Iterator[str]:
    """Like `serve_result`, without the start-up time of a process."""
    server = uvicorn.Server(uvicorn.Config(application(tf.load(result_directory)), log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := Thread(target=server.run, args=[[listener]])).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()
