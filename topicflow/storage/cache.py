"""The cache: `joblib.Memory` over a store backend that holds segments instead of pickles."""

import json
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import joblib
from filelock import FileLock, Timeout
from joblib._store_backends import FileSystemStoreBackend
from platformdirs import user_cache_path

from topicflow.artifacts.base import Artifact
from topicflow.errors import UserError
from topicflow.formatting import format_count
from topicflow.log import logger
from topicflow.storage.atomic import TEMPORARY_PREFIX, atomic_write, delete_files
from topicflow.storage.segment import SUFFIX, Segment

OUTPUT_FILE = f"output{SUFFIX}"
ABANDONED_AFTER_SECONDS = 60
"""An active writer modifies its temporary file more often than this."""

type Computed = tuple[Artifact, dict[str, Any]]
"""An artifact and the metadata of its segment."""
type Validator = Callable[[dict[str, Any]], bool]
"""Decides from a segment's metadata whether its entry is still valid."""


def get_cache_directory() -> Path:
    """Return the directory that `TOPICFLOW_CACHE` names, or else the user's default one."""
    return Path(os.environ.get("TOPICFLOW_CACHE") or user_cache_path("topicflow", appauthor=False)).expanduser()


def _compute_entry(key: str, compute: Callable[[], Computed]) -> Computed:
    return compute()


class _SegmentBackend(FileSystemStoreBackend):
    """Keeps the segment that was last read or written, because joblib returns only the computed value."""

    segment: Segment
    is_valid: Validator

    def contains_item(self, call_id: tuple[str, str]) -> bool:
        try:
            (segment := Segment(Path(self.location, *call_id, OUTPUT_FILE))).verify()
        except FileNotFoundError:
            return False
        except UserError as error:
            logger.warning(f"A cache entry is unusable and will be recomputed ({str(error).partition('. ')[0]}).")
            return False
        if is_valid := self.is_valid(segment.metadata):
            self.segment = segment  # an invalid one must be unmapped before it is replaced
        return is_valid

    def load_item(self, call_id: tuple[str, str], **_: Any) -> None:
        with suppress(OSError):
            os.utime(self.segment.path)  # pruning uses the time of last use

    def dump_item(self, call_id: tuple[str, str], item: Computed, **_: Any) -> None:
        (directory := Path(self.location, *call_id)).mkdir(parents=True, exist_ok=True)
        self.segment = Segment.write(directory / OUTPUT_FILE, *item)

    def store_metadata(self, call_id: tuple[str, str], metadata: object) -> None:
        """Store nothing: the segment has its own metadata."""

    def store_cached_func_code(self, call_id: list[str], func_code: str | None = None) -> None:
        """Store nothing: the key covers the code, and joblib would delete every entry if its copy were corrupt."""

    def get_cached_func_code(self, call_id: list[str]) -> str:
        return str(joblib.func_inspect.get_func_code(_compute_entry)[0])


joblib.register_store_backend("topicflow", _SegmentBackend)


@dataclass(frozen=True)
class CacheEntry:
    """A finished entry or a checkpoint."""

    path: Path
    size: int
    last_used: float


