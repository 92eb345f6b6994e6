"""Importing a plugin from a file."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType


class _LocalFinder:
    """Finds the modules beside local plugins, whenever they are imported, and records their names."""

    def __init__(self) -> None:
        self.directories: set[str] = set()
        self.module_names: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is not None and name.partition(".")[0] not in self.module_names:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or (path is None and not self._is_local(spec)):
            return None
        if spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _SourceOnlyLoader(name, spec.origin)
        self.module_names.add(name)
        return spec

    def _is_local(self, spec: ModuleSpec) -> bool:
        locations = spec.submodule_search_locations or [spec.origin or ""]
        return any(str(Path(location).parent) in self.directories for location in locations)


class _SourceOnlyLoader(SourceFileLoader):
    """Ignores cached bytecode, which an edit that keeps the size and the modification time does not invalidate."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


_finder = _LocalFinder()


def import_plugin_file(path: Path) -> ModuleType:
    """Execute the plugin file `path` anew, so that the code that runs is the code that the cache key covers.

    The modules in its directory are executed anew too, whether it imports them eagerly or lazily.
    """
    source, directory = path.read_bytes(), str(path.parent)
    siblings = {sibling.stem for sibling in path.parent.iterdir()}
    for name in [name for name in _finder.module_names if name.partition(".")[0] in siblings]:
        _finder.module_names.remove(name)
        sys.modules.pop(name, None)
    _finder.directories.add(directory)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)
    sys.path[:] = [directory, *(entry for entry in sys.path if entry != directory)]
    importlib.invalidate_caches()
    module = sys.modules[f"local_{path.stem}"] = ModuleType(f"local_{path.stem}")
    module.__file__ = str(path)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module
