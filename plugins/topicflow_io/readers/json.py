"""Streaming reader for JSON and JSON Lines. Numbers remain text until their column's type is inferred."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import topicflow as tf

from .. import limits
from ..batches import Batch, Record, format_cell, format_cells
from ..column_names import deduplicate_names, format_names
from ..decoding import iterate_text_blocks
from ..files import InputFile
from ..options import ReadOptions
from ..shards import parse_json_shard, read_sharded

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_VALUE_SEPARATOR_PATTERN = re.compile(r"[\s,\ufeff]*")
_ARRAY_LINES_PATTERN = re.compile(r'\[ *(?:".*" *)?\] *\n\s*\[')
_MAX_TOKEN_SPACES = 4
_MAX_RECORD_FIELDS = 20  # An object with more string values is a mapping from id to text, not one record.
_FIELD_NAMES = frozenset(("id", "title", "name", "author", "date", "url", "label", "source", "abstract", "subject"))
_WRAPPER_KEYS = ({"tweet"}, {"kind", "data"})

type LocatedValue = tuple[str, Any]


def read_json(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the records of a JSON array, of a sequence of JSON values, or of a single JSON object."""
    values = _expand_tweet_stream(_iterate_values(_Scanner(file, options), options), options)
    records = ((location, build_record(location, value)) for location, value in values)
    id_column = options.id or options.get_remembered("id") or "id"
    parse = partial(parse_json_shard, exact_columns=(id_column, "text", *options.text))
    return read_sharded(file, options, records, parse, has_header=False)


