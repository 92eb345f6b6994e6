"""Incremental construction of `tf.Strings`."""

from collections.abc import Iterable

import numpy as np

import topicflow as tf


class StringsBuilder:
    """Accumulates strings batch by batch, and spills to a temporary file when they are large."""

    def __init__(self) -> None:
        self._utf8 = tf.ArrayBuilder(np.uint8)
        self._byte_lengths = tf.ArrayBuilder(np.int64)

    def append(self, strings: Iterable[str] | tf.Strings) -> None:
        strings = tf.Strings.of(strings)
        self._utf8.append(strings.utf8.read_all())
        self._byte_lengths.append(strings.byte_lengths)

    def append_empty(self, count: int) -> None:
        self._byte_lengths.append(np.zeros(count))

    def finish(self) -> tf.Strings:
        offsets = tf.compute_offsets(self._byte_lengths.finish())
        return tf.Strings(utf8=tf.LazyArray(self._utf8.finish()), offsets=offsets)