class Cache:
    """Artifacts by key, checkpoints, and the last recipe of each step. Several processes may share it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._thread_locks: dict[str, Lock] = {}

    @classmethod
    def open(cls, *, persistent: bool = True) -> Cache:
        """Return the user's cache, or a temporary one if that is not writable or `persistent` is false."""
        if persistent:
            try:
                (directory := get_cache_directory()).mkdir(mode=0o700, parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=directory).close()
                cls(directory)._delete_pending_files([])
                return cls(directory)
            except OSError as error:
                logger.warning(f"Running without a cache ({error}). Set TOPICFLOW_CACHE to a writable directory.")
        cache = cls(Path(tempfile.mkdtemp(prefix="topicflow-")))
        weakref.finalize(cache, _remove_directory, cache.directory, os.getpid())
        return cache

    def get_or_compute(self, key: str, compute: Callable[[], Computed], is_valid: Validator) -> Segment:
        """Return the entry for `key`, calling `compute` if there is none. Concurrent callers wait for the first."""
        memoized = self._memoize(is_valid)
        with self._lock_key(key):
            memoized(key, compute)
            self.get_checkpoint_path(key).unlink(missing_ok=True)
        return memoized.store_backend.segment

    def find_entry(self, key: str, is_valid: Validator) -> Segment | None:
        """Return the entry for `key`, or None."""
        memoized = self._memoize(is_valid)
        return memoized.store_backend.segment if memoized.check_call_in_cache(key, None) else None

    def get_checkpoint_path(self, key: str) -> Path:
        """Return the path of the checkpoint for `key`, which may not exist."""
        return self._get_path("checkpoints", key + SUFFIX)

    def read_recipe(self, name: str) -> dict[str, Any]:
        """Return the recipe that was last written under `name`. It only explains reruns, so a corrupt one is empty."""
        with suppress(OSError, ValueError):
            return dict(json.loads(self._get_path("history", f"{name}.json").read_bytes()))
        return {}

    def write_recipe(self, name: str, recipe: dict[str, Any]) -> None:
        """Store `recipe` under `name`."""
        with atomic_write(self._get_path("history", f"{name}.json"), durable=False) as temporary_path:
            temporary_path.write_text(json.dumps(recipe), "utf-8")

    def list_entries(self) -> list[CacheEntry]:
        """Return the finished entries and checkpoints, the most recently used first."""
        entries = []
        for path in self._find_files(f"[!.]*{SUFFIX}"):
            with suppress(FileNotFoundError):
                entries.append(CacheEntry(path, (stat := path.stat()).st_size, stat.st_mtime))
        return sorted(entries, key=lambda entry: -entry.last_used)

    def remove_entries(self, entries: Iterable[CacheEntry]) -> None:
        """Delete `entries`, and the temporary files of killed runs. An open entry stays readable."""
        if remaining := self._delete_pending_files([entry.path for entry in entries]):
            logger.warning(f"{format_count(len(remaining), 'cache file')} in use will be deleted by a later run.")
        for path in self._find_files(f"{TEMPORARY_PREFIX}*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - ABANDONED_AFTER_SECONDS:
                    path.unlink()

    def _delete_pending_files(self, paths: list[Path]) -> list[Path]:
        """Delete `paths` and the files that earlier calls could not, and return those that still remain."""
        paths = [
            *paths,
            *(self.directory / marker.name.replace(",", "/") for marker in self.directory.glob("pending/*")),
        ]
        remaining = delete_files(paths)
        for path in paths:
            marker = self._get_path("pending", path.relative_to(self.directory).as_posix().replace("/", ","))
            if path in remaining:
                marker.touch()
            else:
                marker.unlink(missing_ok=True)
        return remaining

    def _find_files(self, pattern: str) -> list[Path]:
        return [path for name in ("joblib", "checkpoints") for path in (self.directory / name).rglob(pattern)]

    def _memoize(self, is_valid: Validator) -> Any:
        memory = joblib.Memory(self.directory / "joblib", backend="topicflow", verbose=0)
        memory.store_backend.is_valid = is_valid
        return memory.cache(_compute_entry, ignore=["compute"])

    @contextmanager
    def _lock_key(self, key: str) -> Iterator[None]:
        # The steps of one run wait on the thread lock, which needs neither polling nor a message.
        with self._thread_locks.setdefault(key, Lock()):
            lock = FileLock(self._get_path("locks", key))
            try:
                lock.acquire(timeout=2)
            except Timeout:
                logger.info("Waiting for another run that is computing the same step.")
                lock.acquire()
            try:
                yield
            finally:
                lock.release()

    def _get_path(self, subdirectory: str, name: str) -> Path:
        (self.directory / subdirectory).mkdir(exist_ok=True)
        return self.directory / subdirectory / name


def _remove_directory(directory: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # not in a forked child
        shutil.rmtree(directory, ignore_errors=True)
