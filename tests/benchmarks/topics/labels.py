"""NMI between each document's dominant topic and its label, from raw text, with one topic per label.

Each peer runs as its tutorial does: its own tokenizer or gensim's, its stop list, pruning, and its default priors.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from statistics import mean

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, Row, filter_available, is_available
from tests.peers import call_in_gensim

SLOW = True
MIN_DOCS, MAX_SHARE, SWEEPS, PASSES = 5, 0.5, 1000, 10


def fit_ours(texts: list[str], topics: int, seed: int) -> np.ndarray:
    bow = tf.call("bag-of-words", tf.call("tokenize", tf.Corpus.of(texts)))
    return tf.call("lda-gibbs", bow, topics=topics, seed=seed).doc_topic


def tokenize_with_gensim(texts):
    """Runs in gensim's interpreter."""
    from gensim.parsing.preprocessing import STOPWORDS
    from gensim.utils import simple_preprocess

    return [[word for word in simple_preprocess(text) if word not in STOPWORDS] for text in texts]


def prune_vocabulary(documents: list[list[str]]) -> list[list[str]]:
    frequencies = Counter(word for words in documents for word in set(words))
    return [
        [word for word in words if MIN_DOCS <= frequencies[word] <= MAX_SHARE * len(documents)] for words in documents
    ]


def insert_empty_rows(documents: list[list[str]], shares: np.ndarray) -> np.ndarray:
    rows = np.zeros((len(documents), shares.shape[1]))
    rows[[bool(words) for words in documents]] = shares
    return rows


def fit_gensim(texts: list[str], topics: int, seed: int) -> np.ndarray:
    def train_and_infer(documents, topics, **options):
        from gensim.corpora import Dictionary
        from gensim.models import LdaModel

        dictionary = Dictionary(documents)
        corpus = [dictionary.doc2bow(document) for document in documents]
        return LdaModel(corpus, topics, dictionary, eval_every=None, **options).inference(corpus)[0]

    documents = prune_vocabulary(call_in_gensim(tokenize_with_gensim, texts))
    return call_in_gensim(train_and_infer, documents, topics, passes=PASSES, random_state=seed)


def fit_tomotopy(texts: list[str], topics: int, seed: int) -> np.ndarray:
    from tomotopy import LDAModel

    model = LDAModel(k=topics, seed=seed)
    documents = prune_vocabulary(call_in_gensim(tokenize_with_gensim, texts))
    for words in filter(None, documents):
        model.add_doc(words)
    model.train(SWEEPS, workers=1)
    return insert_empty_rows(documents, np.array([document.get_topic_dist() for document in model.docs]))


def fit_topica(texts: list[str], topics: int, seed: int) -> np.ndarray:
    from topica import ENGLISH_STOPWORDS, LDA, tokenize

    documents = prune_vocabulary([tokenize(text, stopwords=ENGLISH_STOPWORDS) for text in texts])
    model = LDA(topics, seed=seed, num_threads=1)
    model.fit(list(filter(None, documents)), iters=SWEEPS, progress=False, keep_theta_draws=False)
    return insert_empty_rows(documents, model.doc_topic)


PEERS = {"gensim": fit_gensim, "tomotopy": fit_tomotopy, "topica": fit_topica}


def compute_nmi(fit: Callable[[list[str], int, int], np.ndarray], name: str, seeds: int) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    texts, labels = corpora.load_texts(name), corpora.load_labels(name)
    fits = (fit(texts, len(set(labels)), seed) for seed in range(1, seeds + 1))
    return mean(normalized_mutual_info_score(labels, shares.argmax(1)) for shares in fits)


def run_benchmark(options: Options) -> Iterator[Row]:
    # tomotopy uses gensim's tokenizer.
    peer_names = filter_available(PEERS if is_available("gensim") else ["topica"]) if options.peer_seeds else []
    for name in options.select_corpora("bbc", "20newsgroups"):
        peers = {peer: compute_nmi(PEERS[peer], name, options.peer_seeds) for peer in peer_names}
        yield Row("NMI with the labels", name, compute_nmi(fit_ours, name, options.seeds), peers, target=1)
