"""Running one job: the cache, the stage's context, checkpoints and retries."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.engine.context import Call, Context
from topicflow.engine.executors import Executor, ThreadExecutor
from topicflow.engine.job import Job, JobResult
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.registry import Registry, get_installed_registry
from topicflow.engine.step import validate_options
from topicflow.engine.wiring import bind_inputs
from topicflow.errors import UserError, WorkerLostError
from topicflow.log import logger
from topicflow.storage.segment import Segment, get_segment
lazy from topicflow.storage.cache import Cache, get_cache_directory

CHECKPOINT_INTERVAL_SECONDS = 5.0
MAX_CHECKPOINT_OVERHEAD = 0.02
MAX_ATTEMPTS = 4

type OptionalCache = Cache | None


@dataclass(frozen=True)
class Runner:
    """Runs jobs with the stages of `registry` on `executor`, through `cache` if there is one."""

    registry: Registry
    executor: Executor
    cache: OptionalCache = None
    cancelled: Event = field(default_factory=Event)
    """Once set, the jobs that run on other threads stop at their next shard."""
    memo: dict[str, JobResult] | None = None
    """Without a cache, the results of the jobs that stages request through `ctx.run`, so that steps share them."""

    def run_job(self, job: Job, parent: _JobContext | None = None, precomputed: JobResult | None = None) -> JobResult:
        """Return the result of `job`, from the cache if possible.

        Args:
            job: What to run.
            parent: The context of the stage that requested the job through `ctx.run`.
            precomputed: The result that a cluster's worker has already computed, which is only cached.
        """
        start_time, ctx = time.perf_counter(), _JobContext(self, job, parent, precomputed)
        if parent and self.memo is not None:
            if job.key not in self.memo:
                self.memo[job.key] = self._read_cached_result(job) or self.run_job(job)
            return self.memo[job.key]
        if self.cache is None:
            return JobResult(ctx.compute_artifact(), ctx.notes, False, time.perf_counter() - start_time, {})
        segment = self.cache.get_or_compute(job.key, ctx.compute_entry, self.is_entry_valid)
        if parent:
            parent.nested_code |= {job.stage.name: job.recipe["code"], **segment.metadata["uses"]}
        for artifact in job.inputs.values():
            if source := get_segment(artifact):
                source.release_pages()
        seconds = time.perf_counter() - start_time
        return JobResult(segment.load_artifact(), segment.metadata["notes"], not ctx.has_run, seconds, job.recipe)

    def _read_cached_result(self, job: Job) -> JobResult | None:
        """Return the result of `job` if the user's cache has it, without adding anything to that cache."""
        with suppress(OSError):
            if (directory := get_cache_directory()).is_dir() and (
                segment := Cache(directory).find_entry(job.key, self.is_entry_valid)
            ):
                return JobResult(segment.load_artifact(), segment.metadata["notes"], True, 0.0, job.recipe)
        return None

    def is_entry_valid(self, metadata: dict[str, Any]) -> bool:
        """Return whether the stages that a cache entry's stage ran through `ctx.run` still have the same code."""
        stages = self.registry.stages
        return all(name in stages and stages[name].code_digest == code for name, code in metadata["uses"].items())

    def create_job(self, name: str, inputs: Sequence[Artifact], options: Mapping[str, Any]) -> Job:
        """Return a job without upstream steps for stage `name`, its `inputs` in order and unvalidated `options`."""
        stage = self.registry.get_stage(name)
        no_steps = Pipeline({}, lambda pipeline, step: pipeline[step.name], self)
        return Job(stage, bind_inputs(stage, inputs), validate_options(stage, options), no_steps)

    def call_stage(self, name: str, inputs: Sequence[Artifact], options: Mapping[str, Any]) -> Any:
        """Run stage `name` outside a workflow, and return its artifact."""
        return self.run_and_log(self.create_job(name, inputs, options))

    def run_and_log(self, job: Job) -> Any:
        """Run `job`, log its notes, and return its artifact."""
        result = self.run_job(job)
        for note in result.notes:
            logger.info(note)
        return result.artifact

    def create_context(self) -> Context:
        """Return a context for work that is not a job, such as replaying on new text."""
        return _RunnerContext(self)

    def without_cache(self, memo: dict[str, JobResult] | None = None) -> Runner:
        """Return a runner that does not write the cache, and that reads it only to fill `memo`."""
        return replace(self, cache=None, memo=memo)


