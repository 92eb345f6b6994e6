"""The index terms of the nine titles in Deerwester et al. 1990, "Indexing by latent semantic analysis"."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path

from ..corpora import Dictionary

_INDEX_TERMS = """human interface computer
survey user computer system response time
eps user interface system
system human system eps
user response time
trees
graph trees
graph minors trees
graph minors survey"""

common_texts = [line.split() for line in _INDEX_TERMS.splitlines()]
common_dictionary = Dictionary(common_texts)
common_corpus = [common_dictionary.doc2bow(text) for text in common_texts]


def datapath(fname: str) -> str:
    """Return the path of `fname` in the user's data directory, where examples save models. It has no sample corpora."""
    return str(user_data_path("topicflow_gensim", ensure_exists=True) / fname)


def get_tmpfile(suffix: str) -> str:
    """Return the path of a file named `suffix` in a new temporary directory."""
    return str(Path(tempfile.mkdtemp(), suffix))


@contextmanager
def temporary_file(name: str = "") -> Iterator[str]:
    """Yield the path of a file in a directory that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as directory:
        yield str(Path(directory, name))
