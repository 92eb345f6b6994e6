"""Tokenize a batch of texts. A text's tokens depend on the configuration only, never on the rest of the batch."""

import string
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

import topicflow as tf
from topicflow_text.acronyms import find_capitalized_chunks
from topicflow_text.boilerplate import find_boilerplate
from topicflow_text.chunk_cache import ChunkCache
from topicflow_text.cleaning import CleaningRule, clean_text
from topicflow_text.compounds import CompoundMatcher
from topicflow_text.lines import Lines, encode_lines
from topicflow_text.normalization import LocatedTerm, normalize_word
from topicflow_text.passage_rule import PassageRule
from topicflow_text.rule_prefilter import select_rules
from topicflow_text.scanner import ScanResult, TextBatch, hash_segments, scan_lines, scan_texts
from topicflow_text.speaker_labels import mask_speaker_labels
from topicflow_text.token_kernels import expand_chunks

_IS_SPECIAL_BYTE = ~np.isin(np.arange(256), list(f"{string.ascii_letters}{string.digits}\n".encode()))
_TEXT_LANGUAGE_BONUS = 1.5  # added to the stop word count of the text's language in each of its sentences


class ChunkSplitter(Protocol):
    """Splits chunks into terms. `select_simple_chunks` and `split_chunk` are fast paths for `locate_terms`."""

    @property
    def byte_table(self) -> bytes:
        """The table of `scan_texts`, which defines the chunks."""
        ...

    def select_simple_chunks(self, scan: ScanResult) -> tf.Array:
        """Return a mask of the distinct chunks that are terms. It is read only for ASCII alphanumeric ones."""
        ...

    def split_chunk(self, chunk: str) -> list[str]:
        """Return the terms of `chunk`."""
        ...

    def locate_terms(self, chunk: str) -> list[LocatedTerm]:
        """Return the terms of `chunk` with their spans in it."""
        ...


@dataclass(frozen=True)
class TokenizerConfig:
    """Everything that determines the tokens of a text."""

    splitter: ChunkSplitter
    rules: Sequence[CleaningRule]
    sentence_stop_lists: Sequence[frozenset[str]] = ()
    boilerplate_hashes: tuple[tf.Array, tf.Array] | None = None
    label_hashes: frozenset[int] | None = None
    acronyms: frozenset[str] = frozenset()
    compound_matcher: CompoundMatcher | None = None
    passage_rule: PassageRule | None = None
    scan_texts: Callable[[TextBatch, bytes], ScanResult] = scan_texts

    @cached_property
    def term_lines(self) -> ChunkCache[bytes]:
        """The encoded terms of each chunk. The shards of a process share them."""
        return ChunkCache(lambda chunk: encode_lines(self.splitter.split_chunk(chunk)))

    def clean_and_scan(self, texts: TextBatch, removed_counts: Counter[str]) -> ScanResult:
        """Return the chunks and segments of the cleaned `texts`. Only those that a rule may match are decoded."""
        rules_by_text = select_rules(texts, self.rules)
        indices = np.fromiter(rules_by_text, np.int64) if self.label_hashes is None else np.arange(len(texts.starts))

        def clean(index: int, text: str) -> str:
            text = clean_text(text, rules_by_text.get(index, ()), removed_counts)
            if self.label_hashes is not None:
                text, masked_count = mask_speaker_labels(text, self.label_hashes)
                removed_counts["speaker labels"] += masked_count
            return text

        return self.scan_texts(texts.map_texts(indices, clean), self.splitter.byte_table)


class TokenizedBatch(NamedTuple):
    """The tokens of a batch, with the scan that they came from."""

    terms: Lines  # may contain duplicates and unused terms
    words: tf.Array  # each token's index in `terms`
    text_offsets: tf.Array  # each text's offset in `words`
    scan: ScanResult
    chunk_offsets: tf.Array  # each chunk's offset in `words`
    term_starts: tf.Array  # each distinct chunk's offset in `terms`
    written_lengths: list[int]  # the length as written of each acronym and compound, the last `terms`
    removed_counts: Counter[str]  # removed characters by category


def tokenize_batch(texts: TextBatch, config: TokenizerConfig) -> TokenizedBatch:
    """Clean, scan and split `texts`, and remove their boilerplate."""
    removed_counts: Counter[str] = Counter()
    scan = config.clean_and_scan(texts, removed_counts)
    segments = hash_segments(scan) if config.boilerplate_hashes else None
    context_terms, written_lengths = _assign_context_terms(scan, config)
    terms, term_starts, term_counts = _split_chunks(scan, config, ["", *context_terms])
    if segments and config.boilerplate_hashes:
        removed = np.flatnonzero(find_boilerplate(segments, *config.boilerplate_hashes))
        positions, _ = tf.gather_ranges(scan.segment_offsets, removed)
        scan.chunk_ids[positions] = len(scan.distinct_sizes)
        removed_counts["boilerplate"] = int(segments.sizes[removed].sum()) + len(positions)
    words, chunk_offsets = expand_chunks(scan.chunk_ids, term_starts, term_counts)
    text_offsets = chunk_offsets[scan.segment_offsets[scan.text_offsets]].astype(np.int64)
    return TokenizedBatch(terms, words, text_offsets, scan, chunk_offsets, term_starts, written_lengths, removed_counts)


