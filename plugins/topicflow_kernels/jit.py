"""The decorators with which every kernel is compiled.

`@jit` marks a function that Python calls, and `@inline` a helper that only kernels call. This module uses private
parts of Numba's dispatcher and cache; tests/kernels/test_numba_contract.py checks each assumption about them.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, overload

import numpy as np
from numba import types
from numba.core import caching, config, registry
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

# Numba's type stubs omit the private members used below.
_Dispatcher: Any = registry.CPUDispatcher
_config: Any = config
_caching: Any = caching

_COMPILE_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_EXTERNAL_PACKAGES = {"builtins", "llvmlite", "math", "numba", "numpy"}

# A process forked while another thread holds the compiler lock would deadlock on it.
if sys.platform != "win32":
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@overload
def jit[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def jit[F: Callable[..., Any]](*, fastmath: bool | set[str] = False, allocates: bool = True) -> Callable[[F], F]: ...
def jit(function: Any = None, /, *, fastmath: bool | set[str] = False, allocates: bool = True) -> Any:
    """Compile a kernel on its first call, cache it on disk, and run it without the GIL.

    Read-only and writable arrays share one specialization, so a write to a read-only array is rejected only under
    NUMBA_BOUNDSCHECK=1. Division by zero follows NumPy.

    Args:
        function: The kernel, when the decorator is used without options.
        fastmath: Let LLVM reorder float operations. Sums then vectorize, and their last bits depend on the CPU.
        allocates: False for a kernel that neither allocates nor returns arrays, which disables reference counting.

    Returns:
        The kernel's dispatcher, or a decorator if `function` is omitted.
    """
    if function is None:
        return functools.partial(jit, fastmath=fastmath, allocates=allocates)
    options = {"nopython": True, "nogil": True, "fastmath": fastmath, "_nrt": allocates, **_COMPILE_OPTIONS}
    return _Kernel(function, targetoptions=options)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Return `function`, registered to be inlined into each calling kernel with that kernel's options."""
    return register_jitable(forceinline=True, **_COMPILE_OPTIONS)(function)


class _Kernel(_Dispatcher):
    """A dispatcher that uses `_DiskCache` and compiles one specialization for read-only and writable arrays."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cache = _DiskCache(self.py_func)
        self._python_call = threading.local()

    def _compile_for_args(self, *args: Any) -> Any:
        self._python_call.is_pending = not _config.BOUNDSCHECK
        return super()._compile_for_args(*args)

    def compile(self, sig: Any) -> Any:
        if not vars(self._python_call).pop("is_pending", False):
            return super().compile(sig)
        writable_signature = tuple(map(_to_writable_type, sig))
        with global_compiler_lock:
            entry_point = super().compile(writable_signature)
            if writable_signature != sig and sig not in self._aliased_signatures:
                self._aliased_signatures.add(sig)
                self._insert([argument._code for argument in sig], entry_point, False)
        return entry_point

    @functools.cached_property
    def _aliased_signatures(self) -> set[Any]:
        return set()

    def __reduce__(self) -> str:
        """Pickle by qualified name, so that the workers of a cluster use their own disk cache."""
        return self.py_func.__qualname__


def _to_writable_type(argument: Any) -> Any:
    if isinstance(argument, types.Array):
        return argument.copy(readonly=False)
    if isinstance(argument, types.Tuple | types.UniTuple | types.NamedTuple | types.NamedUniTuple):
        return types.BaseTuple.from_types(
            [_to_writable_type(x) for x in argument.types], getattr(argument, "instance_class", None)
        )
    return argument


class _PreferredDirectoryCache(_caching.FunctionCache):
    """The cache in Numba's preferred directory, even if that is read-only, as in a precompiled container image."""

    class _impl_class(_caching.CompileResultCacheImpl):
        _locator_classes = tuple(
            type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
            for locator in (_caching.UserProvidedCacheLocator, _caching.InTreeCacheLocator)
        )


class _DiskCache:
    """Numba's cache, keyed by all code that a kernel reaches. Saving is skipped if no directory is writable."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's `load_overload` first imports the whole compiler, which takes longer than the load.
        rtsys.initialize(context)
        for cache_class in _PreferredDirectoryCache, _caching.FunctionCache:
            cache = self._open_cache(cache_class, signature, context.codegen())
            with contextlib.suppress(OSError):
                if compiled := cache and cache._load_overload(signature, context):
                    return compiled
        _log_compilation_once()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if cache := self._open_cache(_caching.FunctionCache, signature, compiled.library.codegen):
            with contextlib.suppress(OSError):
                cache.save_overload(signature, compiled)

    def _open_cache(self, cache_class: Any, signature: Any, codegen: Any) -> Any:
        try:
            cache = cache_class(self.function)
        except RuntimeError:  # no cache directory is usable
            return None
        # One index file per variant and code version. Concurrent writers to a shared index can overwrite each
        # other's entries, and a stale index can refer to types that no longer exist.
        variant = cache._index_key(signature, codegen)[:2], _get_closure_values(self.function), _config.BOUNDSCHECK
        stamp = _hash_content(repr((variant, sorted(_iter_dependency_digests(self.function, set())))))
        cache._cache_file = _caching.IndexDataCacheFile(cache.cache_path, f"{cache._impl.filename_base}.{stamp}", stamp)
        return cache


@functools.cache
def _log_compilation_once() -> None:
    logging.getLogger("topicflow").info("Compiling the kernels that this needs. Later runs reuse them.")


def _iter_dependency_digests(function: FunctionType, visited: set[FunctionType]) -> Iterator[str]:
    """Yield digests of the source files and constants that determine the machine code of `function`."""
    visited.add(function)
    yield _hash_file(__file__)
    yield _hash_file(function.__code__.co_filename)
    for value in _get_referenced_values(function):
        value = inspect.unwrap(value) if callable(value) else value
        if isinstance(value, FunctionType) and value not in visited and _is_tracked_module(value.__module__):
            yield from _iter_dependency_digests(value, visited)
        elif isinstance(value, np.ndarray):
            yield _hash_content(value.tobytes())
        elif isinstance(value, int | float | str | np.generic | tuple):
            yield repr(value)
        elif isinstance(value, type) and issubclass(value, tuple):
            yield repr(getattr(value, "_fields", ()))


def _get_referenced_values(function: FunctionType) -> list[Any]:
    names = set(_iter_referenced_names(function.__code__))
    values = [function.__globals__[name] for name in names & function.__globals__.keys()] + _get_closure_values(
        function
    )
    modules = [vars(x) for x in values if isinstance(x, ModuleType) and _is_tracked_module(x.__name__)]
    return values + [module[name] for module in modules for name in names & module.keys()]


def _iter_referenced_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_referenced_names(constant)


def _get_closure_values(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _is_tracked_module(module: str | None) -> bool:
    return module is not None and module.partition(".")[0] not in _EXTERNAL_PACKAGES


@functools.cache
def _hash_file(name: str) -> str:
    path = Path(name)
    return _hash_content(path.read_bytes() if path.is_file() else name)


def _hash_content(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]
