"""Execution of a workflow's shards on a Dask cluster."""

from contextlib import AbstractContextManager
from importlib.util import find_spec

import topicflow as tf
lazy from topicflow_dask.executor import open_executor


@tf.hookimpl
def topicflow_workers(scheduler: str, plugins: list[str]) -> AbstractContextManager[tf.Executor]:
    if not find_spec("distributed"):
        raise tf.UserError(tf.format_missing_extra("--scheduler", "dask"))
    return open_executor(scheduler, plugins)
