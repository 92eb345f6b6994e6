"""Loading sentence-transformers models at a recorded revision, from the Hugging Face Hub or from a directory."""

import atexit
import gc
import os
import threading
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import MinLen
from xxhash import xxh3_64
lazy import huggingface_hub
lazy import sentence_transformers
lazy from pydantic import AfterValidator
lazy from transformers.utils import logging as transformers_logging

import topicflow as tf

type ModelClass = Literal["SentenceTransformer", "CrossEncoder"]

TRUST_VARIABLE = "TOPICFLOW_TRUST_MODEL_CODE"
MODELS_VARIABLE = "TOPICFLOW_MODELS"
_DEFAULT_ORGANIZATIONS = {"SentenceTransformer": "sentence-transformers", "CrossEncoder": "cross-encoder"}
_DIRECTORY_REVISION_PREFIX = "files-"
_CONFIGURATION_FILES = ["config.json", "modules.json"]
_LOADING_LOCK = threading.Lock()


def pin_directory(name: str) -> str:
    """Return `PATH@REVISION` if `name` is a directory, so that the cache key changes with the model's files."""
    if name == "auto" or not (directory := Path(name).expanduser()).is_dir():
        return name
    return f"{directory.absolute()}@{_hash_directory(directory)}"


type ModelName = Annotated[str, MinLen(1), AfterValidator(pin_directory)]
"""The type of an option that names a model: a Hub repository, optionally with `@REVISION`, or a directory."""


class ModelReference(tf.Artifact):
    """One revision of a model."""

    name: str
    """A Hub repository, or the absolute path of a directory."""
    revision: str
    """A commit hash, or for a directory `files-` and a digest of its files."""
    model_class: ModelClass

    @classmethod
    def resolve(cls, name: str, model_class: ModelClass) -> ModelReference:
        """Return the reference for an option's value, and download the model unless it is in the Hub's local cache.

        Raises:
            UserError: The model does not exist, cannot be downloaded or cannot be loaded.
        """
        name = pin_directory(name)
        path, revision = name.rsplit("@", 1) if "@" in name else (name, "main")
        if not revision.startswith(_DIRECTORY_REVISION_PREFIX):
            if path.startswith((".", "~")) or Path(path).is_absolute():
                raise tf.UserError(f"the model directory {path!r} does not exist")
            path = path if "/" in path else f"{_DEFAULT_ORGANIZATIONS[model_class]}/{path}"
            revision = _resolve_commit(path, revision)
        reference = cls(name=path, revision=revision, model_class=model_class)
        reference.download()
        return reference

    @property
    def is_directory(self) -> bool:
        """Whether the model came from a directory."""
        return self.revision.startswith(_DIRECTORY_REVISION_PREFIX)

    def download(self) -> None:
        """Download the model, unless it is on this machine."""
        try:
            self.load()
        except _NotDownloadedError:
            _create_model(self.model_class, self.name, self.revision, local_files_only=False)

    def load(self) -> Any:
        """Return the model, from local files only. It is on a GPU if there is one."""
        with _LOADING_LOCK:
            return _load_model(self.model_class, self.name, self.revision, os.environ.get(TRUST_VARIABLE))

    def format_summary(self) -> str:
        return f"{Path(self.name).name if self.is_directory else self.name}@{self.revision[:12]}"


class _NotDownloadedError(tf.UserError):
    """A model of the Hub is not in the local cache."""


def _require_extra() -> None:
    if not find_spec("sentence_transformers"):
        raise tf.UserError(tf.format_missing_extra("running an embedding or reranking model", "embeddings"))


def _resolve_commit(name: str, revision: str) -> str:
    """Return the commit hash of `revision`. A revision in the local cache needs no network."""
    _require_extra()
    try:
        for file_name in _CONFIGURATION_FILES:
            if isinstance(path := huggingface_hub.try_to_load_from_cache(name, file_name, revision=revision), str):
                return Path(path).parent.name
        # A snapshot's directory is named after its commit.
        return Path(
            huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=_CONFIGURATION_FILES)
        ).name
    except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
        raise tf.UserError(_format_download_error(name, error)) from error


@lru_cache(maxsize=4)
def _load_model(model_class: ModelClass, name: str, revision: str, trust_setting: str | None) -> Any:
    """Load a model once per process. `trust_setting` is only part of the cache key."""
    if revision.startswith(_DIRECTORY_REVISION_PREFIX):
        return _create_model(model_class, str(_find_directory(Path(name), revision)), None, local_files_only=True)
    return _create_model(model_class, name, revision, local_files_only=True)


def _create_model(model_class: ModelClass, name: str, revision: str | None, *, local_files_only: bool) -> Any:
    _require_extra()
    if revision and local_files_only and Path(name).exists():
        raise tf.UserError(f"the local path {name!r} hides the model of that name; use another working directory")
    # The command line skips the final garbage collection, without which PyTorch's Triton reports leaks at exit.
    atexit.unregister(gc.freeze)
    has_progress_bars = transformers_logging.is_progress_bar_enabled()
    if local_files_only:
        transformers_logging.disable_progress_bar()
    try:
        return getattr(sentence_transformers, model_class)(
            name,
            revision=revision,
            local_files_only=local_files_only,
            trust_remote_code=os.environ.get(TRUST_VARIABLE) == "1",
            use_kernels=False,  # kernels are code that the library would download
        )
    except Exception as error:  # a malformed model raises the exceptions of several libraries
        if "trust_remote_code" in str(error):
            fix = f"if you trust it, set the environment variable {TRUST_VARIABLE}=1"
            raise tf.UserError(f"the model {name!r} needs to run its own code; {fix}") from error
        if revision is None:
            raise tf.UserError(f"the directory {name!r} holds no usable model: {_get_first_line(error)}") from error
        if not local_files_only:
            raise tf.UserError(_format_download_error(name, error)) from error
        raise _NotDownloadedError(
            f"the model {name!r} (revision {revision[:12]}) is not on this machine; "
            "`topicflow download-models RESULT` downloads it"
        ) from error
    finally:
        if has_progress_bars:
            transformers_logging.enable_progress_bar()


def _find_directory(recorded: Path, revision: str) -> Path:
    """Return `recorded`, or the directory with its name in `$TOPICFLOW_MODELS`, whichever has this `revision`."""
    candidates = [recorded, *([Path(parent, recorded.name)] if (parent := os.environ.get(MODELS_VARIABLE)) else [])]
    for directory in candidates:
        if directory.is_dir() and _hash_directory(directory) == revision:
            return directory
    problem = "has changed since the result was fitted" if recorded.is_dir() else "does not exist"
    raise tf.UserError(
        f"the model directory {str(recorded)!r} {problem}; "
        f"set {MODELS_VARIABLE} to a directory that contains the original {recorded.name!r}, or fit again"
    )


def _hash_directory(directory: Path) -> str:
    digest = xxh3_64()
    for path in sorted(directory.rglob("*")):
        relative = path.relative_to(directory)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            digest.update(relative.as_posix().encode())
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
    return _DIRECTORY_REVISION_PREFIX + digest.hexdigest()


def _format_download_error(name: str, error: Exception) -> str:
    return (
        f"the model {name!r} is not a directory, and cannot be downloaded from the Hugging Face Hub; "
        f"check its name and the network connection ({_get_first_line(error)})"
    )


def _get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
