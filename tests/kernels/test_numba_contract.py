"""The private Numba behavior that `topicflow_kernels.jit` relies on. A failure identifies what an upgrade changed."""

import inspect
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching, config, registry

from topicflow_kernels import jit

SIGNATURE = (numba.int64,)


def increment(x):
    return x + 1


def get_first_element(values):
    return values[0]


def allocate_array():
    return np.zeros(1)


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))  # Numba reloads its configuration before it compiles
    config.reload_config()
    yield tmp_path
    monkeypatch.undo()
    config.reload_config()


@pytest.mark.parametrize(
    ("function", "expected_parameters"),
    [
        (caching.FunctionCache._load_overload, ["self", "sig", "target_context"]),
        (caching.FunctionCache.save_overload, ["self", "sig", "data"]),
        (caching.FunctionCache._index_key, ["self", "sig", "codegen"]),
        (caching.IndexDataCacheFile, ["cache_path", "filename_base", "source_stamp"]),
        (registry.CPUDispatcher.compile, ["self", "sig"]),
    ],
)
def test_private_functions_keep_their_parameters(function, expected_parameters):
    assert list(inspect.signature(function).parameters) == expected_parameters


def test_index_key_starts_with_signature_and_cpu_description():
    codegen = registry.cpu_target.target_context.codegen()
    assert caching.FunctionCache(increment)._index_key(SIGNATURE, codegen)[:2] == (SIGNATURE, codegen.magic_tuple())


def test_dispatcher_saves_and_loads_through_cache_attribute():
    compiled, loaded = jit.jit(increment), jit.jit(increment)
    assert (compiled(1), loaded(1)) == (2, 2)
    assert (compiled._cache_misses[SIGNATURE], compiled._cache_hits[SIGNATURE]) == (1, 0)
    assert (loaded._cache_misses[SIGNATURE], loaded._cache_hits[SIGNATURE]) == (0, 1)


def test_replaced_cache_file_gives_each_signature_its_own_index(cache_directory):
    kernel = jit.jit(increment)
    assert (kernel(1), kernel(1.5)) == (2, 2.5)
    assert len(list(cache_directory.rglob("*.nbi"))) == 2


def test_overridden_locators_select_directory_without_creating_it(cache_directory):
    cache_path = Path(jit._PreferredDirectoryCache(increment).cache_path)
    assert cache_path.parent == cache_directory
    assert not cache_path.exists()
    assert Path(caching.FunctionCache(increment).cache_path) == cache_path


def test_cache_raises_runtime_error_when_no_locator_applies():
    namespace = {}
    exec("def function_without_source_file(): pass", namespace)
    with pytest.raises(RuntimeError, match="no locator"):
        caching.FunctionCache(namespace["function_without_source_file"])


@pytest.mark.skipif(bool(config.BOUNDSCHECK), reason="bounds checking disables signature aliases")
def test_inserted_signature_is_dispatched_without_compiling(monkeypatch):
    kernel, read_only = jit.jit(get_first_element), np.frombuffer(np.ones(1).tobytes())
    assert kernel(read_only) == 1
    monkeypatch.setattr(kernel, "compile", lambda _: pytest.fail("the read-only signature was not registered"))
    assert kernel(read_only) == 1


def test_nrt_option_disables_allocation():
    with pytest.raises(numba.TypingError, match="Only accept returning of array passed into the function"):
        jit.jit(allocates=False)(allocate_array)()
    assert jit.jit(allocate_array)().tolist() == [0]
