"""Subtitles (WebVTT, SubRip and SubStation Alpha) and transcripts, with speakers and times out of the text."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

from ..batches import Record
from .lines import has_multiline_records, strip_lines

_TIME = r"\d\d?:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
_CUE_TIME = r"\d\d?:\d\d?(?::\d\d?)?(?:[.,]\d{1,3})?"  # Teams writes 0:0:3.52.
_NAME_WORD = r"(?:[^\W_a-z][\w.'’-]{0,30}|v[ao]n|de[lnr]?|d[aiu]|l[ae]|bin|al)"
_NAME = rf"[^\W\d_a-z][\w.'’-]{{0,30}}(?:,? {_NAME_WORD}){{0,3}}(?: \([^\d()]{{1,30}}\))?"
_NAME_PATTERN = re.compile(rf"{_NAME}(?<![.])")
# The second group is the text that Whisper writes after a timing in brackets. YouTube's SBV has a comma for the arrow.
_CUE_PATTERN = re.compile(rf"\[?({_CUE_TIME})(?:\s*-->\s*|(?<=\.\d{{3}}),){_CUE_TIME}(?:\] *(.*))?")
# The speaker of a cue: a WebVTT voice tag, or a label.
_VOICE_PATTERN = re.compile(rf"<v[^ >]{{0,80}} ([^>]{{1,80}})>|(?:- ?|>> ?)?({_NAME}): ")

# Tags, style overrides, sounds such as [laughs], and marks for a change of speaker.
_MARKUP_PATTERN = re.compile(r"</?[\w:.][^<>]{0,200}>|\{\\[^{}]{0,80}\}|\[[^\[\]]{1,40}\]|^(?:- |>> ?)")
# "[00:01] Ann: text", "Ann (00:01): text", or "Ann  00:01" or "[Ann] 00:01" on a line of its own.
# A chat export puts a date before the time, as in "13/03/2024, 09:11 - Ann: text".
_DATED_TIME = rf"(?:\d\d?[./]\d\d?[./]\d{{2,4}},? )?{_TIME}(?:\s?[AaPp][Mm])?"
_TURN_PATTERN = re.compile(
    rf"\u200e?(?:[\[(]?({_DATED_TIME})[\])]?(?: -)?\s+)?\[?({_NAME})\]?"
    rf"(?:\s+[\[(]?({_TIME})[\])]?(?::\s*|\s*$)|:(?:\s+|$))(.*)"
)
# A time without a speaker: on a line of its own, as YouTube shows it, or in brackets before the text.
_TIMESTAMP_PATTERN = re.compile(rf"({_TIME})|[\[(]({_TIME})[\])]\s*(.*)")
_EVENT_PATTERN = re.compile(rf"{_NAME} (?:started|stopped) transcription|Transcribed by https://otter\.ai")
_ANNOTATION_PATTERN = re.compile(
    r" ?(?:#\d\d:\d\d:\d\d-\d#|<Media omitted>|\u200e(?:image|video|audio|sticker) omitted)"
)
_DIALOGUE_PATTERN = re.compile(r"Dialogue: [^,]*,([^,]*),[^,]*,[^,]*,([^,]*),(?:[^,]*,){4}(.*)")  # SubStation Alpha
_MIN_TURNS = 4
_SEGMENT_WORDS = 60


class Turn(NamedTuple):
    """Consecutive words of one speaker."""

    speaker: str
    start: str
    lines: list[str]


def parse_cues(lines: Iterable[str]) -> Iterator[Turn]:
    """Yield each line of each cue. A line that repeats the previous one, as in rolling captions, is skipped."""
    speaker, previous = "", ("", "")
    for start, line in _iterate_cue_lines(lines):
        if voice := _VOICE_PATTERN.match(line):
            speaker, line = voice[1] or voice[2], line[voice.end() :]
        if (text := html.unescape(_MARKUP_PATTERN.sub("", line)).strip()) and (speaker, text) != previous:
            previous = speaker, text
            yield Turn(speaker, start, [text])


def _iterate_cue_lines(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield (start time, line). A speaker's name on a line of its own, as in Teams, becomes a WebVTT voice tag."""
    start, is_webvtt, may_be_name, is_after_blank = "", False, False, False
    for line, next_line in pairwise(chain(map(str.rstrip, lines), [""])):
        line, precedes_timing = line.lstrip().replace("\xa0", " "), _CUE_PATTERN.match(next_line.lstrip())
        if timing := _CUE_PATTERN.match(line):
            start = timing[1]
            yield start, timing[2] or ""
        elif dialogue := _DIALOGUE_PATTERN.fullmatch(line):
            yield dialogue[1], (f"<v {dialogue[2]}>" if dialogue[2] else "") + re.sub(r"\\[Nnh]", " ", dialogue[3])
        elif not start and line.startswith("WEBVTT"):
            is_webvtt = True
        elif is_webvtt and is_after_blank and re.match(r"(?:NOTE|STYLE|REGION)\b", line):
            start = ""
        elif start and not (precedes_timing and (line.isdigit() or (is_webvtt and is_after_blank))):
            is_name = may_be_name and not is_webvtt and next_line and not precedes_timing
            yield start, f"<v {line}>" if is_name and _NAME_PATTERN.fullmatch(line) else line
        may_be_name, is_after_blank = bool(timing) and "." in start and "-->" in line, not line


