import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf

THEMES = {
    "medicine": "doctor nurse hospital patient surgery clinic disease ward therapy fever",
    "sailing": "boat harbour sail anchor mast wind tide keel rudder deck",
    "banking": "bank loan interest credit deposit mortgage debt savings rate teller",
}
LDA = {"use": "lda-gibbs", "topics": 3, "sweeps": 40}


@pytest.fixture(scope="session")
def build_index():
    def build_index(texts, model=None, *, ids=None, plugins=(), extra_steps=None, **options):
        steps = {"docs": texts if isinstance(texts, tf.Corpus) else tf.Corpus.of(texts, ids)}
        if model:
            steps |= {"tokens": {"use": "tokenize"}, "bow": {"use": "bag-of-words", "min_docs": 2}, "model": model}
        steps |= {"search": {"use": "search-index", **options}, **(extra_steps or {})}
        return tf.run({"steps": steps, "plugins": list(plugins)}, threads=1, cache=False)

    return build_index


@pytest.fixture(scope="session")
def themed_texts():
    """Texts by id: 80 for each theme, and three special cases."""
    rng = np.random.default_rng(0)
    texts = {
        f"{theme}-{number}": " ".join(rng.choice(words.split(), rng.integers(6, 15)))
        for number in range(80)
        for theme, words in THEMES.items()
    }
    return texts | {
        "medicine-synonym": "physician nurse hospital ward",
        "sailing-name": "boat mast keel deck wind tide sail anchor rudder Kowalczyk",
        "empty": "",
    }


@pytest.fixture(scope="session")
def result(build_index, themed_texts):
    metadata = pa.table({"theme": [name.partition("-")[0] for name in themed_texts]})
    return build_index(tf.Corpus.of(themed_texts.values(), themed_texts, metadata), LDA)
