"""Size and nesting limits for one input. docs/reading.md lists them."""

import topicflow as tf

MAX_DOCUMENT_BYTES = 50_000_000
MAX_JSON_VALUE_BYTES = 100_000_000
MAX_MESSAGE_BYTES = 200_000_000
MAX_LOADED_FILE_BYTES = 500_000_000
MAX_COLUMNS = 2_000
MAX_JSON_DEPTH = 32
MAX_HTML_DEPTH = 10_000
# Prose compresses at about 3:1, and repetitive logs at about 30:1.
MAX_COMPRESSION_RATIO = 200
# The compression ratio is checked only above this decompressed size.
RATIO_CHECK_THRESHOLD_BYTES = 32 << 20


def check_document_size(location: str, size: int) -> None:
    """Check one document against `MAX_DOCUMENT_BYTES`.

    Args:
        location: The document's location, for the error message.
        size: Its length in UTF-8 bytes, or in characters, which is a lower bound of that.

    Raises:
        UserError: If `size` exceeds the limit.
    """
    if size > MAX_DOCUMENT_BYTES:
        raise tf.UserError(
            f"{location}: the document exceeds the limit of {MAX_DOCUMENT_BYTES / 1e6:g} MB of text. Split it."
        )


def check_message_size(file_name: str, size: int) -> None:
    """Raise `UserError` if the `size` in bytes of an e-mail with its attachments exceeds `MAX_MESSAGE_BYTES`."""
    if size > MAX_MESSAGE_BYTES:
        raise tf.UserError(f"{file_name}: a message exceeds the limit of {MAX_MESSAGE_BYTES / 1e6:g} MB. Remove it.")


def check_file_size(file_name: str, size: int) -> None:
    """Raise `UserError` if the `size` in bytes of a file that is loaded whole exceeds `MAX_LOADED_FILE_BYTES`."""
    if size > MAX_LOADED_FILE_BYTES:
        raise tf.UserError(f"{file_name} exceeds the limit of {MAX_LOADED_FILE_BYTES / 1e6:g} MB. Split it.")


def check_column_count(location: str, column_count: int) -> None:
    """Raise `UserError` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise tf.UserError(f"{location} has more than {MAX_COLUMNS:,} columns, which is the limit. Remove some.")


def check_compression_ratio(file_name: str, compressed_size: int, decompressed_size: int) -> None:
    """Raise `UserError` if the sizes, in bytes, indicate a decompression bomb."""
    if decompressed_size > max(RATIO_CHECK_THRESHOLD_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise tf.UserError(
            f"{file_name} decompresses to more than {MAX_COMPRESSION_RATIO} times its size, which is the limit. "
            "If you trust the file, decompress it first or save it uncompressed."
        )
