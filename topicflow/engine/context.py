"""The services that a run provides to a stage. They are outside the cache key, so must not affect its output."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import DTypeLike

from topicflow.artifacts.arrays import Array, allocate_scratch_array
from topicflow.artifacts.base import Artifact
from topicflow.engine.executors import Executor, ShardPool, ThreadExecutor
from topicflow.errors import UserError
from topicflow.progress import show_progress
lazy from topicflow.engine.memory import get_available_memory

MIN_CHECKED_BYTES = 64 << 20

type Call = tuple[tuple[Artifact, ...], Mapping[str, Any]]
"""The inputs and options of one run of a stage."""


class Context:
    """Passed to a stage that has a parameter of this type. Outside a run, use `Context(threads=2)`."""

    def __init__(self, threads: int = 1, executor: Executor | None = None) -> None:
        self.executor = executor or ThreadExecutor(threads)
        self.threads = self.executor.threads
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        """Report `text` to the user. It is stored with the result, so it must not contain an absolute path."""
        self.notes.append(text)

    def progress(
        self, label: str, total: float | None = None, unit: str = "steps"
    ) -> AbstractContextManager[Callable[[float], None]]:
        """Show a progress bar: `with ctx.progress("Sampling", 200, "sweeps") as advance: advance(1)`."""
        return show_progress(label, total, unit)

    def map[T](self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        """Lazily yield `function(item, *shared)` for each item, in order, computed on threads or a cluster."""
        return self.executor.map(function, items, *shared)

    def crew(self, shards: Sequence[Any]) -> AbstractContextManager[ShardPool]:
        """Distribute mutable `shards` to the workers, where they stay for many calls of the pool's `map`."""
        return self.executor.crew(shards)

    def array(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        """Return writable zeros, backed by a temporary file if they are large."""
        return allocate_scratch_array(shape, dtype)

    def require_memory(self, size: float, advice: str) -> None:
        """Raise UserError if fewer than `size` bytes are available. `advice` tells the user what to change."""
        if size > MIN_CHECKED_BYTES and size > (available := get_available_memory()):
            raise UserError(
                f"this needs about {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is available; {advice}"
            )

    def checkpoint(self, state: Callable[[], Artifact]) -> None:
        """Offer a state to resume from. Call this often: `state` is called and stored only at intervals."""

    def resume(self) -> Any:
        """Return the last state that an interrupted run with the same cache key stored, or None."""
        return None

    def collect(self, hook: str) -> list[Any]:
        """Return all items that the plugins return from a `hook` such as `topicflow_formats`; outside a run, none."""
        return []

    def run(self, stage: str, /, *inputs: Artifact, **options: Any) -> Any:
        """Run another stage through the cache, and return its artifact."""
        raise RuntimeError(f"this context is outside a run; use tf.call to run a stage that needs {stage!r}")

    def run_many(self, stage: str, calls: Sequence[Call]) -> list[Any]:
        """Return the artifact of `run` for each pair of inputs and options. A cluster runs the calls in parallel."""
        artifacts = []
        with self.progress(stage, len(calls), "runs") as advance:
            for inputs, options in calls:
                artifacts.append(self.run(stage, *inputs, **options))
                advance(1)
        return artifacts
