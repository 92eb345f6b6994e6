"""The listing of topics, which all topic models share."""

import logging
from collections.abc import Iterable
from typing import Any

import topicflow as tf

logger = logging.getLogger("topicflow_gensim")


class BaseTopicModel:
    def get_topics(self) -> tf.Array:
        """Return the weights of the words, of shape (topics, words)."""
        raise NotImplementedError

    def show_topic(self, topicid: int, topn: int = 10) -> Any:
        """Return a topic's `topn` leading (word, weight) pairs."""
        raise NotImplementedError

    def show_topics(self, num_topics: int = 10, num_words: int = 10, log: bool = False, formatted: bool = True) -> Any:
        """Return (topic, words) for `num_topics` topics, or for all if it is negative.

        Args:
            num_topics: The maximum number of topics.
            num_words: The number of words of each.
            log: Also log each topic at the level INFO.
            formatted: Give the words as one string, instead of as (word, weight) pairs.
        """
        topics = [(topic, self.show_topic(topic, num_words)) for topic in self._select_topics(num_topics)]
        for topic, words in topics if log else ():
            logger.info("topic #%i: %s", topic, self._format_words(words))
        return [(topic, self._format_words(words)) for topic, words in topics] if formatted else topics

    def print_topic(self, topicno: int, topn: int = 10) -> str:
        """Return a topic's leading words as `0.312*"river" + 0.105*"bank"`."""
        return BaseTopicModel._format_words(self, self.show_topic(topicno, topn))

    def print_topics(self, num_topics: int = 20, num_words: int = 10) -> list[tuple[int, str]]:
        """Log and return the formatted topics."""
        return self.show_topics(num_topics, num_words, log=True)

    def _select_topics(self, topic_count: int) -> Iterable[int]:
        raise NotImplementedError

    def _format_words(self, words: list[tuple[str, float]]) -> str:
        return " + ".join(f'{weight:.3f}*"{word}"' for word, weight in words)
