"""The parser of `syntax="operators"`. docs/search.md describes the language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import topicflow as tf

type Occurrence = Literal["optional", "required", "excluded"]

MAX_DEPTH = 32
MAX_TOKENS = 4096
_MAX_HINTED_LENGTH = 300  # characters; a longer query is a text, whose quotation marks are not operators
_TOKEN = re.compile(
    r"""(?P<phrase>["“„«][^"“”»]*["“”»])
      | (?P<quote>["“”„«»])
      | (?P<keyword>(?:OR|AND|NOT)(?=[\s("“„«]|$))
      | (?P<symbol>[()+-])
      | (?P<field>[^\W\d]\w*:(?![/:]))
      | (?P<word>[^\s()"“”„«»]+)""",
    re.VERBOSE,
)
_LIKELY_OPERATOR = re.compile(r'(?<!\S)(?:[+-][^\W\d]\w*|(?:OR|AND|NOT)(?!\S)|\w+\*(?!\S))|"[^"]+"|“[^”]+”')


class Token(NamedTuple):
    """A lexical token. The `type` of a keyword or symbol is its text."""

    type: str
    text: str
    position: int


@dataclass(frozen=True)
class Clause:
    """A word, prefix or phrase, or a group of `children`."""

    type: Literal["word", "prefix", "phrase", "group"]
    position: int
    text: str = ""
    field: int | None = None
    occurrence: Occurrence = "optional"
    children: tuple[Clause, ...] = ()

    def iterate_leaves(self) -> Iterator[Clause]:
        """Yield the words, prefixes and phrases that are not excluded, in text order."""
        if self.occurrence != "excluded":
            if self.type != "group":
                yield self
            for child in self.children:
                yield from child.iterate_leaves()


def parse_query(text: str, fields: Sequence[str]) -> Clause:
    """Return the query as a group. `fields` are the names of the text columns.

    Raises:
        UserError: If the syntax is invalid. The message has the position.
    """
    return _Parser(text, fields).parse()


def create_syntax_error(text: str, position: int, cause: str) -> tf.UserError:
    """Return the error for the character at index `position` of the query `text`."""
    return tf.UserError(f"invalid query at position {position + 1} ({text[position : position + 20]!r}): {cause}")


def find_field(name: str, fields: Sequence[str]) -> int | None:
    """Return the index of the field `name`. Letter case is ignored, and `_` stands for any separator."""
    normalized, *candidates = (re.sub(r"\W+", "_", str(field).casefold()) for field in (name, *fields))
    return candidates.index(normalized) if normalized in candidates else None


def format_operator_hint(text: str, fields: Sequence[str]) -> str:
    """Return a hint if the plain query `text` seems to contain an operator, or else an empty string."""
    if len(text) > _MAX_HINTED_LENGTH:
        return ""
    match = _LIKELY_OPERATOR.search(text)
    if not match and ":" in text:
        labels = re.finditer(r"(?<!\S)(\w+):\S+", text)
        match = next((label for label in labels if find_field(label[1], fields) is not None), None)
    if not match:
        return ""
    return f'{match[0][:40]!r} was searched as plain text; for operators, pass syntax="operators" (--syntax operators).'


class _Parser:
    """A recursive descent parser."""

    def __init__(self, text: str, fields: Sequence[str]) -> None:
        self._text, self._fields, self._index = text, fields, 0
        self._tokens = [
            Token(
                match[0] if match.lastgroup in ("keyword", "symbol") else str(match.lastgroup), match[0], match.start()
            )
            for match in _TOKEN.finditer(text)
        ]
        if len(self._tokens) > MAX_TOKENS:
            raise self._create_error(
                self._tokens[MAX_TOKENS], f"a query has at most {MAX_TOKENS:,} words and operators"
            )
        self._tokens.append(Token("end", "", len(text)))

    def parse(self) -> Clause:
        group = self._parse_group(0, None, 0)
        if self._next.type != "end":
            raise self._create_error(self._next, "this parenthesis was never opened")
        return group

    @property
    def _next(self) -> Token:
        return self._tokens[self._index]

    def _accept(self, *types: str) -> Token | None:
        if self._next.type not in types:
            return None
        self._index += 1
        return self._tokens[self._index - 1]

    def _parse_group(self, position: int, field: int | None, depth: int) -> Clause:
        clauses: list[Clause] = []
        while self._next.type not in ("end", ")"):
            if clauses and (operator := self._accept("AND")):
                clauses[-1] = _require(clauses[-1])
                clauses.append(_require(self._parse_alternatives(operator, field, depth)))
            else:
                clauses.append(self._parse_alternatives(None, field, depth))
        if clauses and all(clause.occurrence == "excluded" for clause in clauses):
            raise create_syntax_error(self._text, clauses[0].position, "only exclusions; add a word to search for")
        return Clause("group", position, children=tuple(clauses))

    def _parse_alternatives(self, operator: Token | None, field: int | None, depth: int) -> Clause:
        clauses = [self._parse_signed(operator, field, depth)]
        while operator := self._accept("OR"):
            clauses.append(self._parse_signed(operator, field, depth))
        if len(clauses) == 1:
            return clauses[0]
        for clause in clauses:
            if clause.occurrence == "excluded":
                raise create_syntax_error(self._text, clause.position, "OR cannot join an exclusion; write -(a OR b)")
        children = tuple(replace(clause, occurrence="optional") for clause in clauses)
        return Clause("group", clauses[0].position, occurrence="required", children=children)

    def _parse_signed(self, operator: Token | None, field: int | None, depth: int) -> Clause:
        sign, label = self._accept("+", "-", "NOT"), self._accept("field")
        if label and (field := find_field(label.text[:-1], self._fields)) is None:
            cause = tf.format_unknown_name("text column", label.text[:-1], self._fields)
            raise self._create_error(label, f"{cause}; filter metadata with where, or put the word in quotes")
        if sign and sign.type != "NOT" and (label or self._next).position != sign.position + 1:
            raise self._create_error(sign, f"{sign.text} must be directly followed by a word, a phrase or a group")
        clause = self._parse_operand(label or sign or operator, field, depth)
        if sign:
            return replace(clause, position=sign.position, occurrence="required" if sign.type == "+" else "excluded")
        return _require(clause) if label or clause.type in ("phrase", "group") else clause

    def _parse_operand(self, operator: Token | None, field: int | None, depth: int) -> Clause:
        if token := self._accept("phrase"):
            if wildcard := re.search(r"(?<=\w)\*(?![\w*])", token.text):
                raise create_syntax_error(
                    self._text, token.position + wildcard.start(), "a phrase cannot have a prefix"
                )
            return Clause("phrase", token.position, token.text[1:-1], field)
        if token := self._accept("word"):
            if "*" in (word := token.text.removesuffix("*")) or not word:
                position = token.position + token.text.index("*")
                raise create_syntax_error(self._text, position, "* is allowed only at the end of a word")
            return Clause("word" if word == token.text else "prefix", token.position, word, field)
        if token := self._accept("("):
            if depth == MAX_DEPTH:
                raise self._create_error(token, f"parentheses are nested more than {MAX_DEPTH} deep")
            group = self._parse_group(token.position, field, depth + 1)
            if not self._accept(")"):
                raise self._create_error(token, "this parenthesis is never closed")
            if not group.children:
                raise self._create_error(token, "these parentheses are empty")
            return group
        if self._next.type == "quote":
            raise self._create_error(self._next, "this quotation mark has no counterpart")
        if operator:
            raise self._create_error(operator, f"{operator.text} must be followed by a word, a phrase or a group")
        raise self._create_error(self._next, f"{self._next.text} must follow a word, a phrase or a group")

    def _create_error(self, token: Token, cause: str) -> tf.UserError:
        return create_syntax_error(self._text, token.position, cause)


def _require(clause: Clause) -> Clause:
    return clause if clause.occurrence == "excluded" else replace(clause, occurrence="required")
