"""A local plugin that reads the docstrings of the standard library, without importing any of it."""

import ast
import platform
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import topicflow as tf

EXCLUDED_PACKAGES = {"test", "tests", "idlelib", "lib2to3", "encodings", "turtledemo", "pydoc_data"}


@tf.stage("stdlib-docstrings")
def read_stdlib_docstrings(*, min_words: int = 20, python: str = platform.python_version()) -> tf.Corpus:
    """Read one document for each module, class and function of the standard library.

    Args:
        min_words: Docstrings with fewer words are skipped.
        python: The interpreter's version. It is an option so that it is part of the cache key.
    """
    library, texts = Path(sysconfig.get_path("stdlib")), {}
    for name in sorted(sys.stdlib_module_names - EXCLUDED_PACKAGES):
        for file in sorted([*library.glob(f"{name}.py"), *library.glob(f"{name}/**/*.py")]):
            if EXCLUDED_PACKAGES.isdisjoint(parts := file.relative_to(library).with_suffix("").parts):
                texts |= dict(_iter_docstrings(ast.parse(file.read_bytes()), ".".join(parts).removesuffix(".__init__")))
    selected = {name: text for name, text in texts.items() if len(text.split()) >= min_words}
    return tf.Corpus.of(selected.values(), selected)


def _iter_docstrings(node: ast.Module | ast.ClassDef | ast.FunctionDef, name: str) -> Iterator[tuple[str, str]]:
    yield name, ast.get_docstring(node) or ""
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef) and not child.name.startswith("_"):
            yield from _iter_docstrings(child, f"{name}.{child.name}")


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [read_stdlib_docstrings]
