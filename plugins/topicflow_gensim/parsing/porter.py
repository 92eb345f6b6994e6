"""Porter's stemmer, in the variant of its author's reference implementation."""

from collections.abc import Iterable
from functools import lru_cache

lazy from nltk.stem.porter import PorterStemmer as NltkStemmer


@lru_cache(maxsize=1 << 18)
def stem_word(word: str) -> str:
    """Return the lowercase stem of `word`."""
    return _get_stemmer().stem(word)


@lru_cache(maxsize=1)
def _get_stemmer() -> NltkStemmer:
    return NltkStemmer(NltkStemmer.MARTIN_EXTENSIONS)


class PorterStemmer:
    def stem(self, w: str) -> str:
        return stem_word(w)

    def stem_sentence(self, txt: str) -> str:
        return " ".join(map(stem_word, txt.split()))

    def stem_documents(self, docs: Iterable[str]) -> list[str]:
        return list(map(self.stem_sentence, docs))
