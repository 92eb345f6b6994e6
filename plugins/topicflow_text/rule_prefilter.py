"""Select the cleaning rules that can match each text, in one pass over the bytes instead of one pass per rule."""

import functools
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels.jit import jit
from topicflow_text.cleaning import CleaningRule
from topicflow_text.scanner import TextBatch

_TRIGGER_LENGTH = 4
_NEWLINE = ord("\n")
_BYTE_PATTERN = re.compile(r"\[.*?\]|\\.|.")  # a character class, an escape or a literal


def select_rules(texts: TextBatch, rules: Sequence[CleaningRule]) -> dict[int, list[CleaningRule]]:
    """Return, by the index of each text that has a trigger, those of `rules` that have one in it."""
    table, rule_masks = _build_trigger_table(tuple(rule.triggers for rule in rules))
    matches = np.empty(len(texts.starts), np.uint64)
    _match_triggers(*texts, table, matches)
    indices = np.flatnonzero(matches)
    text_masks = matches[indices].tolist()
    rules_by_mask = {
        text_mask: [rule for rule, rule_mask in zip(rules, rule_masks, strict=True) if text_mask & rule_mask]
        for text_mask in set(text_masks)
    }
    return dict(zip(indices.tolist(), map(rules_by_mask.__getitem__, text_masks), strict=True))


@functools.cache
def _build_trigger_table(triggers_by_rule: tuple[tuple[str, ...], ...]) -> tuple[NDArray[np.uint64], list[int]]:
    """Return the flattened shift-and table, and the bit mask of each rule's triggers.

    Bit t of table[byte, i] is set if trigger t accepts `byte` at position i.
    """
    table, rule_masks, trigger_bit = np.zeros((256, _TRIGGER_LENGTH), np.uint64), [], 1
    all_bytes = "".join(map(chr, range(256)))
    for triggers in triggers_by_rule:
        rule_masks.append(trigger_bit * (2 ** len(triggers) - 1))
        for trigger in triggers:
            byte_patterns = (["."] * _TRIGGER_LENGTH + _BYTE_PATTERN.findall(trigger))[-_TRIGGER_LENGTH:]
            for position, pattern in enumerate(byte_patterns):
                table[list(map(ord, re.findall(pattern, all_bytes, re.DOTALL))), position] |= np.uint64(trigger_bit)
            trigger_bit <<= 1
    return table.ravel(), rule_masks


@jit(allocates=False)
def _match_triggers(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    table: NDArray[np.uint64],
    matches: NDArray[np.uint64],
) -> None:
    """Write the bit mask of each text's triggers to `matches`.

    Shift-and matching: s_i holds the triggers whose first i positions accept the last i bytes.
    """
    for text_index in range(len(starts)):
        s_1 = table[0]  # the state after three zero bytes
        s_2 = s_1 & table[1]
        s_3, s_4 = s_2 & table[2], np.uint64(0)
        for i in range(starts[text_index], stops[text_index]):
            row = np.int64(data[np.uint64(i)]) * _TRIGGER_LENGTH
            s_4 |= s_3 & table[row + 3]
            s_3, s_2, s_1 = s_2 & table[row + 2], s_1 & table[row + 1], table[row]
        matches[text_index] = s_4 | (s_3 & table[_NEWLINE * _TRIGGER_LENGTH + 3])  # a text ends as a line does
