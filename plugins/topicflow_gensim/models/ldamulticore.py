"""`LdaModel` under the signature of gensim's multiprocessing class. Both train on threads."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..vectors import Corpus
from .ldamodel import LdaModel


class LdaMulticore(LdaModel):
    """`workers` is the number of threads, by default every core, and `batch` makes one update per pass."""

    def __init__(
        self,
        corpus: Corpus | None = None,
        num_topics: int = 100,
        id2word: Mapping[int, str] | None = None,
        workers: int | None = None,
        chunksize: int = 2000,
        passes: int = 1,
        batch: bool = False,
        alpha: Any = "symmetric",
        eta: Any = None,
        decay: float = 0.5,
        offset: float = 1.0,
        eval_every: int | None = 10,
        iterations: int = 50,
        gamma_threshold: float = 0.001,
        random_state: Any = None,
        minimum_probability: float = 0.01,
        minimum_phi_value: float = 0.01,
        per_word_topics: bool = False,
        dtype: Any = np.float32,
    ) -> None:
        self.workers, self.batch, self.threads = workers, batch, None if workers is None else int(workers)
        super().__init__(
            corpus,
            num_topics,
            id2word,
            chunksize=chunksize,
            passes=passes,
            update_every=0 if batch else 1,
            alpha=alpha,
            eta=eta,
            decay=decay,
            offset=offset,
            eval_every=eval_every,
            iterations=iterations,
            gamma_threshold=gamma_threshold,
            minimum_probability=minimum_probability,
            random_state=random_state,
            minimum_phi_value=minimum_phi_value,
            per_word_topics=per_word_topics,
            dtype=dtype,
        )
