"""Applies seeded random operations to a saved result, and compares it with a plain in-memory model after each.

`TOPICFLOW_STATEFUL_SEEDS=100:200` runs those seeds instead of the default ones.
"""

import csv
import math
import os
import random
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest

import topicflow as tf
from tests.product import stateful_plugin
from tests.product.conftest import find_files_containing
from topicflow.testing import THEMES

SEEDS = range(*map(int, os.environ.get("TOPICFLOW_STATEFUL_SEEDS", "0:6").split(":")))
OPERATION_COUNT = 10
PLUGINS = [stateful_plugin]
K1, B = 1.5, 0.6
TRAINERS = [
    {"use": "lda-gibbs", "topics": 3},
    {"use": "lda-variational", "topics": 3},
    {"use": "theme-topics"},
    {"use": "dmr", "topics": 3, "formula": "theme"},
    {"use": "plsi", "topics": 3},
    {"use": "stm", "topics": 3, "formula": "year"},
    {"use": "hdp", "max_topics": 6, "sweeps": 50},
    {"use": "dtm", "topics": 3, "time": "year"},
    {"use": "lda-gibbs", "topics": "auto"},
]
TOKEN_STEPS = ["stem", "lemmatize", "phrases"]
EARLY_STEPS = {
    "tf-idf": {},
    "write-counts": {},
    "lsi": {"topics": 2},
    "near-duplicates": {},
    "copies": {},
    "appendable-copies": {},
    "selectable-copies": {},
}
LATE_STEPS = {
    "report": {},
    "neighbours": {"k": 2},
    "evaluate": {"held_out": 0},
    "trends": {"by": "theme"},
    "effects": {"formula": "theme"},
    "topic-outcome": {"outcome": "price"},
    "topic-wording": {"by": "theme"},
    "topic-correlations": {},
    "topic-hierarchy": {},
    "topic-quotes": {},
    "search-queries": {"queries": "queries.txt"},
}
LDA_STEPS = {"credible-intervals": {"samples": 20}, "probability": {}}


class Document(NamedTuple):
    text: str
    theme: str
    year: int
    price: float
    secret: str
    """A word that no other document has."""


