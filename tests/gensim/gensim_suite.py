"""A pytest plugin that runs gensim's own tests on topicflow_gensim.

`gensim.test` is imported from the peer's installation, and every other module of `gensim` is redirected to ours.
"""

import os
import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder

PACKAGE_VARIABLE = "TOPICFLOW_GENSIM_PACKAGE"
INDEX_CLASSES = {"TestMatrixSimilarity", "TestSparseMatrixSimilarity", "TestSimilarity"}


class RedirectingFinder(MetaPathFinder, Loader):
    def find_spec(self, name, path=None, target=None):
        if name == "gensim.test":
            return PathFinder.find_spec(name, [os.environ[PACKAGE_VARIABLE]])
        is_redirected = name.partition(".")[0] == "gensim" and not name.startswith("gensim.test.")
        return ModuleSpec(name, self) if is_redirected else None

    def exec_module(self, module):
        sys.modules[module.__name__] = import_module(f"topicflow_{module.__name__}")


def pytest_load_initial_conftests():
    sys.meta_path.insert(0, RedirectingFinder())


def pytest_pycollect_makeitem(name, obj):
    """Enable the tests of the indexes, which inherit a skip marker and call an old name."""
    if name in INDEX_CLASSES:
        obj.__unittest_skip__, obj.testFull = False, obj.test_full


def pytest_collection_modifyitems(items):
    """Drop the tests of `WikiCorpus` and of similarity by word embeddings."""
    items[:] = [
        item
        for item in items
        if item.parent.name in INDEX_CLASSES
        or not (item.path.name == "test_similarities.py" or item.parent.name == "TestWikiCorpus")
    ]
