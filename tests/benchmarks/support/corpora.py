"""Loads the evaluation corpora from the directory that TOPICFLOW_DATA names."""

import gzip
import json
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

SPLIT_SEED = 0


def get_directory(name: str) -> Path:
    if "TOPICFLOW_DATA" not in os.environ:
        raise SystemExit(f"Set TOPICFLOW_DATA to the directory that contains {name}/docs.jsonl.gz.")
    return Path(os.environ["TOPICFLOW_DATA"], name)


def get_path(name: str) -> Path:
    return get_directory(name) / "docs.jsonl.gz"


@cache
def load_documents(name: str) -> list[dict[str, Any]]:
    """Return records with `id` and `text`, and optionally `title`, `label`, `split` and `year`."""
    with gzip.open(get_path(name), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_ids(name: str) -> list[str]:
    return [document["id"] for document in load_documents(name)]


def load_texts(name: str) -> list[str]:
    return [document["text"] for document in load_documents(name)]


def load_labels(name: str) -> list[str | None]:
    return [document.get("label") for document in load_documents(name)]


def write_texts(texts: list[str], output_path: Path) -> Path:
    """Write `texts` as gzipped JSON Lines, with their indices as ids."""
    with gzip.open(output_path, "wt", encoding="utf-8") as lines:
        lines.writelines(json.dumps({"id": str(row), "text": text}) + "\n" for row, text in enumerate(texts))
    return output_path


def load_judgments(name: str) -> dict[str, dict[str, int]]:
    """Return the positive relevance grades, by query id and document id."""
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    for line in (get_directory(name) / "qrels.txt").read_text(encoding="utf-8").splitlines():
        query, _, document, grade = line.split()
        if int(grade) > 0:
            grades[query][document] = int(grade)
    return dict(grades)


def load_queries(name: str) -> dict[str, str]:
    """Return the text of each judged query, by id."""
    grades = load_judgments(name)
    with (get_directory(name) / "queries.jsonl").open(encoding="utf-8") as lines:
        return {query["id"]: query["text"] for query in map(json.loads, lines) if query["id"] in grades}


@dataclass(frozen=True)
class Split:
    """A corpus as arrays of word ids. Held-out documents are shuffled; even tokens are observed, odd ones scored."""

    vocabulary: list[str]
    train: list[np.ndarray]
    held_out: list[np.ndarray]

    @cached_property
    def counts(self) -> sparse.csr_matrix:
        return self.count_words(self.train)

    @property
    def token_count(self) -> int:
        return sum(map(len, self.train))

    @property
    def observed(self) -> list[np.ndarray]:
        return [document[::2] for document in self.held_out]

    def count_words(self, documents: list[np.ndarray]) -> sparse.csr_matrix:
        words, offsets = np.concatenate(documents), np.cumsum([0, *map(len, documents)])
        counts = sparse.csr_matrix((np.ones(len(words)), words, offsets), (len(documents), len(self.vocabulary)))
        counts.sum_duplicates()
        return counts

    def decode_words(self, documents: list[np.ndarray]) -> list[list[str]]:
        words = np.array(self.vocabulary, object)
        return [words[document].tolist() for document in documents]

    def align_columns(self, topic_word: np.ndarray, words: list[str]) -> np.ndarray:
        """Reorder the columns of `topic_word`, which correspond to `words`, to match this vocabulary."""
        columns = {word: column for column, word in enumerate(words)}
        return np.asarray(topic_word)[:, [columns[word] for word in self.vocabulary]]


def tokenize_text(text: str) -> list[str]:
    """Tokenize independently of all the trainers that are compared."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return [word for word in re.findall("[a-z]{3,}", text.lower()) if word not in ENGLISH_STOP_WORDS]


def split_texts(name: str, rng: np.random.Generator) -> tuple[list[str], list[str]]:
    """Return the training texts and a random 10% for testing."""
    all_texts = load_texts(name)
    shuffled = [all_texts[index] for index in rng.permutation(len(all_texts))]
    test_count = len(shuffled) // 10
    return shuffled[test_count:], shuffled[:test_count]


def encode_documents(documents: list[list[str]], vocabulary: list[str]) -> list[np.ndarray]:
    """Return the word ids of the documents that have at least two in-vocabulary tokens."""
    word_indices = {word: index for index, word in enumerate(vocabulary)}
    encoded = ([word_indices[word] for word in document if word in word_indices] for document in documents)
    return [np.array(document, np.int32) for document in encoded if len(document) >= 2]


@cache
def load_split(name: str, vocabulary: frozenset[str] | None = None) -> Split:
    """Return the fixed train/test split. The default vocabulary has document frequencies from 5 to 50%."""
    rng = np.random.default_rng(SPLIT_SEED)
    train, test = (list(map(tokenize_text, part)) for part in split_texts(name, rng))
    frequency = Counter(chain.from_iterable(map(set, train)))
    words = sorted(vocabulary or (word for word, count in frequency.items() if 5 <= count <= len(train) // 2))
    return Split(
        words, encode_documents(train, words), [rng.permutation(document) for document in encode_documents(test, words)]
    )
