"""Typical gensim and tomotopy scripts that build topics, a similarity index and a search index from a file.

Usage: python peer_scripts.py PEER SOURCE.jsonl.gz OUTPUT_DIRECTORY. It also runs in gensim's Python 3.13.
"""

import gzip
import json
import re
import sys
from pathlib import Path

import numpy as np

TOPICS, CORES = 100, 2
MIN_DOCUMENTS = 5


def run_gensim_pipeline(texts: list[str], output_directory: Path) -> tuple[list[str], np.ndarray]:
    from gensim.corpora import Dictionary
    from gensim.models import LdaMulticore, OkapiBM25Model
    from gensim.parsing.preprocessing import STOPWORDS
    from gensim.similarities import MatrixSimilarity, SparseMatrixSimilarity
    from gensim.utils import simple_preprocess

    documents = [[word for word in simple_preprocess(text) if word not in STOPWORDS] for text in texts]
    dictionary = Dictionary(documents)
    dictionary.filter_extremes(no_below=MIN_DOCUMENTS)
    corpus = [dictionary.doc2bow(document) for document in documents]
    model = LdaMulticore(corpus, TOPICS, dictionary, workers=CORES, passes=10, eval_every=None, random_state=1)
    model.save(str(output_directory / "model"))
    MatrixSimilarity(model[corpus], num_features=TOPICS, corpus_len=len(corpus)).save(
        str(output_directory / "similarity")
    )
    weighted = OkapiBM25Model(dictionary=dictionary)[corpus]
    unnormalized = {"normalize_queries": False, "normalize_documents": False}
    SparseMatrixSimilarity(weighted, num_docs=len(corpus), num_terms=len(dictionary), **unnormalized).save(
        str(output_directory / "search")
    )
    return [dictionary[word] for word in range(len(dictionary))], model.get_topics()


def run_tomotopy_pipeline(texts: list[str], output_directory: Path) -> tuple[list[str], np.ndarray]:
    """tomotopy has neither stop words nor search, so bm25s supplies both."""
    import bm25s
    from bm25s.stopwords import STOPWORDS_EN_PLUS
    from tomotopy import LDAModel

    stop_words = set(STOPWORDS_EN_PLUS)
    documents = [[word for word in re.findall("[a-z]{2,}", text.lower()) if word not in stop_words] for text in texts]
    model = LDAModel(k=TOPICS, min_df=MIN_DOCUMENTS, seed=1)
    for document in filter(None, documents):
        model.add_doc(document)
    model.train(1000, workers=CORES)
    model.save(str(output_directory / "model"))
    np.save(output_directory / "similarity", np.sqrt([document.get_topic_dist() for document in model.docs]))
    search = bm25s.BM25()
    search.index(documents, show_progress=False)
    search.save(output_directory / "search", show_progress=False)
    return list(model.used_vocabs), np.array([model.get_topic_word_dist(topic) for topic in range(TOPICS)])


SCRIPTS = {"gensim": run_gensim_pipeline, "tomotopy": run_tomotopy_pipeline}

if __name__ == "__main__":
    peer, source, directory = sys.argv[1:]
    Path(directory).mkdir()
    with gzip.open(source, "rt", encoding="utf-8") as lines:
        words, topic_word = SCRIPTS[peer]([json.loads(line)["text"] for line in lines], Path(directory))
    np.savez(Path(directory, "topics"), words=words, topic_word=topic_word)
