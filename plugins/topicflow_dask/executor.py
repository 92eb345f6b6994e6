"""The Dask executor: one task per item for `map`, and one actor per worker for `crew`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from importlib import import_module
from typing import Any

import dask
from distributed import Client, KilledWorker

import topicflow as tf
from topicflow_dask.shard_pool import ActorShardPool

TIMEOUT_SECONDS = 5
_DASK_CONFIG = {
    "distributed.comm.timeouts.connect": TIMEOUT_SECONDS,
    "distributed.admin.large-graph-warning-threshold": "1TB",
}


@contextmanager
def open_executor(address: str, plugin_modules: list[str]) -> Iterator[tf.Executor]:
    """Connect to a Dask scheduler, and yield an executor for its workers.

    Args:
        address: The scheduler's address.
        plugin_modules: The modules that every worker must be able to import.

    Raises:
        UserError: The scheduler is unreachable or has no workers, or a worker lacks a plugin or has a different
            version of topicflow.
    """
    with dask.config.set(_DASK_CONFIG):
        try:
            client = Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False, direct_to_workers=True)
        except (OSError, ValueError, TypeError) as error:
            raise tf.UserError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            executor = DaskExecutor(client)
            for worker, mismatch in client.run(_find_environment_mismatch, plugin_modules, tf.__version__).items():
                if mismatch:
                    raise tf.UserError(f"worker {worker} {mismatch}; install the same packages on every worker")
            yield executor


class DaskExecutor:
    """A `tf.Executor` that runs on the workers of a Dask client."""

    remote = True

    def __init__(self, client: Client) -> None:
        self._client = client
        self.threads = sum(self._get_thread_counts().values())

    def map[T](self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        """Yield `function(item, *shared)` for each item, in order.

        Raises:
            WorkerLostError: Dask stopped retrying a task after its workers died.
        """
        # Dask can recompute a task's result after a worker dies, but not scattered data.
        bound_function = self._client.submit(_BoundFunction, _OpaqueValue((function, shared)), pure=False)
        futures = (
            self._client.submit(_BoundFunction.__call__, bound_function, _OpaqueValue(item), pure=False)
            for item in items
        )
        try:
            yield from tf.iterate_results(futures, 2 * self.threads)
        except KilledWorker as error:
            raise tf.WorkerLostError(f"Worker {error.last_worker.address} died") from None

    def crew(self, shards: Sequence[Any]) -> AbstractContextManager[tf.ShardPool]:
        """Place `shards` on the currently connected workers, until the returned context manager exits."""
        return closing(ActorShardPool(self._client, self._get_thread_counts(), shards))

    def _get_thread_counts(self) -> dict[str, int]:
        """Return the thread count of each connected worker, sorted by worker address."""
        try:
            self._client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise tf.UserError("the Dask scheduler has no workers; start one with `dask worker`") from None
        return dict(sorted(self._client.nthreads().items()))


class _OpaqueValue:
    """A wrapper that prevents Dask from traversing a value for futures and from rebuilding its tuples."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _BoundFunction:
    """A function with its shared trailing arguments, which are transferred once per worker."""

    def __init__(self, function_and_shared: _OpaqueValue) -> None:
        self._function, self._shared = function_and_shared.value

    def __call__(self, item: _OpaqueValue) -> Any:
        return self._function(item.value, *self._shared)


def _find_environment_mismatch(plugin_modules: list[str], client_version: str) -> str | None:
    """Return how this worker's packages differ from the client's, or None if they match."""
    if tf.__version__ != client_version:
        return f"has topicflow {tf.__version__}, but the client has {client_version}"
    for module in plugin_modules:
        try:
            import_module(module)
        except ImportError as error:
            return f"lacks the plugin {module.partition('.')[0].removeprefix('local_')!r} ({error})"
    return None
