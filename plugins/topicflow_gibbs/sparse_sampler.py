"""The sampler for many topics, with a sparse word-topic table."""

import numpy as np
from scipy.sparse import csr_array

import topicflow as tf
from topicflow_gibbs import sparse_kernel, sparse_word_table
from topicflow_gibbs.partition import Partition, compute_margins
from topicflow_gibbs.shard import Shard, SweepParameters, WordSlice, allocate_scratch
from topicflow_gibbs.sparse_kernel import CURSOR_DTYPE, MAX_CURSORS, SMOOTHING_STEP_SIZE
from topicflow_kernels import simd

_MIN_BATCHED_TOKENS = 1024  # fewer tokens are sampled exactly, with a single cursor


class SparseShard(Shard):
    """A shard that does not store n_dk, but recomputes it from `z`, which is in bag-of-words order.

    `token_positions` holds each token's index in `z`. With K topics, topic K marks an unassigned token.
    """

    @staticmethod
    def get_padded_width(topic_count: int) -> int:
        return simd.round_up_to_lanes(topic_count + sparse_word_table.EMPTY_SLOT_OFFSET + 1, SMOOTHING_STEP_SIZE)

    @staticmethod
    def estimate_token_cost(topic_count: int) -> int:
        """Return a deliberate underestimate: n_dk is recomputed for every block, so a fine partition is slower."""
        return 60

    @staticmethod
    def estimate_table_bytes(partition: Partition) -> int:
        return int(6 * sparse_word_table.compute_capacities(partition.word_frequencies, partition.topic_count).sum())

    @staticmethod
    def create_word_arrays(partition: Partition, group: int, counts: csr_array) -> list[tf.Array]:
        capacities = sparse_word_table.compute_capacities(partition.word_frequencies[group], partition.topic_count)
        return sparse_word_table.convert_from_csr(counts, capacities)

    def lay_out_tokens(self) -> None:
        self.sort_tokens(by_row=False)
        self.z = np.full(self.token_count, self.partition.topic_count, np.uint16)
        self._row_offsets = tf.compute_offsets(compute_margins(self.counts)[0])
        self._initial_cursors: dict[int, tf.Array] = {}
        self._cursor_buffer = allocate_scratch(MAX_CURSORS, CURSOR_DTYPE)

    def allocate_tables(self) -> None:
        topic_count = self.partition.topic_count
        self._scratch = sparse_kernel.allocate_scratch_arrays(self.get_padded_width(topic_count))
        self._row_sums = csr_array((len(self.counts), topic_count), dtype=np.int64)
        self._word_sums = csr_array((self.partition.group_size, topic_count), dtype=np.int64)

    def sample_tokens(
        self, start: int, stop: int, is_assigned: bool, word_slice: WordSlice, parameters: SweepParameters
    ) -> None:
        positions = self.token_positions[start:stop]
        is_exact = len(positions) < _MIN_BATCHED_TOKENS
        if start not in self._initial_cursors:
            self._initial_cursors[start] = self._create_cursors(positions, 1 if is_exact else MAX_CURSORS)
        cursors = self._cursor_buffer[: len(self._initial_cursors[start])]
        cursors[:] = self._initial_cursors[start]
        list_headers, list_topics, n_wk = word_slice.arrays
        sparse_kernel.sample_tokens(
            cursors,
            self._row_offsets,
            positions,
            self.token_words[start:],
            self.z,
            is_exact,
            list_headers,
            list_topics,
            n_wk,
            self.n_k,
            parameters.denominator_offsets,
            self.partition.topic_count,
            parameters.alpha,
            parameters.beta,
            self.key,
            start,
            parameters.relaxation,
            *self._scratch,
        )

    def get_row_counts(self) -> csr_array:
        topic_count = self.partition.topic_count
        capacity = np.minimum(np.diff(self._row_offsets), topic_count).sum() + 1
        indptr = np.zeros_like(self._row_offsets, np.int32)
        indices, data = np.empty(capacity, np.int32), np.empty(capacity, np.int64)
        n_dk = np.zeros(topic_count + 1, np.int32)
        sparse_kernel.count_row_topics(self._row_offsets, self.z, n_dk, indptr, indices, data)
        return csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), shape=(len(self.counts), topic_count))

    def get_word_counts(self, word_slice: WordSlice) -> csr_array:
        return sparse_word_table.convert_to_csr(word_slice.arrays, self.partition.topic_count)

    def accumulate_sample(self, word_slice: WordSlice) -> None:
        self._row_sums += self.get_row_counts()
        self._word_sums += self.get_word_counts(word_slice)

    def get_sample_sums(self) -> tuple[csr_array, csr_array]:
        return self._row_sums, self._word_sums

    def get_state(self) -> list[tf.Array]:
        return [self.z, *(array for sums in self.get_sample_sums() for array in (sums.data, sums.indices, sums.indptr))]

    def set_state(self, state: list[tf.Array]) -> None:
        self.z[:] = state[0]
        self._row_sums = csr_array(tuple(state[1:4]), self._row_sums.shape, copy=True)
        self._word_sums = csr_array(tuple(state[4:]), self._word_sums.shape, copy=True)

    def finalize_assignments(self) -> tf.Array:
        return self.z

    def _create_cursors(self, positions: tf.Array, max_cursors: int) -> tf.Array:
        """Split the tokens at `positions` into at most `max_cursors` nonempty ranges that share no row."""
        split_positions = positions[np.arange(max_cursors) * len(positions) // max_cursors].astype(np.int64)
        cursors = np.zeros(max_cursors, CURSOR_DTYPE)
        cursors["row"] = self._row_offsets.searchsorted(split_positions, side="right") - 1
        cursors["token"] = positions.searchsorted(self._row_offsets[cursors["row"]].astype(positions.dtype))
        cursors["token_stop"] = [*cursors["token"][1:], len(positions)]
        return cursors[cursors["token"] < cursors["token_stop"]]