class _RunnerContext(Context):
    def __init__(self, runner: Runner) -> None:
        super().__init__(executor=runner.executor)
        self.runner = runner

    def collect(self, hook: str) -> list[Any]:
        return self.runner.registry.collect(hook)

    def run(self, stage: str, /, *inputs: Artifact, **options: Any) -> Any:
        return self.runner.run_job(self.runner.create_job(stage, inputs, options)).artifact


class _JobContext(_RunnerContext):
    def __init__(self, runner: Runner, job: Job, parent: _JobContext | None, precomputed: JobResult | None) -> None:
        super().__init__(runner)
        self.job, self.parent, self.precomputed, self.has_run = job, parent, precomputed, False
        self.nested_code: dict[str, str] = {}
        self._next_checkpoint_time = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS

    def run(self, stage: str, /, *inputs: Artifact, **options: Any) -> Any:
        return self.runner.run_job(self.runner.create_job(stage, inputs, options), self).artifact

    def map[T](self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        for result in super().map(function, items, *shared):
            if self.runner.cancelled.is_set():
                raise CancelledError
            yield result

    def run_many(self, stage: str, calls: Sequence[Call]) -> list[Any]:
        cache = self.runner.cache
        if not (self.executor.remote and cache):
            return super().run_many(stage, calls)
        jobs = [self.runner.create_job(stage, *call) for call in calls]
        missing = [index for index, job in enumerate(jobs) if not cache.find_entry(job.key, self.runner.is_entry_valid)]
        results = self.map(_run_on_worker, (calls[index] for index in missing), stage)
        for index, result in zip(missing, results, strict=True):
            self.runner.run_job(jobs[index], self, result)
        return [self.runner.run_job(job, self).artifact for job in jobs]

    def checkpoint(self, state: Callable[[], Artifact]) -> None:
        if self.runner.cache and (start_time := time.monotonic()) >= self._next_checkpoint_time:
            Segment.write(self.runner.cache.get_checkpoint_path(self.job.key), state(), self._describe_entry())
            interval = max(CHECKPOINT_INTERVAL_SECONDS, (time.monotonic() - start_time) / MAX_CHECKPOINT_OVERHEAD)
            self._next_checkpoint_time = time.monotonic() + interval

    def resume(self) -> Any:
        if self.runner.cache:
            with suppress(FileNotFoundError, UserError):
                (segment := Segment(self.runner.cache.get_checkpoint_path(self.job.key), mapped=False)).verify()
                logger.info(f"Resuming {self.job.stage.name} from its checkpoint.")
                return segment.load_artifact()
        return None

    def compute_artifact(self) -> Artifact:
        """Run the stage, and restart it from its checkpoint if a worker dies."""
        self.has_run = True
        if self.precomputed:
            self.notes = self.precomputed.notes
            return self.precomputed.artifact
        self.job.check_alignment()
        for _ in range(MAX_ATTEMPTS):
            try:
                return self.job.stage.run(self.job.inputs, self.job.options, self, self.job.upstream)
            except WorkerLostError as error:
                logger.warning(f"{error}; resuming from the last checkpoint.")
                self.notes.clear()
        raise UserError(f"workers died {MAX_ATTEMPTS} times in this step; see their logs, and check their memory")

    def compute_entry(self) -> tuple[Artifact, dict[str, Any]]:
        """Return the artifact and the metadata of the job's cache entry."""
        artifact = self.compute_artifact()
        if self.job.describe_options() != self.job.recipe["options"]:
            raise UserError("its input files changed while it ran; run it again")
        return artifact, self._describe_entry()

    def _describe_entry(self) -> dict[str, Any]:
        return {
            "stage": self.job.stage.name,
            "notes": self.notes,
            "uses": self.nested_code,
            "from": self._list_sources(),
        }

    def _list_sources(self) -> list[str]:
        """Return the digests of the artifacts that the entry derives from, by which removing a document finds it."""
        return [*self.job.recipe["inputs"].values(), *(self.parent._list_sources() if self.parent else ())]


def _run_on_worker(call: Call, stage: str) -> JobResult:
    runner = Runner(get_installed_registry(), ThreadExecutor(1))
    return runner.run_job(runner.create_job(stage, *call))
