"""Mask markup and noise. The text keeps its length, so spans remain valid in the original text.

Each pattern begins with a literal, which `re` searches for quickly, and none rescans its input, so time is linear.
"""

import html
import re
import string
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

# Pads a replacement that is shorter than its match. Normalization ignores it, so it does not split a word.
PADDING = "\x7f"
_MAX_PREFIX_LENGTH = 160


class CleaningRule(NamedTuple):
    """A pattern to mask, and the conditions under which it is searched for."""

    category: str
    """The label under which removed characters are reported; empty if they are not reported."""
    pattern: re.Pattern[str]
    triggers: tuple[str, ...]
    """Patterns for one to four bytes. Every match contains one, so a text that contains none skips the rule."""
    strip_prefix: Callable[[str], str] | None = None
    """Takes the text before a match, and strips from its end the characters that are masked with the match."""
    replace: Callable[[str], str] | None = None
    """Returns a replacement of the same length as the match. The default is spaces."""


def clean_text(text: str, rules: Iterable[CleaningRule], removed_counts: Counter[str] | None = None) -> str:
    """Return `text` with each of `rules` applied in order.

    Args:
        text: The text to clean.
        rules: The rules to apply.
        removed_counts: If given, incremented by the number of masked characters in each category.
    """
    for rule in rules:
        if first_match := rule.pattern.search(text):
            text, masked_count = _apply_rule(text, rule, first_match)
            if removed_counts is not None:
                removed_counts[rule.category] += masked_count
    return text


def strip_markup(text: str) -> str:
    """Return `text` for display, without tags, entities, encoded blocks and mail headers. Offsets are not preserved."""
    return clean_text(text, _DISPLAY_RULES).replace(PADDING, "")


def _apply_rule(text: str, rule: CleaningRule, match: re.Match[str] | None) -> tuple[str, int]:
    """Replace `match` and all later matches. Return the new text and the number of masked characters."""
    _, pattern, _, strip_prefix, replace = rule
    parts: list[str] = []
    position = masked_count = 0
    while match:
        start, end = match.span()
        if strip_prefix:
            min_start = max(position, start - _MAX_PREFIX_LENGTH)
            start = min_start + len(strip_prefix(text[min_start:start]))
        replacement = replace(match[0]) if replace else " " * (end - start)
        parts += text[position:start], replacement
        masked_count += end - start - (len(replacement.strip()) if replace else 0)
        position, match = end, pattern.search(text, end)
    parts.append(text[position:])
    return "".join(parts), masked_count


def _unescape_entity(entity: str) -> str:
    """Decode an HTML entity, including a doubly escaped one such as `&amp;quot;`."""
    singly_escaped = entity if entity == "&amp;" else entity.replace("&amp;", "&")
    character = html.unescape(singly_escaped)
    return entity if character.endswith(";") and len(character) > 1 else character.ljust(len(entity), PADDING)


def _repair_mojibake(mojibake: str) -> str:
    """Restore UTF-8 that was decoded as Windows-1252."""
    return mojibake.encode("cp1252", "ignore").decode(errors="ignore").ljust(len(mojibake), PADDING)


def _mask_headers(headers: str) -> str:
    """Mask a block of mail headers, except for the value of `Subject`."""
    subject = re.search("(?m)^Subject:(.*)", headers)
    return (" " * subject.start(1) + subject[1] if subject else "").ljust(len(headers) - 1) + "\n"


def _replace_with_padding(text: str) -> str:
    return PADDING * len(text)


def _replace_dots_with_padding(text: str) -> str:
    return text.replace(".", PADDING)


def _replace_punctuation(character: str) -> str:
    return {"\u2010": "-", "\u2011": "-", "\xa0": " "}.get(character, '"')


def _replace_with_newline(_: str) -> str:
    return "\n"


def _strip_address_prefix(text: str) -> str:
    return text.rstrip(string.ascii_letters + string.digits + "._%+-")


def _strip_url_scheme(text: str) -> str:
    return text.rstrip(string.ascii_letters)


def _strip_last_line(text: str) -> str:
    """Strip the last line, unless it has `_MAX_PREFIX_LENGTH` characters or more and is therefore prose."""
    line_start = text.rfind("\n") + 1
    return text[:line_start] if line_start or len(text) < _MAX_PREFIX_LENGTH else text


