"""Random projection (Achlioptas 2001)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..interfaces import TransformationABC
from ..matutils import full2sparse
from ..utils import dict_from_corpus, get_random_state
from ..vectors import Corpus, Vector, check_ids, count_ids, split_vector


class RpModel(TransformationABC):
    """`projection`, of shape (topics, words), holds random signs from NumPy's global generator."""

    def __init__(self, corpus: Corpus, id2word: Mapping[int, str] | None = None, num_topics: int = 300) -> None:
        self.id2word = dict_from_corpus(corpus) if id2word is None else id2word
        self.num_topics, self.num_terms = num_topics, count_ids(self.id2word)
        bits = get_random_state(None).randint(2, size=(num_topics, self.num_terms))
        self.projection = np.asfortranarray(1 - 2 * bits, np.float32)

    def transform_document(self, bow: Any) -> Vector:
        words, weights = split_vector(bow)
        check_ids(words, self.num_terms)
        return full2sparse(self.projection[:, words] @ weights / np.sqrt(self.num_topics))
