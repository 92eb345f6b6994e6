"""gensim's topic-modelling API on topicflow's kernels. A script moves here by changing its imports."""

from . import corpora, interfaces, matutils, models, parsing, similarities, utils
from .import_hooks import install_finders
from .unsupported import create_package_getattr

__all__ = ["corpora", "interfaces", "matutils", "models", "parsing", "similarities", "utils"]
__version__ = "4.4.0"  # of the API that this package follows; scripts branch on it
__getattr__ = create_package_getattr(__name__)

install_finders()
