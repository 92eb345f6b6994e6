"""Detect the languages of a corpus from its function words and scripts."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import topicflow as tf
from topicflow_text.cleaning import MARKUP_RULES, clean_text
from topicflow_text.normalization import CHUNK_PATTERN, iter_script_runs, normalize_word
from topicflow_text.stop_word_data import FUNCTION_WORDS
from topicflow_text.stop_words import get_function_words

LanguageOption = str | list[str]
"""The type of a stage's `language` option: `auto`, or one or more codes, tags such as `pt-BR`, or English names."""

LANGUAGE_NAMES = {
    "ar": "Arabic", "bg": "Bulgarian", "ca": "Catalan", "cs": "Czech", "da": "Danish", "de": "German", "el": "Greek",
    "en": "English", "es": "Spanish", "fa": "Persian", "fi": "Finnish", "fr": "French", "he": "Hebrew", "hi": "Hindi",
    "hr": "Croatian", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese", "ko": "Korean",
    "nl": "Dutch", "no": "Norwegian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian",
    "sk": "Slovak", "sv": "Swedish", "th": "Thai", "tr": "Turkish", "uk": "Ukrainian", "vi": "Vietnamese",
    "zh": "Chinese",
}  # fmt: skip
_LANGUAGE_BY_SCRIPT = {"hiragana": "ja", "katakana": "ja", "han": "zh", "hangul": "ko", "thai": "th"}

MAX_SAMPLE_TEXTS = 400
_EXCERPT_LENGTH = 400
_MIN_FUNCTION_WORD_FRACTION = 0.1  # of a text's words, for the text to be classified
_MIN_TEXT_FRACTION = 0.02  # of the sample, for a language to be reported
_KANA_WEIGHT = 5  # Japanese also uses Han characters, so kana count more


def resolve_languages(language: LanguageOption, sample: Sequence[str], default: Sequence[str] = ("en",)) -> list[str]:
    """Return the language codes for the value of a `language` option.

    Args:
        language: The option's value.
        sample: The texts from which `auto` detects the languages.
        default: The result for `auto` if no language is detected.

    Raises:
        UserError: `language` names an unsupported language.
    """
    if language in ("auto", []):
        return detect_languages(sample[:MAX_SAMPLE_TEXTS]) or list(default)
    code_by_alias = {alias: code for code, name in LANGUAGE_NAMES.items() for alias in (code, name.lower())}
    code_by_alias["nb"] = "no"
    codes = []
    for value in [language] if isinstance(language, str) else language:
        alias = value.lower().replace("_", "-").partition("-")[0]
        if alias not in code_by_alias:
            raise tf.UserError(
                f"unknown language {value!r}; the choices are auto, {', '.join(LANGUAGE_NAMES)}; "
                "for another language, set function_words: keep and pass its stop list as stop_words"
            )
        codes.append(code_by_alias[alias])
    return list(dict.fromkeys(codes))


def format_languages(languages: Iterable[str]) -> str:
    """Format language codes as in "German (de), English (en)"."""
    return ", ".join(f"{LANGUAGE_NAMES[code]} ({code})" for code in languages)


def detect_languages(texts: Sequence[str]) -> list[str]:
    """Return the language codes of `texts`, most frequent first."""
    text_counts: Counter[str] = Counter()
    evidence = defaultdict[str, set[str]](set)
    for text in texts:
        if classification := _classify_text(_get_excerpt(text)):
            language, words = classification
            text_counts[language] += 1
            evidence[language] |= words
    # One phrase such as "de la" can decide a short text, so a language needs several distinct words as evidence.
    min_evidence = min(3 + len(texts) // 50, 10)
    return [
        language
        for language, count in sorted(text_counts.items(), key=lambda item: (-item[1], item[0]))
        if count >= _MIN_TEXT_FRACTION * len(texts) and len(evidence[language]) >= min_evidence
    ]


def classify_texts(texts: Sequence[str], languages: Sequence[str]) -> list[int]:
    """Return the index in `languages` of each text's language, or -1 if that is unclear or another one."""
    index_by_language = {language: index for index, language in enumerate(languages)}
    classifications = (_classify_text(_get_excerpt(text)) for text in texts)
    return [index_by_language.get(found[0], -1) if found else -1 for found in classifications]


def _get_excerpt(text: str) -> str:
    """Return the middle of `text`, because headers and footers are often in another language."""
    text = " ".join(clean_text(text, MARKUP_RULES).split()) if "</" in text else text
    start = max(0, (len(text) - _EXCERPT_LENGTH) // 2)
    return text[start : start + _EXCERPT_LENGTH]


def _classify_text(text: str) -> tuple[str, set[str]] | None:
    """Return the language of `text` and the words or characters that are evidence for it, or None if unclear."""
    words, characters = _split_by_script(text)
    if sum(map(len, characters.values())) > len(words):
        language = max(characters, key=lambda code: len(characters[code]) * (_KANA_WEIGHT if code == "ja" else 1))
        return language, set(characters[language])
    languages_by_word = _index_function_words()
    matches = [word for word in words if word in languages_by_word]
    min_match_count = _MIN_FUNCTION_WORD_FRACTION * len(words)
    if not matches or len(matches) < min_match_count:
        return None
    distinct_matches = set(matches)
    scores = Counter(language for word in distinct_matches for language in languages_by_word[word])
    language = max(FUNCTION_WORDS, key=scores.__getitem__)  # English is the first key, so it wins ties
    function_words = get_function_words(language)
    evidence = distinct_matches & function_words
    if language == "en":
        return language, evidence
    evidence = {word for word in evidence - get_function_words("en") if len(word) > 1 or not word.isascii()}
    match_count = sum(word in function_words for word in matches)
    return (language, evidence) if evidence and match_count >= min_match_count else None


def _split_by_script(text: str) -> tuple[list[str], dict[str, str]]:
    """Return the words in spaced scripts, and the characters of each language that its script identifies."""
    if text.isascii():
        return CHUNK_PATTERN.findall(text.lower()), {}
    words, characters = [], defaultdict[str, str](str)
    for script, run, _ in iter_script_runs(text):
        if script == "spaced":
            words.append(normalize_word(run))
        else:
            characters[_LANGUAGE_BY_SCRIPT[script]] += run
    return words, characters


@functools.cache
def _index_function_words() -> dict[str, list[str]]:
    """Return, for each function word, the codes of the languages that have it."""
    languages_by_word = defaultdict(list)
    for language in FUNCTION_WORDS:
        for word in get_function_words(language):
            languages_by_word[word].append(language)
    return dict(languages_by_word)
