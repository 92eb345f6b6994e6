"""The HTML report, and the HTTP server that shows the same page for the whole corpus."""

from importlib.util import find_spec

import topicflow as tf
from topicflow_report.stage import build_report
lazy from topicflow_report.server import run_server


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [build_report]


@tf.hookimpl
def topicflow_serve(result: tf.Result, host: str, port: int) -> bool:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise tf.UserError(tf.format_missing_extra("topicflow serve", "serve"))
    run_server(result, host, port)
    return True
