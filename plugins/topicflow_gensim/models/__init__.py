"""Transformations of sparse vectors, topic models, coherence and phrases."""

from ..corpora.dictionary import IdMapping as VocabTransform
from ..unsupported import create_package_getattr
from .bm25model import AtireBM25Model, LuceneBM25Model, OkapiBM25Model
from .coherencemodel import CoherenceModel
from .hdpmodel import HdpModel
from .ldamodel import LdaModel
from .ldamulticore import LdaMulticore
from .logentropy_model import LogEntropyModel
from .lsimodel import LsiModel
from .normmodel import NormModel
from .phrases import FrozenPhrases, Phrases
from .rpmodel import RpModel
from .tfidfmodel import TfidfModel

__all__ = [
    "AtireBM25Model",
    "CoherenceModel",
    "FrozenPhrases",
    "HdpModel",
    "LdaModel",
    "LdaMulticore",
    "LogEntropyModel",
    "LsiModel",
    "LuceneBM25Model",
    "NormModel",
    "OkapiBM25Model",
    "Phrases",
    "RpModel",
    "TfidfModel",
    "VocabTransform",
]
__getattr__ = create_package_getattr(__name__)
