"""Index segments: the term sequence of each passage, and the postings of each term, as variable-length integers."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_similarity import Passages, count_indices, narrow_integers
lazy from topicflow_search.codec import decode_sequences
lazy from topicflow_search.encoding import encode_shards, split_token_shards


class Segment(tf.Artifact, stored_name="topicflow_search.Segment", version=2):
    """The documents of one build or one update. Document, passage and term indices are local to the segment."""

    ids: tf.Strings
    passages: Passages
    sizes: Array
    """The number of terms in each passage."""
    lengths: Array
    """The number of terms in each passage, excluding function words."""
    keys: Array
    """int64, ascending: the `hash_term` of each term."""
    spellings: tf.LazyArray | None
    """UTF-8: each term's most frequent spelling, followed by a newline. None if the segment is from version 1, which
    also has one passage for each document, and no fields."""
    frequencies: Array
    """The number of documents that contain each term."""
    totals: Array
    """The number of occurrences of each term."""
    posting_sizes: Array
    """The number of bytes of each term's postings."""
    postings: tf.LazyArray
    """For each term, a `write_entry` for each passage that contains it."""
    sequence_sizes: Array
    """The number of bytes of each passage's sequence."""
    sequences: tf.LazyArray
    """For each passage, in text order, the rank of each term by descending `totals`."""
    terms_by_rank: Array
    vectors: dict[str, tf.LazyArray]
    """For each vector space, documents x dimensions."""

    @classmethod
    def migrate(cls, stored: Mapping[str, Any], version: int) -> Self:
        zeros = np.zeros(len(stored["ids"]), np.uint8)
        passages = Passages(counts=zeros + 1, fields=zeros, byte_starts=zeros, character_starts=zeros)
        terms = stored["terms"].read_all()
        segment = cls.encode(stored["ids"], passages, terms, stored["offsets"], stored["keys"], None, tf.Context())
        return segment.replace(vectors=stored["vectors"])

    @classmethod
    def encode(
        cls,
        ids: tf.Strings,
        passages: Passages,
        words: Array,
        offsets: Array,
        word_keys: Array,
        spellings: tf.Strings | None,
        ctx: tf.Context,
    ) -> Self:
        """Return a segment without vectors.

        Args:
            ids: The document ids.
            passages: The passages of the documents.
            words: The int32 word index of each token.
            offsets: The offsets of the passages in `words`.
            word_keys: The term key of each word. Words with the same key are one term.
            spellings: The spelling of each word.
            ctx: Runs the tasks.
        """
        shards = split_token_shards(words, offsets, passages.counts, ctx.threads)
        shard_totals = ctx.map(count_indices, (shard.words for shard in shards), len(word_keys))
        word_totals = sum(shard_totals, np.zeros(len(word_keys), np.int64))
        used = np.flatnonzero(word_totals)
        keys, terms = np.unique(word_keys[used], return_inverse=True)
        first_words, totals = (
            np.empty(len(keys), np.int64),
            np.bincount(terms, word_totals[used], len(keys)).astype(np.int64),
        )
        first_words[terms[::-1]] = used[::-1]
        terms_by_rank = np.argsort(np.arange(len(keys)) - totals * len(keys)).astype(np.int32)
        ranks, word_ranks = np.empty(len(keys), np.int32), np.zeros(len(word_keys), np.int32)
        ranks[terms_by_rank] = np.arange(len(keys))
        word_ranks[used] = ranks[terms]
        encoded = encode_shards(shards, word_ranks, terms_by_rank, keys >= 0, ctx)
        return cls(
            ids=ids,
            passages=passages,
            sizes=narrow_integers(np.diff(offsets)),
            lengths=narrow_integers(encoded.lengths),
            keys=keys,
            spellings=None if spellings is None else _join_lines(spellings.take(first_words)),
            frequencies=narrow_integers(encoded.frequencies),
            totals=narrow_integers(totals),
            posting_sizes=narrow_integers(encoded.posting_sizes),
            postings=tf.LazyArray(encoded.postings),
            sequence_sizes=narrow_integers(encoded.sequence_sizes),
            sequences=tf.LazyArray(encoded.sequences),
            terms_by_rank=terms_by_rank,
            vectors={},
        )

    @classmethod
    def merge(cls, segments: Sequence[Self]) -> Self:
        """Return one segment with the documents of all `segments`, in order."""
        word_offsets = tf.compute_offsets([len(segment.keys) for segment in segments])
        offsets = tf.compute_offsets(np.concatenate([segment.sizes for segment in segments]))
        ctx, passage_offset = tf.Context(), 0
        words = ctx.array(offsets[-1], np.int32)
        for segment, word_offset in zip(segments, word_offsets.tolist(), strict=False):
            rows = np.arange(len(segment.sizes))
            segment.read_terms(rows, segment.terms_by_rank + word_offset, offsets[passage_offset + rows], words)
            passage_offset += len(rows)
        has_spellings = all(segment.spellings is not None for segment in segments)
        merged = cls.encode(
            tf.Strings.concat(segment.ids for segment in segments),
            Passages.concat(segment.passages for segment in segments),
            words,
            offsets,
            np.concatenate([segment.keys for segment in segments]),
            tf.Strings.of(word for segment in segments for word in segment.list_spellings()) if has_spellings else None,
            ctx,
        )
        return merged.replace(vectors=merge_vectors(segments))

    @cached_property
    def posting_offsets(self) -> Array:
        """The offset of each term's bytes in `postings`."""
        return tf.compute_offsets(self.posting_sizes)

    @cached_property
    def _sequence_offsets(self) -> Array:
        return tf.compute_offsets(self.sequence_sizes)

    @cached_property
    def _spelling_offsets(self) -> Array:
        return np.append(0, np.flatnonzero(self._spelling_bytes == ord("\n")) + 1)

    @property
    def _spelling_bytes(self) -> Array:
        return np.empty(0, np.uint8) if self.spellings is None else self.spellings.read_all()

    def read_terms(self, passages: Array, terms_by_rank: Array, cursors: Array, out: Array) -> None:
        """Write the terms of each of `passages` to `out`, from its cursor on. `terms_by_rank` numbers them."""
        starts, stops = self._sequence_offsets[passages], self._sequence_offsets[passages + 1]
        decode_sequences(self.sequences.get_verified(starts, stops), starts, stops, terms_by_rank, cursors, out)

    def list_spellings(self) -> list[str]:
        """Return the spelling of every term."""
        return self._spelling_bytes.tobytes().decode().split("\n")[:-1]

    def get_spelling(self, term: int) -> str:
        """Return the spelling of `term`, or an empty string if the segment has no spellings."""
        if self.spellings is None:
            return ""
        start, stop = self._spelling_offsets[term : term + 2].tolist()
        return self.spellings[start : stop - 1].tobytes().decode()


def merge_vectors(segments: Sequence[Segment]) -> dict[str, tf.LazyArray]:
    """Return the document vectors of all `segments` in each space."""
    return {
        space: tf.LazyArray(tf.concatenate((segment.vectors[space][:] for segment in segments), rows.dtype))
        for space, rows in segments[0].vectors.items()
    }


def _join_lines(words: tf.Strings) -> tf.LazyArray:
    """Return `words` in lower case, each followed by a newline. A line break in a plugin's token becomes a space."""
    utf8 = np.frombuffer(words.utf8.read_all().tobytes().replace(b"\n", b" "), np.uint8)
    text = np.insert(utf8, words.offsets[1:], ord("\n")).tobytes().decode()
    return tf.LazyArray(np.frombuffer(text.lower().encode(), np.uint8))
