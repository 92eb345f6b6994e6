"""The dictionary, and corpora that are streamed from files."""

from ..unsupported import create_package_getattr
from .bleicorpus import BleiCorpus
from .dictionary import Dictionary
from .hashdictionary import HashDictionary
from .indexedcorpus import IndexedCorpus
from .lowcorpus import LowCorpus
from .malletcorpus import MalletCorpus
from .mmcorpus import MmCorpus
from .svmlightcorpus import SvmLightCorpus
from .textcorpus import TextCorpus, TextDirectoryCorpus
from .ucicorpus import UciCorpus

__all__ = [
    "BleiCorpus",
    "Dictionary",
    "HashDictionary",
    "IndexedCorpus",
    "LowCorpus",
    "MalletCorpus",
    "MmCorpus",
    "SvmLightCorpus",
    "TextCorpus",
    "TextDirectoryCorpus",
    "UciCorpus",
]
__getattr__ = create_package_getattr(__name__)
