"""The names and parameters of gensim that this package does not provide.

Such a name is a placeholder that raises when it is used, because scripts often import more than they use.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

EMBEDDINGS_MESSAGE = (
    "word embeddings are out of scope for topicflow_gensim; for topics and search with sentence embeddings, "
    "use topicflow.fit(texts, embed=True)"
)
CALLBACKS_MESSAGE = "training cannot be observed between passes; call log_perplexity or CoherenceModel afterwards"
_INTERNAL_MESSAGE = "it is an internal part of gensim"

# Each entry has modules, the names that their packages export, and the reason or the alternative.
_UNSUPPORTED = [
    (
        "models.word2vec models.doc2vec models.fasttext models.keyedvectors models.poincare models.translation_matrix "
        "similarities.termsim similarities.levenshtein similarities.fastss similarities.annoy similarities.nmslib",
        "Word2Vec Doc2Vec FastText KeyedVectors TranslationMatrix WmdSimilarity SoftCosineSimilarity "
        "SparseTermSimilarityMatrix WordEmbeddingSimilarityIndex UniformTermSimilarityIndex LevenshteinSimilarityIndex",
        EMBEDDINGS_MESSAGE,
    ),
    ("scripts", "", EMBEDDINGS_MESSAGE),
    ("downloader", "", f"load the corpus from a file. As for pretrained models, {EMBEDDINGS_MESSAGE}"),
    ("models.ldaseqmodel", "LdaSeqModel", "use topicflow's stage `dtm`"),
    ("models.atmodel", "AuthorTopicModel", "use topicflow's stage `dmr`, with the author in its formula"),
    ("models.ensemblelda", "EnsembleLda", "topicflow's stage `evaluate` measures the stability of topics across seeds"),
    ("models.nmf", "Nmf", "use LdaModel, or scikit-learn's NMF"),
    (
        "models.wrappers",
        "",
        "gensim 4 removed them; topicflow.fit trains LDA by Gibbs sampling, like MALLET",
    ),
    ("models.callbacks", "", CALLBACKS_MESSAGE),
    ("corpora.wikicorpus", "WikiCorpus", "extract the articles with another tool"),
    ("topic_coherence", "_nlargest", _INTERNAL_MESSAGE),
]
UNSUPPORTED_MODULES = {module: reason for modules, _, reason in _UNSUPPORTED for module in modules.split()}
_UNSUPPORTED_NAMES = {name: reason for _, names, reason in _UNSUPPORTED for name in names.split()}


class _Placeholder(type):
    """A class that can be imported and subclassed, but neither called nor asked for an attribute."""

    message: str

    def __call__(cls, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(cls.message)

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else NotImplementedError(cls.message)


def _create_placeholder(name: str, reason: str) -> type:
    return _Placeholder(name, (), {"message": f"{name} is not available: {reason}"})


def create_module_getattr(reason: str) -> Callable[[str], type]:
    """Return the `__getattr__` of a module in which every public name is a placeholder."""

    def get_placeholder(name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return _create_placeholder(name, reason)

    return get_placeholder


def create_package_getattr(package: str) -> Callable[[str], Any]:
    """Return the `__getattr__` of the module `package`, which finds gensim's unsupported classes and submodules."""

    def get_unsupported(name: str) -> Any:
        if name in _UNSUPPORTED_NAMES:
            return _create_placeholder(name, _UNSUPPORTED_NAMES[name])
        if f"{package}.{name}".partition(".")[2] in UNSUPPORTED_MODULES:
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get_unsupported


def require_defaults(reason: str, **values_and_defaults: tuple[Any, Any]) -> None:
    """Raise ValueError with `reason` for the first parameter whose value differs from its default."""
    for name, (value, default) in values_and_defaults.items():
        if value != default:
            raise ValueError(f"{name}={value!r} is not supported: {reason}. Remove the parameter.")