# A bare <word> is markup only if it is an HTML element, because List<String> and <Enter> are visible text.
_TAG_NAME = r"[a-z][\w:-]{0,40}+"
_TAG = rf"""<(?:
    /{_TAG_NAME}\s*+>
  | {_TAG_NAME}\s*+/>
  | (?:a|abbr|article|aside|b|big|blockquote|body|br|caption|center|cite|code|dd|del|div|dl|dt|em|figcaption|figure
       |font|footer|h[1-6]|head|header|hr|html|i|img|ins|kbd|li|main|mark|nav|ol|p|pre|s|section|small|span|strike
       |strong|sub|sup|table|tbody|td|tfoot|th|thead|title|tr|tt|u|ul|wbr)\s*+>
  | (script|style)\b[^<>]*+>(?>(?:[^<]++|<(?!/?\1))*)</\1\s*+>
  | {_TAG_NAME}\s++(?:{_TAG_NAME}\s++){{0,3}}{_TAG_NAME}\s*+=(?:\s*+["']|[^\s<>=]++(?=\s*+/?>|\s++{_TAG_NAME}=))[^<>]*+>
  | !--(?>(?:[^<-]++|<(?!!--)|-(?!->))*)-->
  | (?:!doctype|\?xml)[^<>]*+>
  | !\[cdata\[
)"""
_ENTITY = r"&(?:amp;)?(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"
_UUENCODED_LINE = r"\nM[ -`]{60}\r?$"
_MOJIBAKE = "Ã[\xa0-\xbfŸœ–„‰]|Â[\xa0-\xbf]|â€[™˜œ“”¦¢]"

# Content that is never visible text. Search applies these rules too.
MARKUP_RULES = (
    CleaningRule("markup", re.compile(_TAG, re.IGNORECASE | re.VERBOSE | re.ASCII), ("<[A-Za-z/!?]",)),
    CleaningRule("markup", re.compile(_ENTITY), ("&[A-Za-z#]",), replace=_unescape_entity),
    CleaningRule("encoded blocks", re.compile(r";base64,[A-Za-z0-9+/=]++"), ("e64,",), _strip_address_prefix),
    CleaningRule(
        "encoded blocks", re.compile(rf"{_UUENCODED_LINE}(?>(?:{_UUENCODED_LINE})+)", re.MULTILINE), (r"\nM[ -`][ -`]",)
    ),
    CleaningRule("markup", re.compile(r"\x1b\[[0-9;]*+[A-Za-z]"), (r"[\x1b]\[",)),  # ANSI color codes
    CleaningRule("markup", re.compile(r"\\[nr](?![a-z])"), (r"\\[nr]",)),  # a doubly escaped line break
    CleaningRule(
        "markup",
        re.compile(_MOJIBAKE),
        ("\xc3[\x82\x83][\xc2\xc5\xe2]", "\xa2\xe2\x82\xac"),
        replace=_repair_mojibake,
    ),
)

_BASE64_LINE = r"\n(?=[!-~]{56,}+\r?$)[!-~]*?[0-9][A-Z].*+"
_BASE64_BLOCK = rf"{_BASE64_LINE}(?>(?:{_BASE64_LINE})*)"
_HEADER = r"(?>[A-Z][A-Za-z-]{1,40}:.*+\n(?>(?:[ \t]++\S.*+\n)*))"
_HEADER_BLOCK = rf"\A(?={_HEADER}*?From: )(?>{_HEADER}{{3,}})(?=\r?\n)"
_TEX = r"\\(?:(?:begin|end|cite[pt]?|(?:eq)?ref|label|usepackage)\{[^{}\n]{0,200}+\}|[A-Za-z]++(?=[{}$^]|_\{))"
_REST_ROLE = r":[a-z]{1,20}+:(?:[a-z]{1,20}+:)?(?=`)"
_PLACEHOLDER_NAMES = "redacted|deleted|removed|name|person|email|url|link|user|number|phone|date|address|location|unk"
_ATTRIBUTION_VERBS = ("writes", "wrote", "schrieb", "écrit ", "escribió", "scritto", "escreveu", "schreef", "skrev")
_AFTER_ATTRIBUTION_VERB = "|".join(f"(?<={verb}:)" for verb in _ATTRIBUTION_VERBS)
_ATTRIBUTION = rf":(?=[ \t]*+\r?\n)(?:(?=\s{{1,6}}>(?!>> ))|{_AFTER_ATTRIBUTION_VERB})"
_HEADER_FIELDS = ("From", "To", "Cc", "Bcc", "Sent", "Date", "Reply-To", "Message-ID", "Content-Type")
_AFTER_FIELD = "|".join(rf"(?<=(?<![^\n>]){field}: )|(?<=> {field}: )" for field in _HEADER_FIELDS)
_FIELD_TRIGGERS = tuple({field[-2:] + ": ": None for field in _HEADER_FIELDS})
_FORWARD_SEPARATOR = r"-- ?(?:Original|Forwarded) [Mm]essage"
_URL_TAIL = r"[!#-&(-;=?-\[\]-~]*+"
_HOST = rf"\.(?:(?<=\bwww\.)|(?<=\w\.)(?:com|org|edu|gov|co\.uk)\b){_URL_TAIL}"
_HOST_TRIGGERS = (r"www\.", r"\.com", r"\.org", r"\.edu", r"\.gov", r"o\.uk")
_LINE_END_HYPHEN = r"-(?<=[^\W\d_]{2}-) ?\r?\n ?(?=[a-zß-ÿа-я]{2})"

