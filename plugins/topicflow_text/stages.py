"""The `tokenize` stage, which turns a corpus into the tokens of a topic model."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge

import topicflow as tf
from topicflow_text import diagnostics
from topicflow_text.corpus_sampling import check_document_sizes, decode_excerpts, select_sample
from topicflow_text.duplicates import add_duplicates, find_originals, hash_texts
from topicflow_text.language_detection import LanguageOption, classify_texts, format_languages, resolve_languages
from topicflow_text.nltk_tools import NltkTokenizer
from topicflow_text.normalization import iter_script_runs, normalize_word
from topicflow_text.passage_rule import fit_passage_rule
from topicflow_text.spelling import LETTER_VARIANTS, compute_spelling_keys, index_spellings
from topicflow_text.splitter import Segmenter
from topicflow_text.stop_words import build_stop_lists, get_default_stop_words
from topicflow_text.token_lists import count_list_tokens, get_token_list_mask, is_pretokenized
lazy from topicflow_io import read_lines
lazy from topicflow_text.fitted_tokenizer import apply_tokenizer, tokenize_documents
lazy from topicflow_text.tokenizer_fitting import fit_tokenizer

_COMMENT = re.compile(r"(?:^|\s)[#|].*")  # Snowball's stop lists begin comments with "|"
_MAX_CLASSIFIED_TEXTS = 2000


def _apply_tokenize(fitted: tf.Tokens, corpus: tf.Corpus, ctx: tf.Context) -> tf.Tokens:
    return apply_tokenizer(fitted, corpus, ctx)


def _select_tokenizer_words(tokens: tf.Tokens, words: tf.Array) -> tf.Tokens:
    """Select `words`, and drop the compounds and the lexicon entries that no remaining word stands for."""
    tokens = tokens.select_words(words)
    learned, known = dict(tokens.learned), {*tokens.vocabulary, *tokens.learned.get("stop_words", ())}
    learned.pop("document_languages", None)
    if compounds := list(learned.get("compounds", ())):
        known_keys = index_spellings(learned["languages"], tokens.vocabulary)
        keys = compute_spelling_keys(
            learned["languages"], [normalize_word(words.replace(" ", "")) for words in compounds]
        )
        learned["compounds"] = tf.Strings.of(
            words for words, key in zip(compounds, keys, strict=True) if key in known_keys
        )
    if lexicon := learned.get("lexicon"):
        entries = np.flatnonzero([len(word) == 1 or word in known for word in lexicon["words"]])
        learned["lexicon"] = {"words": lexicon["words"].take(entries), "scores": lexicon["scores"][entries]}
    return tokens.replace(learned=learned)


@tf.stage("tokenize", apply=_apply_tokenize, select_words=_select_tokenizer_words, role="tokens")
def tokenize(
    corpus: tf.Corpus,
    ctx: tf.Context,
    *,
    language: LanguageOption = "auto",
    stop_words: list[str] | Path | None = None,
    keep_words: list[str] | None = None,
    function_words: Literal["drop", "keep"] = "drop",
    clean: bool = True,
    boilerplate: Literal["drop", "keep"] = "drop",
    duplicates: Literal["once", "each"] = "once",
    passage_words: Annotated[int, Ge(10)] | Literal["auto"] | None = "auto",
    numbers: bool = False,
    min_length: tf.Count = 2,
    underscores: Literal["auto", "keep", "split"] = "auto",
    segmenter: Segmenter = "learned",
    nltk: NltkTokenizer | None = None,
) -> tf.Tokens:
    """Clean text and split it into words, in any script. Token lists are taken as they are.

    Args:
        language: A code or name such as `de` or `german`, a list of them, or `auto` to detect it.
        stop_words: Additional words to drop: a list, or the path of a text file.
        keep_words: Words that are exempt from all stop lists.
        function_words: Drop or keep the language's articles, pronouns, prepositions, light verbs and similar words.
        clean: Remove markup, URLs, addresses, encoded blocks, mail headers, handles, speaker labels, placeholders and
            boilerplate.
        boilerplate: Drop or keep the lines and sentences that many documents repeat.
        duplicates: Whether documents with the same text are used for training once, or each separately. With `once`, a
            short text with five or more copies is used as often as the square root of their number.
        passage_words: If a document has over eight times this many tokens, all documents are split into passages of
            about this many. `auto` is 120 if such documents make up a third of the corpus; null disables splitting.
        numbers: Keep numbers, ordinals and quantities.
        min_length: The minimum number of letters in a word, in scripts that are written with spaces.
        underscores: Keep a joined term such as `new_york`, or split it. `auto` keeps them if the text is full of them.
        segmenter: How Chinese, Japanese and Thai are segmented: with a lexicon `learned` from the corpus, or with the
            dictionaries of `icu` (the icu extra).
        nltk: Split the text with this nltk tokenizer instead.
    """
    if not len(corpus):
        raise tf.UserError("there are no documents to tokenize; check the input's path and its text column")
    check_document_sizes(corpus)
    hashes, list_lengths = hash_texts(corpus.texts, ctx), count_list_tokens(corpus)
    # ["new york"] and ["new", "york"] have the same text, but are not duplicates.
    hashes += (list_lengths + get_token_list_mask(corpus)).astype(np.uint64)
    original = find_originals(hashes) if duplicates == "once" else np.arange(len(corpus), dtype=np.int32)
    is_original, sampled = original == np.arange(len(corpus)), select_sample(corpus.texts, hashes)
    sample = decode_excerpts(corpus.texts, sampled)
    resolved_languages = resolve_languages(language, sample, default=())
    languages = resolved_languages or ["en"]
    is_turkish, stop_lines = languages[0] == "tr", _read_word_lines(stop_words)
    learned: dict[str, Any] = {
        "languages": languages,
        "stop_tokens": tf.Strings.of(sorted(set(stop_lines) - set(keep_words or ()))),
    }
    if is_pretokenized(corpus):
        learned |= {"pretokenized": True, **fit_passage_rule(list_lengths[is_original], passage_words)}
        ctx.note("Token lists are taken as they are.")
    else:
        user_stop_words = _normalize_word_lines(stop_lines, is_turkish)
        exempt_words = _normalize_word_lines(keep_words or [], is_turkish)
        learned |= _build_stop_word_entries(languages, function_words == "drop", user_stop_words, exempt_words)
        learned |= {"clean": clean, "passage_words": passage_words, "numbers": numbers, "min_length": min_length}
        learned |= {"segmenter": segmenter, "nltk": nltk, "underscores": underscores}
        sizes = corpus.texts.byte_lengths[is_original]
        learned = fit_tokenizer(sample, learned, sizes, clean and boilerplate == "drop", user_stop_words)
        description = (
            format_languages(resolved_languages) or f"none detected, so assuming {format_languages(languages)}"
        )
        ctx.note(f"Language: {description}" + ("; function words are removed." if function_words == "drop" else "."))
        if learned["underscores"] == "keep" != underscores:
            ctx.note(
                "The text is full of terms that underscores join, so they stay whole; underscores: split splits them."
            )
    if len(languages) > 1:
        learned["document_languages"] = np.full(len(corpus), -1, np.int8)
        learned["document_languages"][sampled[:_MAX_CLASSIFIED_TEXTS]] = classify_texts(
            sample[:_MAX_CLASSIFIED_TEXTS], languages
        )
    tokens, removed_counts = tokenize_documents(corpus, is_original, learned, ctx)
    tokens = add_duplicates(tokens, corpus.ids, original)
    _report_tokens(tokens, removed_counts, ctx)
    return tokens.replace(learned=learned)


def _build_stop_word_entries(
    languages: list[str], drop_function_words: bool, user_stop_words: set[str], exempt_words: set[str]
) -> dict[str, Any]:
    """Return the stop lists of `learned`."""
    shared_words, sentence_lists = (
        build_stop_lists(languages, get_default_stop_words) if drop_function_words else (frozenset[str](), [])
    )
    shared_words |= {word.translate(LETTER_VARIANTS) for word in shared_words}
    return {
        "stop_words": tf.Strings.of(sorted((shared_words | user_stop_words) - exempt_words)),
        "rival_stop_words": [tf.Strings.of(sorted(words - exempt_words)) for words in sentence_lists],
    }


def _read_word_lines(source: list[str] | Path | None) -> list[str]:
    return [_COMMENT.sub("", line).strip() for line in read_lines(source)] if isinstance(source, Path) else source or []


def _normalize_word_lines(lines: list[str], is_turkish: bool) -> set[str]:
    """Return the normalized words of `lines`, and their whitespace-separated entries, which may remain whole."""
    return {
        normalize_word(word, is_turkish)
        for line in lines
        for word in (*line.split(), *(run for _, run, _ in iter_script_runs(line)))
    }


def _report_tokens(tokens: tf.Tokens, removed_counts: Counter[str], ctx: tf.Context) -> None:
    """Add the notices about `tokens`, or raise `UserError` if there is no token."""
    removed_text = diagnostics.format_removed_text(removed_counts)
    if not len(tokens.words):
        character_count = removed_counts[diagnostics.TOTAL_KEY]
        raise tf.UserError(_format_no_tokens_error(len(tokens.rows.ids), character_count, removed_text))
    if removed_text:
        ctx.note(f"Removed from the text: {removed_text}.")
    diagnostics.report_duplicates_and_passages(ctx, tokens.rows)
    empty_documents = diagnostics.find_empty_documents(tokens.rows, np.diff(tokens.offsets))
    diagnostics.report_empty_documents(ctx, tokens.rows, empty_documents, "after tokenization")


def _format_no_tokens_error(document_count: int, character_count: int, removed_text: str) -> str:
    problem = f"no usable word is in the {tf.format_count(document_count, 'document')}"
    if not character_count:
        return f"{problem}: every text is blank; check the text column"
    removed = "function words, stop words, numbers, symbols and single letters"
    if removed_text:
        removed = f"{removed_text}, and {removed}"
    advice = "check the text column, or set function_words: keep, numbers: true or clean: false"
    return f"{problem}: tokenize removed {removed}; {advice}"
