"""Matching of another tool's documents with the user's ids and texts, which may be in a different order."""

from pathlib import PurePosixPath
from urllib.parse import unquote

import numpy as np

import topicflow as tf
from topicflow_kernels.tfidf import normalize_rows

from .vocabulary_matcher import match_vocabulary

_MAX_CHECKED_DOCUMENTS = 100
_MIN_MATCH_COSINE, _MIN_COSINE_GAIN = 0.7, 0.1


def match_sources(sources: dict[int, str], ids: tf.Strings) -> tf.Array:
    """Return each document number's index in `ids`: by source or file name if all match, or else the number itself."""
    indices = np.arange(len(ids), dtype=np.int32)
    paths = [PurePosixPath(unquote(source)) for source in sources.values()]
    for names in list(sources.values()), [path.name for path in paths], [path.stem for path in paths]:
        matches = ids.find(names)
        if matches.min() >= 0 and len(np.unique(matches)) == len(matches):
            indices[list(sources)] = matches
            break
    return indices


def check_text_order(file_name: str, bow: tf.Bow, corpus: tf.Corpus) -> None:
    """Raise UserError if a row of `bow` has the words of another text, which its own row explains worse.

    Comparing texts with each other, and not with a threshold alone, tolerates stemming and other preprocessing.
    """
    tokens = match_vocabulary(corpus, bow.vocabulary)
    occurrences = bow.counts.replace(indptr=tokens.offsets, indices=tokens.words, data=np.ones(len(tokens.words)))
    rows, texts = normalize_rows(bow.counts).matrix, normalize_rows(tf.Csr.of(occurrences.matrix)).matrix
    own_cosines = (rows * texts).sum(1)
    order = np.argsort(own_cosines, kind="stable")
    for row in order[np.diff(bow.counts.indptr)[order] > 0][:_MAX_CHECKED_DOCUMENTS].tolist():
        cosines = texts @ rows[[row]].toarray()[0]
        gains = np.where(cosines >= _MIN_MATCH_COSINE, cosines - np.maximum(own_cosines, own_cosines[row]), 0)
        if gains.max() > _MIN_COSINE_GAIN:
            raise tf.UserError(
                f"document {row} of {file_name} has the words of text {gains.argmax()}, not of text {row} (counting "
                "from 0); give texts in the order in which MALLET read them, or their file names as ids"
            )
