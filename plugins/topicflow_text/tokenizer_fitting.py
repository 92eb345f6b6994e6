"""Fit the state that `tokenize` stores in `Tokens.learned`, and build a tokenizer from that state.

The keys of `learned` are part of the stored format. A rule whose key is absent is off, so a stored result tokenizes new
text as it did when it was fitted.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_text.acronyms import add_possessives, fit_acronyms, fit_digit_terms
from topicflow_text.batch_tokenizer import TokenizerConfig
from topicflow_text.boilerplate import fit_boilerplate
from topicflow_text.cleaning import (
    DOTTED_ACRONYM_RULE,
    MARKUP_RULES,
    NOISE_RULES,
    PUNCTUATION_RULE,
    REFERENCE_RULES,
    SENTENCE_END_RULE,
)
from topicflow_text.compounds import CompoundMatcher, find_separated_chunks, fit_compounds
from topicflow_text.nltk_tools import scan_with_nltk
from topicflow_text.normalization import iter_script_runs, split_letters
from topicflow_text.passage_rule import PassageRule, fit_passage_rule
from topicflow_text.scanner import ScanResult, TextBatch, hash_segments, scan_texts
from topicflow_text.speaker_labels import fit_speaker_labels
from topicflow_text.splitter import PretokenizedSplitter, WordSplitter
from topicflow_text.stop_words import get_function_words
from topicflow_text.word_segmentation import add_suffixes, fit_lexicon

_MAX_LEXICON_SAMPLE_LETTERS = 600_000
_THAI_LEAD_BYTE = 0xE0  # in UTF-8; no unspaced script has a lower one
_UNSPACED_BYTES_PER_TOKEN = 9
_MIN_JOINED_FRACTION = 0.03  # of the words, for a corpus to be full of joined terms


def build_tokenizer_config(learned: dict[str, Any]) -> TokenizerConfig:
    """Return the tokenizer that `learned` describes."""
    lexicon, language, nltk_tokenizer = learned.get("lexicon"), learned["languages"][0], learned["nltk"]
    word_scores = dict(zip(lexicon["words"], lexicon["scores"].tolist(), strict=True)) if lexicon else {}
    splitter_type = PretokenizedSplitter if nltk_tokenizer else WordSplitter
    splitter = splitter_type(
        stop_words=frozenset(learned["stop_words"]),
        language=language,
        keep_numbers=learned["numbers"],
        min_length=learned["min_length"],
        segmenter=learned["segmenter"],
        lexicon=add_suffixes(word_scores),
        digit_terms=frozenset(learned["digit_terms"]) if "digit_terms" in learned else None,
        acronyms=frozenset(learned.get("acronyms", ())),
        keep_underscores=learned.get("underscores") == "keep",
    )
    rules = [*MARKUP_RULES, *NOISE_RULES] if learned["clean"] else []
    if learned.get("clean_references"):
        rules += REFERENCE_RULES
    if "acronyms" in learned:
        rules += PUNCTUATION_RULE, DOTTED_ACRONYM_RULE
    return TokenizerConfig(
        splitter,
        rules=(*rules, SENTENCE_END_RULE),
        sentence_stop_lists=[frozenset(words) for words in learned["rival_stop_words"]],
        boilerplate_hashes=learned.get("boilerplate"),
        label_hashes=frozenset(learned["speaker_labels"].tolist()) if "speaker_labels" in learned else None,
        acronyms=add_possessives(splitter.acronyms),
        compound_matcher=CompoundMatcher(learned["compounds"], splitter.get_compound_term)
        if "compounds" in learned
        else None,
        passage_rule=PassageRule.from_learned(learned),
        scan_texts=partial(scan_with_nltk, nltk_tokenizer, language) if nltk_tokenizer else scan_texts,
    )


def fit_tokenizer(
    sample: Sequence[str],
    settings: dict[str, Any],
    text_sizes: tf.Array,
    drop_boilerplate: bool,
    user_stop_words: set[str],
) -> dict[str, Any]:
    """Return `settings` extended by all that is learned from `sample`.

    Args:
        sample: Distinct texts of the corpus.
        settings: The entries of `learned` that the options determine.
        text_sizes: The size in bytes of each text that will be tokenized.
        drop_boilerplate: Whether to learn the boilerplate.
        user_stop_words: The stop words that are dropped even in capitals.
    """
    learned = settings | {"clean_references": settings["clean"] and not settings["nltk"]}
    if settings["clean"] and (label_hashes := fit_speaker_labels(sample)) is not None:
        learned["speaker_labels"] = label_hashes
    if not settings["nltk"]:
        learned["acronyms"] = []  # enables the rules that the sample must also pass through
    texts = TextBatch.of(sample)
    scan = build_tokenizer_config(learned).clean_and_scan(texts, Counter())
    if settings["underscores"] == "auto":
        has_joined_terms = len(find_separated_chunks(scan, "_")) > max(1, _MIN_JOINED_FRACTION * len(scan.chunk_ids))
        learned["underscores"] = "keep" if has_joined_terms else "split"
        if has_joined_terms:
            scan = build_tokenizer_config(learned).clean_and_scan(texts, Counter())
    stop_words = frozenset(settings["stop_words"]).union(*settings["rival_stop_words"])
    if drop_boilerplate:
        learned["boilerplate"] = fit_boilerplate(hash_segments(scan))
    if settings["segmenter"] == "learned" and (scores := fit_lexicon(_collect_unspaced_runs(scan))):
        learned["lexicon"] = {"words": tf.Strings.of(scores), "scores": np.array(list(scores.values()), np.float32)}
    if not settings["nltk"]:
        # In lower case, "US" and "IS" would look like English function words in any language.
        lookalikes = get_function_words("en") if settings["languages"][0] != "en" else set()
        learned["acronyms"] = fit_acronyms(scan, (stop_words | lookalikes) - user_stop_words)
        learned["digit_terms"] = fit_digit_terms(scan)
        learned["compounds"] = tf.Strings.of(fit_compounds(scan, stop_words))
    token_counts = text_sizes * (_estimate_token_count(scan, stop_words) / max(len(texts.data), 1))
    return learned | fit_passage_rule(token_counts, settings["passage_words"])


def _estimate_token_count(scan: ScanResult, stop_words: frozenset[str]) -> int:
    first_bytes = scan.distinct.utf8[scan.distinct.offsets[:-1]]
    is_unspaced = first_bytes >= _THAI_LEAD_BYTE
    is_term = (scan.distinct_sizes > 1) & ~scan.mask_chunks(stop_words) & (first_bytes > ord("9"))
    term_counts = np.where(is_unspaced, np.maximum(scan.distinct_sizes // _UNSPACED_BYTES_PER_TOKEN, 1), 1) * is_term
    return int(term_counts.take(scan.chunk_ids).sum())


def _collect_unspaced_runs(scan: ScanResult) -> list[Sequence[str]]:
    """Return the letters of the Han and Thai runs of `scan`, up to about `_MAX_LEXICON_SAMPLE_LETTERS`."""
    runs, letter_count = [], 0
    for chunk in scan.distinct.decode(np.flatnonzero(scan.distinct.mask_lines(scan.distinct.utf8 >= _THAI_LEAD_BYTE))):
        for script, run, _ in iter_script_runs(chunk):
            if script in ("han", "thai") and letter_count < _MAX_LEXICON_SAMPLE_LETTERS:
                runs.append(split_letters(run)[0][:_MAX_LEXICON_SAMPLE_LETTERS])
                letter_count += len(run)
        if letter_count >= _MAX_LEXICON_SAMPLE_LETTERS:
            break
    return runs
