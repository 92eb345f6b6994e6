"""Checks the import graph, including lazy, local and type-only imports, and the core's independence of plugins."""

import ast
import re
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE = "topicflow"
LIBRARY = "topicflow_kernels"
# Highest layer first. A member may import from lower layers, but not from its own layer's other members.
PACKAGE_LAYERS = [
    {"topicflow_gensim", "topicflow_report"},
    {"topicflow_analysis", "topicflow_dask", "topicflow_embeddings", "topicflow_interop"},
    {"topicflow_covariates", "topicflow_models", "topicflow_search"},
    {"topicflow_evaluate", "topicflow_gibbs", "topicflow_similarity", "topicflow_variational"},
    {"topicflow_text"},
    {"topicflow_io", "topicflow_reuse", LIBRARY},
    {CORE},
]
# The core's other modules are leaves: they rank below all of these, and may import each other.
CORE_LAYERS = [
    {"__main__"},
    {"cli", "sklearn", "testing"},
    {"api", "templates"},
    {"results"},
    {"topics"},
    {"engine"},
    {"storage"},
    {"artifacts"},
]
MODULE_PATHS = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): path
    for base, pattern in ((ROOT, f"{CORE}/**/*.py"), (ROOT / "plugins", "*/**/*.py"))
    for path in sorted(base.glob(pattern))
    # Templates are users' code, and are not imported.
    if path.with_name("__init__.py").exists()
}


@cache
def parse_module(module):
    return ast.parse(MODULE_PATHS[module].read_bytes())


def find_imports(tree, package):
    """Return the project's modules that a syntax tree imports. Relative imports are resolved against `package`."""
    imported = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            members = (f"{source}.{alias.name}" for alias in node.names)
            imported.update(member if member in MODULE_PATHS else source for member in members)
    return imported & MODULE_PATHS.keys()


def get_package(module):
    return module.partition(".")[0]


def find_layer_violations(edges, layers):
    ranks = {member: rank for rank, layer in enumerate(layers) for member in layer}
    return sorted(
        (importer, imported)
        for importer, imported in edges
        if importer != imported and imported in ranks and ranks[imported] <= ranks.get(importer, len(layers))
    )


@pytest.fixture(scope="module")
def import_edges():
    return [
        (module, imported)
        for module, path in MODULE_PATHS.items()
        for imported in sorted(
            find_imports(parse_module(module), module if path.stem == "__init__" else module.rpartition(".")[0])
        )
    ]


@pytest.mark.parametrize(
    "source",
    [
        "lazy import topicflow.errors",
        "lazy from .errors import UserError",
        "lazy from . import errors",
        "def function():\n    from topicflow import errors",
        "if TYPE_CHECKING:\n    from .errors import UserError",
    ],
)
def test_find_imports_detects_deferred_imports(source):
    assert find_imports(ast.parse(source), CORE) == {"topicflow.errors"}


def test_imports_are_acyclic(import_edges):
    sorter = TopologicalSorter()
    for importer, imported in import_edges:
        sorter.add(imported, importer)
    try:
        sorter.prepare()
    except CycleError as error:
        pytest.fail(f"import cycle: {' -> '.join(error.args[1])}")


def test_packages_follow_layers(import_edges):
    assert set(map(get_package, MODULE_PATHS)) == set.union(*PACKAGE_LAYERS)
    edges = {(get_package(importer), get_package(imported)) for importer, imported in import_edges}
    assert find_layer_violations(edges, PACKAGE_LAYERS) == []


def test_core_follows_layers(import_edges):
    core_edges = (edge for edge in import_edges if all(module.startswith(f"{CORE}.") for module in edge))
    edges = {(importer.split(".")[1], imported.split(".")[1]) for importer, imported in core_edges}
    assert find_layer_violations(edges, CORE_LAYERS) == []


def test_plugins_import_only_public_modules(import_edges):
    violations = [
        f"{importer} -> {imported}"
        for importer, imported in import_edges
        if "." in imported and get_package(imported) not in (get_package(importer), LIBRARY)
    ]
    assert not violations, "\n".join(violations)


def test_core_names_no_plugin_stage():
    stage_names = {
        name
        for module, path in MODULE_PATHS.items()
        if get_package(module) != CORE
        for name in re.findall(r'@tf\.stage\(\s*"([\w-]+)"', path.read_text("utf-8"))
    }
    assert {"read", "lda-gibbs"} <= stage_names
    # Names such as `read` are also English words, so only hyphenated names are searched for inside longer strings.
    # The first is also a word ranking. The others are also roles, which any plugin's stage may declare.
    stage_names -= {"probability", "report", "embed", "compare", "quotes"}
    hyphenated_names = {name for name in stage_names if "-" in name}
    violations = []
    for module in (module for module in MODULE_PATHS if get_package(module) == CORE):
        nodes = list(ast.walk(parse_module(module)))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                names = stage_names & {node.value} | hyphenated_names.intersection(re.findall(r"[\w-]+", node.value))
                violations += [f"{module}, line {node.lineno}: {name}" for name in sorted(names)]
    assert not violations, "\n".join(violations)
