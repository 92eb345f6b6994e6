"""The `topicflow` logger, which carries notices."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from topicflow.formatting import escape_control_characters


class _FallbackHandler(logging.Handler):
    """Prints records to standard error, unless the program has configured logging itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            print(escape_control_characters(record.getMessage()), file=sys.stderr)


logger = logging.getLogger("topicflow")
logger.addHandler(_FallbackHandler())
logger.setLevel(logger.level or logging.INFO)


@contextmanager
def suppress_repeats(logged_messages: list[str]) -> Iterator[None]:
    """Within the block, log only the messages that are not in `logged_messages`, and append them to it."""

    def is_new(record: logging.LogRecord) -> bool:
        if (message := record.getMessage()) in logged_messages:
            return False
        logged_messages.append(message)
        return True

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
