import numpy as np
import pytest

from topicflow_gensim import corpora, models


@pytest.fixture(scope="session")
def texts():
    """Token lists of three themes that share some words, with recurring phrases and an empty document."""
    rng, themes = np.random.default_rng(0), ["river", "money", "space"]
    documents = [[]]
    for index in range(120):
        words = [f"{themes[index % 3]}{rank}" for rank in rng.zipf(1.4, 30) % 25] + ["of", "the", "žito", "and"]
        documents.append([*map(str, rng.permutation(words)), *[["new", "york"], ["bank", "of", "england"]][index % 2]])
    return documents


@pytest.fixture(scope="session")
def dictionary(texts):
    return corpora.Dictionary(texts)


@pytest.fixture(scope="session")
def corpus(texts, dictionary):
    return [dictionary.doc2bow(text) for text in texts]


@pytest.fixture(scope="session")
def lda(corpus, dictionary):
    return models.LdaModel(corpus, 3, dictionary, passes=20, random_state=0)
