"""Adapters for nltk's tokenizers, stemmers and WordNet lemmatizer."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
lazy import nltk

import topicflow as tf
from topicflow_text.language_detection import LANGUAGE_NAMES
lazy from topicflow_text.scanner import ScanResult, TextBatch, scan_texts

NltkTokenizer = Literal["word", "treebank", "tweet", "toktok", "wordpunct", "whitespace"]
NltkStemmer = Literal["nltk-snowball", "porter", "lancaster", "cistem", "isri", "rslp"]

_TOKENIZER_CLASSES = {
    "treebank": "NLTKWordTokenizer",
    "tweet": "TweetTokenizer",
    "toktok": "ToktokTokenizer",
    "wordpunct": "WordPunctTokenizer",
    "whitespace": "WhitespaceTokenizer",
}
_STEMMER_CLASSES = {
    "porter": "PorterStemmer",
    "lancaster": "LancasterStemmer",
    "cistem": "Cistem",
    "isri": "ISRIStemmer",
    "rslp": "RSLPStemmer",
}
_TOKEN = re.compile(r"[^\x00- ]+")
# nltk's patterns take quadratic time on some inputs, so they receive windows of about 1,000 characters.
_WINDOW = re.compile(r"(?s).{1,1000}(?:\Z|(?<=[.!?])\s)|.{1,1000}\s|.{1,1000}")
_SENTENCE = re.compile(r"(?s).+?(?:(?<=[.!?])\s|\n|\Z)")


def scan_with_nltk(name: NltkTokenizer, language: str, batch: TextBatch, byte_table: bytes) -> ScanResult:
    """Return the result of `scan_texts`, except that the chunks are the tokens of the nltk tokenizer `name`."""
    tokenize, texts = _make_tokenizer(name, language), batch.decode_texts(np.arange(len(batch.starts)))
    located_tokens = [list(_locate_tokens(text, tokenize, _WINDOW if name == "word" else _SENTENCE)) for text in texts]
    lines = [" ".join(token + "\n" if token in ".!?" else token for token, _ in tokens) for tokens in located_tokens]
    starts = np.array([start for tokens in located_tokens for _, start in tokens], np.int32)
    return scan_texts(TextBatch.of(lines), byte_table)._replace(source_starts=starts)


def _locate_tokens(
    text: str, tokenize: Callable[[str], list[str]], unit_pattern: re.Pattern[str]
) -> Iterator[tuple[str, int]]:
    """Yield each token with its offset. Tokens that the tokenizer rewrote, such as Treebank's quotes, are skipped."""
    for window in _WINDOW.finditer(text):
        for unit in unit_pattern.finditer(text, *window.span()):
            position = unit.start()
            for token in _TOKEN.findall(" ".join(tokenize(unit[0]))):
                if (start := text.find(token, position, unit.end())) >= 0 and token not in ("``", "''"):
                    yield token, start
                    position = start + len(token)


def _make_tokenizer(name: NltkTokenizer, language: str) -> Callable[[str], list[str]]:
    if name != "word":
        return getattr(nltk.tokenize, _TOKENIZER_CLASSES[name])().tokenize
    language_name = LANGUAGE_NAMES[language]
    with _require_data("punkt_tab"):
        nltk.data.find("tokenizers/punkt_tab/english/")
    try:
        nltk.data.find(f"tokenizers/punkt_tab/{language_name.lower()}/")
    except LookupError:
        raise tf.UserError(f"nltk: word does not support {language_name}; use treebank or toktok") from None
    return functools.partial(nltk.word_tokenize, language=language_name.lower())


def make_nltk_stemmer(name: NltkStemmer, language: str) -> Callable[[str], str]:
    """Return the nltk stemmer `name`. Only `nltk-snowball` uses the language code `language`.

    Raises:
        UserError: The stemmer's data is not installed, or it does not support `language`.
    """
    if name != "nltk-snowball":
        with _require_data(name):
            return getattr(nltk.stem, _STEMMER_CLASSES[name])().stem
    language_name = LANGUAGE_NAMES[language]
    if language_name.lower() not in nltk.stem.SnowballStemmer.languages:
        raise tf.UserError(f"nltk has no Snowball stemmer for {language_name}; try stemmer: snowball")
    return nltk.stem.SnowballStemmer(language_name.lower()).stem


def make_wordnet_lemmatizer(language: str) -> Callable[[str], str]:
    """Return a lemmatizer that tries each word as a noun and then as a verb, since tokens have no part of speech.

    Raises:
        UserError: `language` is not `en`, or the WordNet data is not installed.
    """
    if language != "en":
        raise tf.UserError(
            f"WordNet supports English only, but language is {LANGUAGE_NAMES[language]}; use lemmatizer: simplemma"
        )
    lemmatize = nltk.stem.WordNetLemmatizer().lemmatize
    with _require_data("wordnet"):
        lemmatize("words")
    return lambda word: noun if (noun := lemmatize(word, "n")) != word else lemmatize(word, "v")


@contextmanager
def _require_data(package: str) -> Iterator[None]:
    """Convert nltk's `LookupError` into a `UserError` with the command that installs `package`."""
    try:
        yield
    except LookupError:
        raise tf.UserError(
            f"nltk's {package} data is not installed; run: python -m nltk.downloader {package}"
        ) from None
