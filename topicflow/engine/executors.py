"""Executors run a stage's shards. This one uses threads; a plugin may provide a cluster instead."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from queue import SimpleQueue
from threading import Thread
from typing import Any, Protocol

lazy import pyarrow
lazy from threadpoolctl import threadpool_limits

from topicflow.errors import UserError

MAX_THREADS = 1024


@dataclass
class Resident[T]:
    """A value that passes from one call of `ShardPool.map` to later calls, without passing through the caller.

    A shard returns it anywhere in its result, and the caller includes it in later arguments. Only shards may read
    `value`: a cluster leaves it on its worker, from which other workers fetch it. A shard may mutate `value` only if
    it is the only reader and the caller discards this resident after the call.
    """

    value: T


class ShardPool(Protocol):
    """Mutable shards that stay on their workers between calls."""

    def map[T](self, function: Callable[..., T], arguments: Sequence[Any], *shared: Any) -> list[T]:
        """Return `function(shard, argument, *shared)` for each shard and its element of `arguments`.

        On a cluster the arguments and results are copies, so only a shard can be modified in place.

        Raises:
            WorkerLostError: A worker died. The runner then restarts the stage from its checkpoint.
        """


class Executor(Protocol):
    """Runs functions on threads or on a cluster. `Context` documents the methods."""

    threads: int
    remote: bool

    def map[T](self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]: ...

    def crew(self, shards: Sequence[Any]) -> AbstractContextManager[ShardPool]: ...


class ThreadExecutor:
    """Runs functions on this machine. No pool outlives a call, so forks and concurrent callers share no state."""

    remote = False

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def map[T](self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        items = iter(items)
        first_items = list(islice(items, 0 if self.threads == 1 else 2))
        is_serial, items = len(first_items) < 2, chain(iter(first_items), items)  # one item is not worth a thread
        del first_items
        if is_serial:
            yield from (function(item, *shared) for item in items)
            return
        pool = ThreadPoolExecutor(self.threads)
        try:
            yield from iterate_results((pool.submit(function, item, *shared) for item in items), self.threads + 1)
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def crew(self, shards: Sequence[Any]) -> Iterator[ShardPool]:
        with closing(_ThreadShardPool(shards, min(self.threads, len(shards)) - 1)) as pool:
            yield pool


def create_thread_executor(threads: int | None) -> ThreadExecutor:
    """Return an executor with `threads` threads, by default one per available core."""
    if threads is not None and (type(threads) is not int or not 1 <= threads <= MAX_THREADS):
        raise UserError(f"threads must be an integer from 1 to {MAX_THREADS}; it is {threads!r}")
    return ThreadExecutor(threads or os.process_cpu_count() or 1)


@contextmanager
def limit_library_threads(threads: int) -> Iterator[None]:
    """Limit the process-wide thread pools of Arrow, and of the loaded BLAS and OpenMP libraries, within the block."""
    if threads >= (os.process_cpu_count() or 1):
        yield
        return
    arrow_threads = pyarrow.cpu_count()
    pyarrow.set_cpu_count(threads)
    try:
        with threadpool_limits(threads):
            yield
    finally:
        pyarrow.set_cpu_count(arrow_threads)


def iterate_results(futures: Iterable[Any], max_pending: int) -> Iterator[Any]:
    """Yield the results of lazily submitted `futures` in order, with at most `max_pending` submitted ahead."""
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > max_pending:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _ThreadShardPool:
    """A call may take under a millisecond, so the threads wait on plain queues, which cost less than futures."""

    def __init__(self, shards: Sequence[Any], thread_count: int) -> None:
        self._shards, self._tasks = shards, SimpleQueue[Callable[[], None] | None]()
        self._threads = [Thread(target=self._run_tasks, daemon=True) for _ in range(thread_count)]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()

    def map[T](self, function: Callable[..., T], arguments: Sequence[Any], *shared: Any) -> list[T]:
        results: list[Any] = [None] * len(self._shards)
        pending, outcomes = list(reversed(range(len(results)))), SimpleQueue[BaseException | None]()

        def process_shards() -> None:
            try:
                while (index := _pop_or_none(pending)) is not None:
                    results[index] = function(self._shards[index], arguments[index], *shared)
                outcomes.put(None)
            except BaseException as error:
                pending.clear()  # after an error or Ctrl-C, no thread starts another shard
                outcomes.put(error)

        for _ in self._threads:
            self._tasks.put(process_shards)
        process_shards()  # using the calling thread saves one wake-up per call
        for _ in range(len(self._threads) + 1):
            if error := outcomes.get():
                raise error
        return results

    def _run_tasks(self) -> None:
        for task in iter(self._tasks.get, None):
            task()


def _pop_or_none(indices: list[int]) -> int | None:
    try:
        return indices.pop()
    except IndexError:
        return None
