"""The base class of everything that has `save` and `load`."""

import pickle
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import topicflow as tf

from .encoding import MAGIC, drop_cached_properties, read_value, trust, write_value
from .files import is_compressed, is_path, open_for_reading, open_for_writing
from .gensim_pickle import read_pickle

_MALFORMED_FILE_ERRORS = (
    pickle.UnpicklingError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


class SaveLoad:
    """Saves an object's attributes in one file, without pickle. Cached properties are not saved."""

    def __init_subclass__(cls) -> None:
        trust(cls)

    def __getstate__(self) -> dict[str, Any]:
        return drop_cached_properties(type(self), vars(self))

    def save(
        self,
        fname_or_handle: Any,
        separately: Iterable[str] | None = None,
        sep_limit: int = 0,
        ignore: Iterable[str] = (),
        pickle_protocol: int | None = None,
    ) -> None:
        """Write the object to a path or a binary file. The extensions .gz, .bz2, .xz and .zst compress it.

        Args:
            fname_or_handle: The destination.
            separately: In gensim, the arrays that can be memory-mapped later. Here all can, as for `sep_limit`.
            sep_limit: See `separately`.
            ignore: The names of attributes to store as None.
            pickle_protocol: Must be None.
        """
        if pickle_protocol is not None:
            raise ValueError(f"pickle_protocol={pickle_protocol} is not supported: save does not use pickle")
        stored = object.__new__(type(self))
        ignored_names = {ignore} if isinstance(ignore, str) else set(ignore or ())
        vars(stored).update(self.__getstate__(), **dict.fromkeys(ignored_names & vars(self).keys()))
        with open_for_writing(fname_or_handle) as file:
            write_value(file, stored)

    @classmethod
    def load(cls, fname: Any, mmap: str | None = None, *, functions: Iterable[Callable[..., Any]] = ()) -> Self:
        """Read an object that this package or gensim saved. No code from the file is run.

        Args:
            fname: A path or a seekable binary file.
            mmap: `r` or `c` maps the arrays instead of reading them.
            functions: Your own functions that the file names, such as a phrase scorer.

        Raises:
            UserError: If the file is malformed, or names a class or function that is not allowed.
            OSError: If `mmap` is given for a compressed file.
        """
        for function in functions:
            trust(function)
        if not isinstance(instance := load_value(fname, mmap), SaveLoad):
            raise tf.UserError(f"{fname} holds a {type(instance).__name__}, not a {cls.__name__}")
        return instance  # type: ignore[return-value]

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        """Complete an object whose attributes come from gensim's pickle at `path`."""


def load_value(source: Any, mmap: str | None = None) -> Any:
    """Return the content of a file in either format. See `SaveLoad.load`."""
    if mmap not in (None, "r", "c", "r+"):
        raise ValueError(f"mmap must be None, 'r', 'c' or 'r+'; it is {mmap!r}")
    if mmap and is_compressed(source):
        raise OSError(f"{source} is compressed, so it cannot be memory-mapped; pass mmap=None")
    with open_for_reading(source) as file:
        start_offset = file.tell()
        try:
            if (header := file.read(len(MAGIC))) == MAGIC:
                return read_value(file, mmap)
            if header.startswith(MAGIC.split()[0]):
                raise ValueError("a later release of topicflow saved it")
            file.seek(start_offset)
            return read_pickle(file, Path(source).expanduser() if is_path(source) else None, mmap)
        except _MALFORMED_FILE_ERRORS as error:
            raise tf.UserError(f"cannot load {source}: {error}") from error
