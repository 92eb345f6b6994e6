from importlib import import_module

import pytest

from tests.benchmarks.__main__ import find_benchmarks


@pytest.mark.parametrize(("subject", "name"), find_benchmarks())
def test_benchmark_imports(subject, name):
    assert callable(import_module(f"tests.benchmarks.{subject}.{name}").run_benchmark)
