import re
import zlib
from contextlib import nullcontext

import numpy as np
import pytest

import topicflow as tf
from topicflow_embeddings import encoder
from topicflow_embeddings.model_loading import ModelReference

THEMES = {
    "river": "river water boat fish stream flood bridge shore fluss wasser",
    "money": "money loan interest credit market price savings profit geld zinsen",
    "garden": "garden rose soil seed flower leaf hedge compost blume garten",
}
"""The last two words of each theme occur in no document of `make_texts`."""
DIMENSIONS = 32


class WordEncoding(list):
    def token_to_chars(self, index):
        return self[index].span()


class WordTokenizer:
    def encode_batch(self, texts, **options):
        return [WordEncoding(re.finditer(r"\w+", text)) for text in texts]

    def no_truncation(self):
        pass

    no_padding = no_truncation


class ThemeModel:
    """Has the interface of a sentence-transformers model. A word's vector is its theme's axis plus seeded noise."""

    max_seq_length = 40
    tokenizer = WordTokenizer()

    class device:
        type = "cpu"

    def __init__(self):
        self.encoded_passages = []

    def encode_document(self, texts, **options):
        self.encoded_passages += texts
        return self.encode_query(texts)

    def encode_query(self, texts, **options):
        vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                vector += np.random.default_rng(zlib.crc32(word.encode())).normal(0, 0.1, DIMENSIONS)
                vector[: len(THEMES)] += [word in words.split() for words in THEMES.values()]
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)

    def predict(self, pairs, **options):
        """As a cross-encoder, prefer short passages."""
        return np.array([-len(passage) / 100 for _, passage in pairs])


@pytest.fixture
def theme_model(work_directory, monkeypatch):
    """Replaces every model by a `ThemeModel`, so that a test needs neither the extra nor a download."""
    model = ThemeModel()
    monkeypatch.setattr(ModelReference, "load", lambda reference: model)
    monkeypatch.setattr("topicflow_embeddings.model_loading._resolve_commit", lambda name, revision: "0" * 40)
    monkeypatch.setattr(encoder, "_use_one_thread", nullcontext)
    return model


@pytest.fixture(scope="session")
def make_texts():
    """Returns a function for texts of a few words, by id. An id starts with the text's theme."""

    def make(count, seed=0):
        rng, themes = np.random.default_rng(seed), list(THEMES) * count
        return {
            f"{theme}-{seed}-{index}": " ".join(rng.choice(THEMES[theme].split()[:-2], 4))
            for index, theme in enumerate(themes[:count])
        }

    return make


@pytest.fixture
def theme_result(theme_model, make_texts):
    return tf.fit(make_texts(60), topics=3, embed=True)