def has_cues(text: str) -> bool:
    """Return whether `text` is WebVTT, or has timing lines from its first lines on."""
    lines = _sample_lines(text)
    indices = [index for index, line in enumerate(lines) if _CUE_PATTERN.match(line)]
    return text.startswith("WEBVTT") or (bool(indices) and (indices[0] < 2 or len(indices) > max(2, len(lines) / 6)))


def parse_turns(lines: Iterable[str]) -> Iterator[Turn]:
    """Yield each speaker's turn. A line without a label continues the previous turn."""
    turn = Turn("", "", [])
    for line in strip_lines(lines):
        line = _ANNOTATION_PATTERN.sub("", line) if "#" in line or "omitted" in line else line
        if match := _TURN_PATTERN.fullmatch(line):
            yield turn
            turn = Turn(match[2], match[1] or match[3] or "", [match[4]])
        elif match := _TIMESTAMP_PATTERN.fullmatch(line):
            yield turn
            turn = Turn(turn.speaker, match[1] or match[2], [match[3] or ""])
        elif not _EVENT_PATTERN.fullmatch(line):
            turn.lines.append(line)
    yield turn


def is_transcript(text: str) -> bool:
    """Return whether times or recurring speakers' labels start a third of the lines, or both start a tenth."""
    lines = _sample_lines(text)
    if len(list(filter(_TIMESTAMP_PATTERN.fullmatch, lines))) >= max(_MIN_TURNS, len(lines) / 3):
        return True
    matches = list(filter(None, map(_TURN_PATTERN.fullmatch, lines)))
    recurring = [count for count in Counter(match[2] for match in matches).values() if count > 1]
    lines_per_turn = 10 if 2 * sum(bool(match[1] or match[3]) for match in matches) > len(matches) else 3
    min_count = max(_MIN_TURNS, len(lines) / lines_per_turn, 0.7 * len(matches))
    return len(recurring) > 1 and sum(recurring) >= min_count and not has_multiline_records("\n".join(lines))


def _sample_lines(text: str) -> list[str]:
    return list(islice(strip_lines(text[:20_000].split("\n")), 200))


def build_records(turns: Iterable[Turn], *, split: bool) -> Iterator[Record]:
    """Yield one record for all `turns` or, with `split`, one per speaker's turn, cut into segments if it is long."""
    turns = (turn for turn in turns if any(turn.lines))
    if not split:
        all_turns = list(turns)
        speakers = list(dict.fromkeys(turn.speaker for turn in all_turns if turn.speaker))
        yield {"text": "\n".join(line for turn in all_turns for line in turn.lines if line), "speakers": speakers}
        return
    segment, word_count = Turn("", "", []), 0
    for turn in chain(turns, [Turn("\0", "", [])]):
        is_sentence_end = bool(segment.lines) and segment.lines[-1].endswith((".", "?", "!"))
        if not segment.lines or turn.speaker != segment.speaker or word_count >= _SEGMENT_WORDS * (2 - is_sentence_end):
            if segment.lines:
                yield {
                    "text": " ".join(filter(None, segment.lines)),
                    "speaker": segment.speaker,
                    "start": segment.start,
                }
            segment, word_count = turn._replace(lines=[]), 0
        segment.lines.extend(turn.lines)
        word_count += sum(len(line.split()) for line in turn.lines)
