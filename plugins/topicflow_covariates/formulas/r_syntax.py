"""Translation of the R syntax inside a formula's function calls to the Python syntax that formulaic expects."""

import keyword
import re

from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Token

_LEXEME = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|%in%|!=|[!^&|]|(?<![\w.])[^\W\d][\w.]*(?P<call>\s*\(|\s*=(?!=))?""")
_TRANSLATIONS = {
    "^": "**",
    "%in%": " in ",
    "&": " and ",  # Python's & and | would bind more tightly than a comparison
    "|": " or ",
    "!": " not ",
    "TRUE": "True",
    "FALSE": "False",
    "as.factor(": "factor(",
    "as.numeric(": "I(",
}
_PYTHON_WORDS = {"in", "and", "or", "not", "True", "False", "None"}


def translate_formula(formula: str) -> str:
    """Return `formula` with R's operators replaced inside calls, and names such as `gdp.growth` and `class` quoted."""
    for token in reversed(list(tokenize(formula))):
        if token.kind is Token.Kind.PYTHON and (start := formula.find(token.token, token.source_start)) >= 0:
            formula = (
                formula[:start] + _LEXEME.sub(_translate_lexeme, token.token) + formula[start + len(token.token) :]
            )
    return formula


def _translate_lexeme(match: re.Match[str]) -> str:
    if (text := match[0]) in _TRANSLATIONS:
        return _TRANSLATIONS[text]
    if match["call"] or text in _PYTHON_WORDS or text.startswith("contr."):
        return text
    if keyword.iskeyword(name := text.strip("`")):
        return f"Q({name!r})"
    return f"`{text}`" if "." in text and text[0] not in "`'\"" else text