class Session:
    """A saved result, and the documents and names that it should have."""

    def __init__(self, seed):
        self.generator, self.serial = random.Random(seed), 0
        self.directory, self.secrets, self.name = Path("result-0"), [], None
        self.documents = self.draw_documents(36)
        self.trainer = TRAINERS[seed % len(TRAINERS)]
        Path("queries.txt").write_text("river\n")
        tf.run({"seed": seed, "plugins": PLUGINS, "steps": self.draw_steps()}).save(self.directory)
        self.result = tf.load(self.directory, plugins=PLUGINS)

    def draw_documents(self, count, ids=()):
        documents = {}
        for index in range(count):
            self.serial += 1
            theme = list(THEMES)[self.serial % 3]
            secret = "qz" + "".join("bcdfghjklm"[int(digit)] for digit in f"{self.serial:04}") + "x"
            words = [*self.generator.choices(THEMES[theme].split(), k=self.generator.randint(6, 20)), secret]
            year, price = self.generator.randint(2001, 2004), self.generator.choice([5, 9.5, 40, 100, 1200])
            documents[ids[index] if ids else f"d{self.serial}"] = Document(" ".join(words), theme, year, price, secret)
        return documents

    def draw_subset(self, choices):
        return [choice for choice in choices if self.generator.random() < 0.4]

    def draw_steps(self):
        source = self.to_source(self.documents)
        steps = {"docs": tf.standard_workflow(source, text="body", id="key")["steps"]["docs"]}
        steps |= {name: {"use": name} for name in [*self.draw_subset(["lower-case"]), "tokenize"]}
        steps |= {name: {"use": name} for name in self.draw_subset(TOKEN_STEPS)}
        steps["bow"] = {"use": "bag-of-words", "min_docs": self.generator.choice([1, 2]), "max_share": 1}
        steps |= {name: {"use": name, **EARLY_STEPS[name]} for name in self.draw_subset(EARLY_STEPS)}
        inputs = {"inputs": {"model": "model"}}
        steps |= {"model": self.trainer, "similar": {"use": "similarity", **inputs}}
        steps["search"] = {"use": "search-index", "k1": K1, "b": B, "language": "en", **inputs}
        late_steps = LATE_STEPS | (LDA_STEPS if self.trainer["use"].startswith("lda-") else {})
        return steps | {name: {"use": name, **late_steps[name]} for name in self.draw_subset(late_steps)}

    def to_source(self, documents):
        rows = [
            {"key": id, "body": d.text, "theme": d.theme, "year": d.year, "price": float(d.price)}
            for id, d in documents.items()
        ]
        frame, form = pd.DataFrame(rows), self.generator.choice(["pandas", "polars", "csv", "jsonl", "parquet"])
        if form in ("pandas", "polars"):
            return frame if form == "pandas" else pl.DataFrame(rows)
        path = Path(f"input-{self.serial}.{form}")
        writers = {
            "csv": pl.DataFrame.write_csv,
            "jsonl": pl.DataFrame.write_ndjson,
            "parquet": pl.DataFrame.write_parquet,
        }
        writers[form](pl.DataFrame(rows), path)
        return path

    def update(self, new, removed=(), learn=False):
        for id in [*removed, *new]:
            if id in self.documents:
                self.secrets.append(self.documents.pop(id).secret)
        self.documents |= new
        sources = [self.to_source(new)] if new else []
        self.result = tf.update(self.directory, *sources, remove=removed, learn=learn, plugins=PLUGINS)

    def add(self):
        self.update(self.draw_documents(self.generator.randint(1, 6)))

    def replace(self):
        self.update(self.draw_documents(2, self.generator.sample(list(self.documents), 2)))

    def remove(self):
        self.update(self.draw_documents(self.generator.randint(0, 1)), self.generator.sample(list(self.documents), 2))

    def learn(self):
        self.update(
            self.draw_documents(4), self.generator.sample(list(self.documents), self.generator.randint(0, 1)), True
        )
        self.forget_lost_name()

    def rename(self):
        self.name = f"Name {self.serial}"
        cleared = dict.fromkeys(self.result.naming().given, "")
        self.edit(rename=cleared | {int(self.result.model.topic_shares.argmax()): self.name})

    def restructure(self):
        topic_count = self.result.model.topics
        choices = [{"undo": True}] if self.result.provenance.edits else []
        if topic_count > 2:
            choices += [{"merge": [[0, topic_count - 1]]}, {"drop": [1]}]
        if type(self.result.model) is tf.TopicModel:
            choices.append({"split": {int(self.result.model.topic_shares.argmax()): 2}})
        if choices:
            self.edit(**self.generator.choice(choices))
            self.name = self.name if self.name in self.result.topic_names else None

    def edit(self, **changes):
        self.result = self.result.edit_topics(**changes)
        self.result.save(self.directory)

    def move(self):
        self.directory = Path(shutil.move(self.directory, f"{self.directory}-moved"))
        self.reload()

    def reload(self):
        self.result = tf.load(self.directory, plugins=PLUGINS)

    def refresh(self):
        (self.directory / "doc_topics.csv").unlink()
        self.result.save(self.directory)

    def refit(self):
        self.result = tf.refit(self.directory, {"seed": self.serial}, plugins=PLUGINS)
        self.forget_lost_name()

    def forget_lost_name(self):
        """Retraining may leave a name without a topic, which is then reported as lost."""
        self.name = None if self.name in self.result.naming().lost else self.name

    def compute_bm25(self, word):
        counts = {id: document.text.split().count(word) for id, document in self.documents.items()}
        lengths = {id: len(document.text.split()) for id, document in self.documents.items()}
        frequency, mean_length = np.count_nonzero(list(counts.values())), np.mean(list(lengths.values()))
        idf = math.log(1 + (len(counts) - frequency + 0.5) / (frequency + 0.5))
        return {
            id: idf * count * (K1 + 1) / (count + K1 * (1 - B + B * lengths[id] / mean_length))
            for id, count in counts.items()
            if count
        }

    def check_documents(self):
        result, ids, documents = self.result, list(self.documents), list(self.documents.values())
        assert result.ids == ids
        assert result["docs"].texts.tolist() == [document.text for document in documents]
        assert result["docs"].metadata.to_pylist() == [
            {"theme": d.theme, "year": d.year, "price": d.price} for d in documents
        ]
        for step in result:
            assert list(result[step].get_alignment().get("documents", ids)) == ids, step
            if step.endswith("copies"):
                assert result[step].texts.tolist() == result["docs"].texts.tolist(), step
        assert result["bow"].vocabulary.equals(result.model.vocabulary)
        lengths = result["bow"].rows.sum_by_document(result["bow"].counts.sum_rows())
        assert result.workflow.get_unedited("model").document_lengths == pytest.approx(lengths, rel=0.1, abs=1.1)

    def check_queries(self):
        expected = self.compute_bm25("bank")
        hits = self.result.search("bank", 1000, ranker="bm25")
        assert {hit.id: hit.score for hit in hits} == pytest.approx(expected, rel=1e-4)
        hits = self.result.search("bank", 1000, ranker="bm25", where={"price": {">=": 40}, "theme": "money"})
        assert {hit.id for hit in hits} == {
            id for id in expected if self.documents[id].price >= 40 and self.documents[id].theme == "money"
        }
        id, document = self.generator.choice(list(self.documents.items()))
        assert self.result.search(document.secret)[0].id == id
        assert {hit.id for hit in self.result.similar(id, 1000)} <= self.documents.keys() - {id}
        assert self.result.infer([document.text]).shape == (1, self.result.model.topics)

    def check_files(self):
        tables = {}
        for name in ("doc_topics", "topics"):
            with (self.directory / f"{name}.csv").open(encoding="utf-8") as file:
                tables[name] = list(csv.DictReader(file))
        rows, topic_count = tables["doc_topics"], self.result.model.topics
        assert [row["id"] for row in rows] == list(self.documents)
        shares = [[float(row[f"topic_{topic}"]) for topic in range(topic_count)] for row in rows]
        assert np.allclose(shares, self.result.doc_topic, atol=1e-6)
        counts = self.result.model.get_document_counts().sum(0)
        for topic, row in enumerate(tables["topics"]):
            assert float(row["share"]) == pytest.approx(counts[topic] / counts.sum(), abs=1e-5)
            assert int(row["documents"]) == sum(other["main_topic_name"] == row["name"] for other in rows)
        assert [row["name"] for row in tables["topics"]] == self.result.topic_names
        assert self.name is None or self.name in self.result.topic_names
        for secret in self.secrets[-3:]:
            assert find_files_containing(secret, self.directory, "../cache") == []


@pytest.mark.parametrize("seed", SEEDS)
def test_result_matches_in_memory_model_after_random_operations(work_directory, seed):
    session, history = Session(seed), []
    operations = ["add", "add", "replace", "remove", "remove", "learn", "rename", "restructure", "restructure"]
    for operation in session.generator.choices([*operations, "move", "reload", "refresh", "refit"], k=OPERATION_COUNT):
        history.append(operation)
        print(list(session.result), session.trainer, history)
        getattr(session, operation)()
        session.check_documents()
        session.check_queries()
        session.check_files()
