"""A digest of the code behind a stage, so that editing it, or a module that it imports, reruns it."""

import importlib.util
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import xxhash

from topicflow.storage.segment import hash_json

LIBRARY_DIRECTORIES = {"site-packages", "dist-packages"}

# Matches eager and lazy import statements, also after `;` or `:`. Parsing every file with `ast` would be exact, but
# slows down every start-up; a false match inside a string only adds a dependency.
_IMPORT_STATEMENT = re.compile(
    r"(?:^|[;:])[ \t]*(?:lazy[ \t]+)?(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))", re.MULTILINE
)

# Computed once per function object: a later edit on disk is not the code that this process runs.
_digests: WeakKeyDictionary[Callable[..., Any], str] = WeakKeyDictionary()


def hash_code(function: Callable[..., Any]) -> str:
    """Return a digest of the package that defines `function` and of all that it imports, lazily or not.

    A closure, or a function defined in a notebook, depends on values that no file shows, so its digest is random.
    """
    if function not in _digests:
        package = function.__module__.partition(".")[0]
        origin = Path(getattr(sys.modules.get(package), "__file__", None) or "")
        has_source = origin.is_file() and "<locals>" not in function.__qualname__
        _digests[function] = hash_json(sorted(_hash_dependencies(package, origin))) if has_source else uuid.uuid4().hex
    return _digests[function]


def _hash_dependencies(package: str, origin: Path) -> Iterator[tuple[str, str]]:
    """Yield each transitively imported package with its content digest or, for a library, its installation stamp."""
    pending, visited = [(package, origin)], {package}
    while pending:
        name, origin = pending.pop()
        if name != package and not name.startswith("topicflow") and LIBRARY_DIRECTORIES & set(origin.parts):
            yield name, f"{origin.stat().st_size} {origin.stat().st_mtime_ns}"
            continue
        digest, imports = _scan_plugin_package(origin) if name.startswith("topicflow") else _scan_package(origin)
        yield name, digest
        pending += [(imported, path) for imported in imports - visited for path in _find_origins(imported)]
        visited |= imports


def _scan_package(origin: Path) -> tuple[str, frozenset[str]]:
    """Return the digest of a module or of a package's files, and the top-level names that they import."""
    digest, sources = xxhash.xxh3_128(), []
    for file in _iterate_files(origin.parent) if origin.name == "__init__.py" else [origin]:
        digest.update(content := file.read_bytes())
        if file.suffix == ".py":
            sources.append(content)
    imports = _find_imports(b"\n".join(sources).decode(errors="replace"))
    return digest.hexdigest(), frozenset(imports) - sys.stdlib_module_names


def _iterate_files(package_directory: Path) -> Iterator[Path]:
    for directory, subdirectories, names in package_directory.walk():
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        files = (directory / name for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, files)


_scan_plugin_package = cache(_scan_package)


def _find_imports(source: str) -> Iterator[str]:
    lines = {line for line in re.sub(r"\\\r?\n", " ", source).splitlines() if "import" in line}
    for module, modules in _IMPORT_STATEMENT.findall("\n".join(lines)):
        yield from re.findall(r"(?:^|,)\s*(\w+)", module or modules)


def _find_origins(name: str) -> list[Path]:
    """Return the file that defines the top-level module `name`, or the files of a local namespace package."""
    try:
        spec = importlib.util.find_spec(name)
    except ImportError, ValueError:
        return []
    if spec is None:
        return []
    if spec.origin:
        return [Path(spec.origin)] if Path(spec.origin).is_file() else []
    directories = map(Path, spec.submodule_search_locations or ())
    return [file for path in directories if not LIBRARY_DIRECTORIES & set(path.parts) for file in path.rglob("*.py")]
