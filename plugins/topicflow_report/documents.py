"""JSON records of documents and passages, restricted by the report's privacy options."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_report.excerpts import EXCERPT_LENGTH, build_excerpt, select_search_region
from topicflow_report.masking import mask_json, mask_range
from topicflow_report.word_topics import assign_word_topics

_MAX_METADATA_LENGTH = 200  # characters
_MIN_TOPIC_SHARE = 0.05
_EMPTY_SPANS = np.zeros((0, 3), np.int64)


@dataclass(frozen=True)
class PrivacyOptions:
    """Which of a document's columns, text and id may be disclosed, and whether contact details are masked."""

    columns: tuple[str, ...] = ()
    excerpts: bool = True
    ids: bool = True
    mask: bool = True

    def apply_mask[T](self, value: T) -> T:
        """Return the JSON `value`, masked if `mask` is set."""
        return mask_json(value) if self.mask else value

    def get_substring(self, text: str, start: int, stop: int) -> str:
        """Return `text[start:stop]`, masked if `mask` is set, also where the range covers part of a match."""
        return mask_range(text, start, stop) if self.mask else text[start:stop]


@dataclass(frozen=True)
class DocumentView:
    """The documents of the topic model of `pipeline`, restricted by `privacy`."""

    pipeline: tf.Pipeline
    privacy: PrivacyOptions

    @cached_property
    def model(self) -> tf.TopicModel:
        return self.pipeline.get_artifact(tf.TopicModel)

    @cached_property
    def model_upstream(self) -> tf.Pipeline:
        """The steps on which the model depends."""
        return self.pipeline.get_upstream(self.pipeline.resolve_step(tf.TopicModel))

    @cached_property
    def corpus(self) -> tf.Corpus | None:
        """The tokenizer's input, or None if no corpus is aligned with the model's documents."""
        corpus = self.model_upstream.find_artifact(tf.Corpus)
        return corpus if corpus is not None and corpus.ids.equals(self.model.rows.ids) else None

    @property
    def has_text(self) -> bool:
        return self.privacy.excerpts and self.corpus is not None

    def build_passages(self, keys: tf.Array, query: str = "", length: int = EXCERPT_LENGTH) -> list[dict[str, Any]]:
        """Return the JSON record of each passage.

        Args:
            keys: Shape (passages, 3): document index, model row and topic.
            query: A substring that each excerpt must include. If empty, the excerpt is chosen for its topic.
            length: The approximate excerpt length, in characters.
        """
        document_indices, rows, topics = keys.T
        records = describe_documents(self.model.rows.ids, self.corpus, document_indices, self.privacy)
        top_topics = list_top_topics(self.model, document_indices, topics.tolist())
        if self.has_text and len(keys):
            excerpts = self._build_excerpts(rows, topics, query, length)
        else:
            excerpts = [{}] * len(keys)
        fields = zip(records, rows.tolist(), topics.tolist(), top_topics, excerpts, strict=True)
        return [
            {**record, "row": row, "topic": topic, "topics": shares, **excerpt}
            for record, row, topic, shares, excerpt in fields
        ]

    def iterate_row_texts(self, rows: tf.Array) -> Iterator[str]:
        """Yield the text of each model row in `rows`."""
        assert self.corpus is not None
        return tf.iterate_row_texts(self.model, self.corpus, rows)

    def compute_topic_spans(self, texts: list[str], topic_counts: tf.Csr) -> list[tf.Array]:
        """Tokenize `texts`, and return `assign_topic_spans` for `topic_counts` of shape (texts, topics)."""
        upstream = self.model_upstream
        try:
            replayed = upstream.replay({upstream.resolve_step(tf.Corpus): tf.Corpus.of(texts)})
        except tf.UserError:
            return [_EMPTY_SPANS] * len(texts)
        return self.assign_topic_spans(replayed, topic_counts)

    def assign_topic_spans(self, replayed: tf.Pipeline, topic_counts: tf.Csr) -> list[tf.Array]:
        """Assign topics to the tokens of the new documents in `replayed`, a replay of `model_upstream`.

        Returns:
            For each document, an array of shape (tokens, 3) with the columns start offset, end offset and topic. The
            arrays are empty if an upstream stage discards token offsets or cannot process new text.
        """
        with suppress(tf.UserError):
            if (tokens := replayed.get_artifact(tf.Tokens)).spans is not None:
                return assign_word_topics(self.model, tokens, topic_counts)
        return [_EMPTY_SPANS] * len(topic_counts)

    def _build_excerpts(self, rows: tf.Array, topics: tf.Array, query: str, length: int) -> list[dict[str, Any]]:
        assert self.corpus is not None
        unique_rows, inverse = np.unique(rows, return_inverse=True)
        row_map, regions = self.model.rows, []
        documents, text_indices = np.unique(row_map.document[unique_rows], return_inverse=True)
        texts = self.corpus.texts.take(documents).tolist()
        for row, text_index in zip(unique_rows.tolist(), text_indices.tolist(), strict=True):
            text = texts[text_index]
            start, stop = (0, len(text)) if row_map.spans is None else row_map.spans[row].tolist()
            region = select_search_region(text, start, stop, query)
            masked_text = self.privacy.get_substring(text, region.offset, region.offset + len(region.text))
            regions.append(region._replace(text=masked_text))
        spans = self.compute_topic_spans([region.text for region in regions], self.model.row_counts.take(unique_rows))
        return [
            build_excerpt(regions[index], spans[index], topic, query, length)
            for index, topic in zip(inverse.tolist(), topics.tolist(), strict=True)
        ]