class _Scanner:
    """Decodes consecutive JSON values, and buffers little more than the current one."""

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self.file_name = file.name
        self._blocks = iterate_text_blocks(file, options)
        self._buffer = ""
        self._offset = 0
        self._line_number = 1

    @property
    def location(self) -> str:
        return f"{self.file_name}, line {self._line_number}"

    def peek_character(self) -> str:
        """Skip separators, and return the next character, or "" at the end of the file."""
        while True:
            separator = _VALUE_SEPARATOR_PATTERN.match(self._buffer, self._offset)
            assert separator is not None
            self._advance_to(separator.end())
            if self._offset < len(self._buffer) or not self._refill_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def skip_character(self) -> None:
        self._advance_to(self._offset + 1)

    def skip_assignment(self) -> None:
        """Skip the JavaScript that precedes the array in a Twitter archive."""
        if match := re.compile(r"window\.YTD\S+ = ").match(self._buffer, self._offset):
            self._advance_to(match.end())

    def has_array_lines(self) -> bool:
        """Return whether the current line is an array of strings, and another array follows it."""
        return _ARRAY_LINES_PATTERN.match(self._buffer, self._offset) is not None

    def read_value(self) -> LocatedValue:
        """Decode the object, array or string at the current offset."""
        location = self.location
        if self._buffer[self._offset] not in '{["':
            excerpt = self._buffer[self._offset : self._offset + 30].partition("\n")[0]
            raise tf.UserError(f"{location}: expected a JSON object or a string, but found {excerpt!r}.")
        while True:
            try:
                value, end_offset = _DECODER.raw_decode(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                may_be_truncated = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if not (may_be_truncated and self._refill_buffer()):
                    raise self._build_syntax_error(error) from None
            except RecursionError:
                raise _build_depth_error(location) from None
            else:
                self._advance_to(end_offset)
                return location, value

    def _build_syntax_error(self, error: json.JSONDecodeError) -> tf.UserError:
        error_line = self._line_number + self._buffer.count("\n", self._offset, error.pos)
        context = "" if error_line == self._line_number else f", in the record that starts on line {self._line_number}"
        follows_comma = self._buffer[max(error.pos - 200, 0) : error.pos].rstrip().endswith(",")
        cause = "trailing comma" if follows_comma and self._buffer[error.pos : error.pos + 1] in "]}" else error.msg
        return tf.UserError(f"{self.file_name}, line {error_line}: not valid JSON ({cause}){context}.")

    def _advance_to(self, offset: int) -> None:
        if (newline_offset := self._buffer.find("\n", self._offset, offset)) >= 0:  # `find` is faster than `count`.
            self._line_number += self._buffer.count("\n", newline_offset, offset)
        self._offset = offset

    def _refill_buffer(self) -> bool:
        """At least double the unread text, so that a long value is scanned O(log n) times. Return False at the end."""
        blocks = [self._buffer[self._offset :]]
        if len(blocks[0]) > limits.MAX_JSON_VALUE_BYTES:
            raise tf.UserError(
                f"{self.location}: the JSON value exceeds the limit of {limits.MAX_JSON_VALUE_BYTES / 1e6:g} MB. "
                "If it is a whole table, save it as an array of records or as JSON Lines."
            )
        for block in self._blocks:
            blocks.append(block)
            if sum(map(len, blocks)) > min(2 * len(blocks[0]), limits.MAX_JSON_VALUE_BYTES):
                break
        if len(blocks) == 1:
            return False
        self._buffer, self._offset = "".join(blocks), 0
        return True


def _expand_tweet_stream(values: Iterator[LocatedValue], options: ReadOptions) -> Iterator[LocatedValue]:
    """Yield `values`, with each API response replaced by its tweets, and without a stream's control messages."""
    skipped_count = 0
    for location, value in values:
        if not isinstance(value, dict):
            yield location, value
        elif _is_api_response(value):
            items = value.get("data") or []
            for item in items if isinstance(items, list) else [items]:
                yield location, _restore_retweet(item, value.get("includes"))
        elif len(value) == 1 and isinstance(value.get("delete") or value.get("limit"), dict):
            skipped_count += 1
        else:
            yield location, _restore_retweet(value, None)
    if skipped_count:
        options.note(f"Deletion and rate limit messages are not documents: {skipped_count:,} skipped.")


def _is_api_response(value: dict[str, Any]) -> bool:
    """Return whether `value` is a page or a stream message of Twitter's API v2."""
    if "data" not in value:
        return isinstance(value.get("meta"), dict) and value["meta"].get("result_count") == "0"
    markers = {"includes", "matching_rules", "__twarc", *(["meta"] if isinstance(value["data"], list) else [])}
    return isinstance(value["data"], list | dict) and not markers.isdisjoint(value) and "text" not in value


def _restore_retweet(tweet: Any, includes: Any) -> Any:
    """Return `tweet` with the text of the original, since API v2 truncates that of a retweet."""
    match tweet, includes:
        case {"referenced_tweets": [{"type": "retweeted", "text": str(text)}, *_]}, _:  # As twarc flattens it.
            return tweet | {"text": text}
        case {"referenced_tweets": [{"type": "retweeted", "id": original_id}, *_]}, {"tweets": list(originals)}:
            for original in originals:
                if isinstance(original, dict) and original.get("id") == original_id:
                    return tweet | {key: original[key] for key in ("text", "note_tweet") if key in original}
    return tweet


def _iterate_values(scanner: _Scanner, options: ReadOptions) -> Iterator[LocatedValue]:
    if scanner.peek_character() == "w":
        scanner.skip_assignment()
    if scanner.peek_character() == "[" and not scanner.has_array_lines():
        yield from _iterate_array_items(scanner)
    elif scanner.peek_character():
        location, first_value = scanner.read_value()
        if not scanner.peek_character() and isinstance(first_value, dict) and not _is_api_response(first_value):
            if _exceeds_depth(first_value, limits.MAX_JSON_DEPTH):
                raise _build_depth_error(location)
            for record_number, value in enumerate(_extract_records(first_value, options), 1):
                yield f"{scanner.file_name}, record {record_number}", value
            return
        yield location, first_value
        while scanner.peek_character():
            yield scanner.read_value()


def _iterate_array_items(scanner: _Scanner) -> Iterator[LocatedValue]:
    scanner.skip_character()
    record_number = 0
    while (character := scanner.peek_character()) != "]":
        if not character:
            raise tf.UserError(f"{scanner.location}: the JSON array is not closed. The file may be truncated.")
        record_number += 1
        location, value = scanner.read_value()
        yield f"{location}, record {record_number}", value
    scanner.skip_character()
    if scanner.peek_character():
        raise tf.UserError(
            f"{scanner.location}: unexpected content after the JSON array. Use one array, or one object per line."
        )


def _extract_records(root: dict[str, Any], options: ReadOptions) -> list[Any]:
    """Return the records of a file that is one object: a table by column or by id, a nested list, or `root` itself."""
    values = list(root.values())
    value_types = set(map(type, values))
    if root.keys() - {"index"} == {"columns", "data"} and _is_split_frame(root["data"], root["columns"]):
        names = deduplicate_names(list(map(str, root["columns"])))
        return [dict(zip(names, row, strict=True)) for row in root["data"]]
    fields = dict(_flatten_object(root))
    lists = {key: value for key, value in fields.items() if isinstance(value, list) and value}
    record_keys = [key for key, value in lists.items() if isinstance(value[0], dict)]
    if value_types == {dict}:
        if options.contains_text_column(root) or all(map(str.isdigit, values[0])):  # pandas, orient="columns".
            row_keys = dict.fromkeys(chain.from_iterable(values))
            return [{name: column.get(row_key) for name, column in root.items()} for row_key in row_keys]
        has_uniform_keys = len(values) > 1 and values[0].keys() == values[1].keys()
        if not record_keys or options.contains_text_column(values[0]) or has_uniform_keys:
            return [{"id": key, **record} for key, record in root.items()]
    if value_types == {str} and not options.contains_text_column(root) and _is_keyed_by_id(root):
        return [{"id": key, "text": text} for key, text in root.items()]
    if value_types == {list} and not record_keys and len(set(map(len, values))) == 1:
        return [dict(zip(root, row, strict=True)) for row in zip(*values, strict=True)]
    if lists and not record_keys:  # A list of texts is the largest field of its file, and a list of tags is not.
        largest_key = max(fields, key=lambda key: len(str(fields[key])))
        record_keys = [largest_key] if largest_key in lists and isinstance(lists[largest_key][0], str) else []
    if not record_keys or options.contains_text_column(key for key in fields if key not in record_keys):
        return [root]
    selected_key = max(record_keys, key=lambda key: (options.contains_text_column(lists[key][0]), len(lists[key])))
    if len(fields) > 1:
        skipped_keys = format_names(key for key in fields if key != selected_key)
        options.note(f"Taking the records under the key {selected_key!r}, and not {skipped_keys}.")
    return lists[selected_key]


def _is_keyed_by_id(texts: dict[str, str]) -> bool:
    is_prose = 2 * sum(" " in text or not text.isascii() for text in texts.values()) > len(texts) > 1
    return len(texts) > _MAX_RECORD_FIELDS or (is_prose and _FIELD_NAMES.isdisjoint(map(str.lower, texts)))


def _is_split_frame(rows: Any, names: Any) -> bool:
    """Return whether `rows` and `names` are the `data` and `columns` that pandas writes with orient="split"."""
    are_lists = isinstance(rows, list) and all(isinstance(row, list) for row in (names, *rows))
    return are_lists and all(len(row) == len(names) for row in rows)


def build_record(location: str, value: Any) -> Record:
    """Return the cells of a text, a token list or a mapping. A nested key gives a column such as `user.name`."""
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, list) and all(type(item) is str and item.count(" ") <= _MAX_TOKEN_SPACES for item in value):
        return {"text": value}
    if not isinstance(value, dict):
        raise tf.UserError(f"{location}: each record must be a JSON object, a string or an array of tokens.")
    if value.keys() in _WRAPPER_KEYS and isinstance(wrapped := value.get("tweet") or value.get("data"), dict):
        value = wrapped
    if "subreddit" in value:  # Reddit's nested objects have ids as keys, which would give thousands of columns.
        value = {key: item for key, item in value.items() if not isinstance(item, dict)}
    if (value_types := set(map(type, value.values()))) <= {str}:
        return value
    if value_types & {dict, list} and _exceeds_depth(value, limits.MAX_JSON_DEPTH):
        raise _build_depth_error(location)
    return {
        key: format_cells(item) if isinstance(item, list) else format_cell(item) for key, item in _flatten_object(value)
    }


def _flatten_object(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_object(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _exceeds_depth(value: dict[str, Any] | list[Any], max_depth: int) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return max_depth == 0 or any(_exceeds_depth(item, max_depth - 1) for item in items if isinstance(item, dict | list))


def _build_depth_error(location: str) -> tf.UserError:
    return tf.UserError(f"{location}: JSON nesting exceeds the limit of {limits.MAX_JSON_DEPTH} levels.")