def _assign_context_terms(scan: ScanResult, config: TokenizerConfig) -> tuple[list[str], list[int]]:
    """Give new ids in `scan.chunk_ids`, after that of the empty chunk, to the acronyms and the compounds.

    Returns:
        The term of each new id, which is empty for a stop word, and its length as written.
    """
    if config.compound_matcher is None:
        return [], []
    empty_id = len(scan.distinct_sizes)
    positions = find_capitalized_chunks(scan, config.acronyms)
    compound_positions, compound_indices, compounds, compound_terms = config.compound_matcher.find_compounds(scan)
    acronym_ids, acronym_indices = np.unique(scan.chunk_ids[positions], return_inverse=True)
    scan.chunk_ids[positions] = empty_id + 1 + acronym_indices
    scan.chunk_ids[compound_positions] = empty_id + 1 + len(acronym_ids) + compound_indices
    scan.chunk_ids[compound_positions + 1] = empty_id
    acronyms = scan.distinct.decode(acronym_ids)
    terms = [normalize_word(acronym).upper() for acronym in acronyms] + compound_terms
    return terms, list(map(len, acronyms + compounds))


def _split_chunks(
    scan: ScanResult, config: TokenizerConfig, extra_terms: list[str]
) -> tuple[Lines, tf.Array, tf.Array]:
    """Return all terms, and the first term and the term count of each distinct chunk and of each of `extra_terms`."""
    # Most chunks are already one normalized ASCII word, and their line in `scan.distinct` is their term.
    # In Turkish, the scanner does not lowercase I.
    is_special = _IS_SPECIAL_BYTE.take(scan.distinct.utf8) | (scan.distinct.utf8 == ord("I"))
    others = np.flatnonzero(scan.distinct.mask_lines(is_special))
    other_lines = list(map(config.term_lines.__getitem__, scan.distinct.decode(others)))
    terms = Lines.parse(b"".join([scan.distinct.utf8.data, *other_lines, encode_lines(extra_terms)]))
    byte_offsets = len(scan.distinct.utf8) + tf.compute_offsets(np.fromiter(map(len, other_lines), np.int64))
    term_offsets = np.searchsorted(terms.offsets, byte_offsets)
    term_starts = np.arange(len(scan.distinct_sizes) + len(extra_terms), dtype=np.int32)
    term_starts[others], term_starts[len(scan.distinct_sizes) :] = (
        term_offsets[:-1],
        term_offsets[-1] + np.arange(len(extra_terms)),
    )
    is_term = np.append(config.splitter.select_simple_chunks(scan), np.fromiter(map(bool, extra_terms), bool))
    term_counts = is_term.astype(np.int32)
    term_counts[others] = np.diff(term_offsets)
    return terms, term_starts, term_counts


def compute_token_spans(batch: TokenizedBatch, splitter: ChunkSplitter) -> tf.Array:
    """Return each token's start and end in its text, in characters, with shape (token_count, 2)."""
    lengths = batch.terms.sizes.tolist()
    lengths[len(lengths) - len(batch.written_lengths) :] = batch.written_lengths
    spans_in_chunk = [(0, length) for length in lengths]
    for chunk, term_start in zip(batch.scan.distinct.decode(), batch.term_starts.tolist(), strict=False):
        if not (chunk.isalnum() and chunk.isascii()):
            for index, (_, start, end) in enumerate(splitter.locate_terms(chunk), term_start):
                spans_in_chunk[index] = start, end
    term_counts = np.diff(batch.chunk_offsets)
    positions = np.flatnonzero(term_counts)
    chunk_starts = np.repeat(batch.scan.get_character_offsets(positions), term_counts[positions])
    return np.array(spans_in_chunk, np.int32).reshape(-1, 2)[batch.words] + chunk_starts[:, None]


def select_content_tokens(batch: TokenizedBatch, stop_lists: Sequence[frozenset[str]]) -> tf.Array:
    """Return a mask of the tokens that are not in their sentence's stop list.

    A sentence uses the list with the most matches in its text, unless another list has over `_TEXT_LANGUAGE_BONUS`
    more matches in the sentence.
    """
    terms, is_stop_word = (
        scan_lines(batch.terms.utf8.tobytes()),
        np.zeros((len(stop_lists), len(batch.terms.sizes)), bool),
    )
    is_stop_word[:, batch.terms.sizes > 0] = [terms.mask_chunks(stop_list)[terms.chunk_ids] for stop_list in stop_lists]
    sentence_offsets, text_offsets = batch.chunk_offsets[batch.scan.segment_offsets], batch.scan.text_offsets
    cumulative_matches = np.array([tf.compute_offsets(mask[batch.words])[sentence_offsets] for mask in is_stop_word])
    text_lists = np.repeat(np.diff(cumulative_matches[:, text_offsets]).argmax(0), np.diff(text_offsets))
    scores = np.diff(cumulative_matches) + _TEXT_LANGUAGE_BONUS * (np.arange(len(stop_lists))[:, None] == text_lists)
    return ~is_stop_word[np.repeat(scores.argmax(0), np.diff(sentence_offsets)), batch.words]
