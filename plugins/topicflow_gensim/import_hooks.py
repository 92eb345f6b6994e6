"""Imports of gensim's modules that have no file here."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from .unsupported import UNSUPPORTED_MODULES, create_module_getattr


class _PlaceholderFinder(MetaPathFinder, Loader):
    """Creates the modules of `UNSUPPORTED_MODULES`, in which every name is a placeholder."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if _find_reason(name) else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = create_module_getattr(_find_reason(module.__name__))


class _PyLdaVisFinder(MetaPathFinder, Loader):
    """`pyLDAvis.gensim_models.prepare` runs `import gensim`, and receives this package."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "gensim" and "pyLDAvis.gensim_models" in sys.modules else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = sys.modules[__package__]


def _find_reason(module_name: str) -> str:
    """Return why the module or its parent is not provided, or an empty string."""
    package, *parts = module_name.split(".")
    reason = UNSUPPORTED_MODULES.get(".".join(parts[:2])) or UNSUPPORTED_MODULES.get("".join(parts[:1]), "")
    return reason if package == __package__ else ""


def install_finders() -> None:
    """Append the finders after all others, so that an installed gensim takes precedence."""
    sys.meta_path += _PlaceholderFinder(), _PyLdaVisFinder()
