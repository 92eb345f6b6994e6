"""Import from and export to other tools: count files, gensim, MALLET and pyLDAvis."""

import topicflow as tf

from .count_writers import save_counts
from .gensim import from_gensim, from_gensim_corpus, to_gensim, to_gensim_corpus
from .mallet import from_mallet
from .pyldavis import to_pyldavis
from .stages import match_words, read_counts, write_counts

__all__ = [
    "from_gensim",
    "from_gensim_corpus",
    "from_mallet",
    "save_counts",
    "to_gensim",
    "to_gensim_corpus",
    "to_pyldavis",
]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [read_counts, write_counts, match_words]