# Content that is visible but carries no topic. Search keeps it.
NOISE_RULES = (
    CleaningRule("encoded blocks", re.compile(_BASE64_BLOCK, re.MULTILINE), ("[!-~][0-9][A-Z][!-~]",)),
    CleaningRule("mail headers", re.compile(_HEADER_BLOCK), ("om: ",), replace=_mask_headers),
    CleaningRule("markup", re.compile(_REST_ROLE), (":`",)),
    CleaningRule("markup", re.compile(r"\.\. [a-z][a-z:-]{1,40}::"), ("[a-z:-]::",)),
    CleaningRule("markup", re.compile(_TEX), (r"\\[A-Za-z]",)),
    CleaningRule("mail headers", re.compile(_ATTRIBUTION), (r":[\r\n]", r":[ \t][ \t\r\n]"), _strip_last_line),
    CleaningRule(
        "mail headers",
        re.compile(rf": (?:{_AFTER_FIELD}).{{0,160}}+$", re.MULTILINE),
        _FIELD_TRIGGERS,
        _strip_last_line,
    ),
    CleaningRule("mail headers", re.compile(r"In article <.{0,160}+$", re.MULTILINE), ("le <",)),
    CleaningRule("mail headers", re.compile(_FORWARD_SEPARATOR), ("-[OF][ro]", "- [OF][ro]")),
    CleaningRule("URLs", re.compile(rf"://{_URL_TAIL}"), ("://",), _strip_url_scheme),
    CleaningRule(
        "addresses", re.compile(r"@[A-Za-z0-9-]++\.[A-Za-z0-9.-]*[A-Za-z]"), ("@[A-Za-z0-9-]",), _strip_address_prefix
    ),
    CleaningRule("URLs", re.compile(_HOST), _HOST_TRIGGERS, _strip_address_prefix),
    CleaningRule("placeholders", re.compile(r"EMAIL(?<!\wEMAIL)\b"), ("EMAI",)),
    CleaningRule("placeholders", re.compile(r"XX(?<!\wXX)(?:/XX(?=/))?/?XX++\b"), ("XX[X/]X",)),
    CleaningRule("placeholders", re.compile(rf"\[(?i:{_PLACEHOLDER_NAMES})\](?!\()"), (r"\[[A-Za-z]",)),
    CleaningRule("placeholders", re.compile(rf"<(?i:{_PLACEHOLDER_NAMES})>"), ("<[ADELNPRUadelnpru][A-Za-z][A-Za-z]",)),
    CleaningRule(
        "broken words", re.compile(_LINE_END_HYPHEN), (r"[A-ÿ]-[\r\n]", r"[A-ÿ]- [\r\n]"), replace=_replace_with_padding
    ),
)

# References to people and publications. Search keeps them.
REFERENCE_RULES = (
    CleaningRule("handles", re.compile(r"RT(?<!\wRT):? (?=@\w)"), ("RT @", "T: @")),
    CleaningRule("handles", re.compile(r"@(?<![\w@]@)\w{2,40}+(?![(@])"), ("[^A-Za-z0-9]@[^ @][^ @]",)),
    CleaningRule("handles", re.compile(r"u/(?<!\wu/)[\w-]{3,20}+"), ("[^A-Za-z0-9]u/",)),
    CleaningRule("citation marks", re.compile(r"et(?<!\wet)\.?[ \r\n\xa0]?[ \n\xa0]al\b"), (r"[ \n\xa0]al[^a-z]",)),
    CleaningRule("citation marks", re.compile(r"[Ii]bid(?<!\w.bid)\b|op\. cit\b"), ("[Ii]bid", r"p\. c")),
)

# "U.S." becomes one chunk, in which padding follows each letter.
DOTTED_ACRONYM_RULE = CleaningRule(
    "",
    re.compile(r"\.(?<=(?<![\w.])[A-Z]\.)(?:[A-Z]\.){0,6}[A-Z](?!\w)\.?"),
    (r"[A-Z]\.[A-Z][^a-z]",),
    replace=_replace_dots_with_padding,
)

# Typographic punctuation becomes ASCII, so that the scanner finds the acronyms and compounds next to it.
PUNCTUATION_RULE = CleaningRule(
    "",
    re.compile("[\u2010-\u2015“”„…«»\xa0]"),
    ("\xe2\x80[\x90-\x95\x9c-\x9e\xa6]", "\xc2[\xa0\xab\xbb]"),
    replace=_replace_punctuation,
)

_DISPLAY_RULES = (
    *MARKUP_RULES,
    *(rule for rule in NOISE_RULES if rule.category in ("encoded blocks", "mail headers", "broken words")),
)

# The scanner ends a sentence at ASCII punctuation before a space; Chinese and Japanese use neither.
SENTENCE_END_RULE = CleaningRule(
    "", re.compile("[。！？]"), ("\xe3\x80\x82", "\xef\xbc[\x81\x9f]"), replace=_replace_with_newline
)