def describe_documents(
    ids: tf.Strings, corpus: tf.Corpus | None, document_indices: tf.Array, privacy: PrivacyOptions
) -> list[dict[str, Any]]:
    """Return a JSON record for each of `document_indices`, with the id and metadata that `privacy` allows."""
    records: list[dict[str, Any]] = [{"document": index, "metadata": {}} for index in document_indices.tolist()]
    if privacy.ids:
        for record, document_id in zip(records, ids.take(document_indices), strict=True):
            record["id"] = privacy.apply_mask(document_id)
    if privacy.columns and corpus is not None and corpus.metadata is not None:
        table = tf.take_rows(corpus.metadata.select(privacy.columns), document_indices)
        for record, row in zip(records, table.to_pylist(), strict=True):
            record["metadata"] = {
                column: privacy.get_substring(str(value), 0, _MAX_METADATA_LENGTH)
                for column, value in row.items()
                if value is not None
            }
    return records


def list_top_topics(
    model: tf.TopicModel, document_indices: tf.Array, required_topics: Sequence[int] = (), max_topics: int = 4
) -> list[list[tuple[int, float]]]:
    """Return each document's (topic, share) pairs by descending share, with the shares of `doc_topics.csv`.

    Args:
        model: The model of the documents.
        document_indices: The documents. One without a modelled word has no top topics.
        required_topics: For each document, a topic that is appended if it is not among its top topics.
        max_topics: The maximum number of top topics. All but the first must have a share of at least 5%.
    """
    pairs, required = [], iter(required_topics)
    for batch in np.array_split(document_indices, 1 + len(document_indices) * model.topics // (1 << 20)):
        vectors = model.get_vectors(batch)
        rankings = np.argsort(-vectors, kind="stable")[:, :max_topics].tolist()
        for shares, largest, length in zip(vectors, rankings, model.document_lengths[batch], strict=True):
            selected = largest[:1] + [topic for topic in largest[1:] if shares[topic] >= _MIN_TOPIC_SHARE]
            if (required_topic := next(required, None)) is not None and required_topic not in selected:
                selected.append(required_topic)
            pairs.append([(topic, round(float(shares[topic]), 4)) for topic in selected] if length else [])
    return pairs
