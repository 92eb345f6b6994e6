"""The sampler for up to a few hundred topics, with dense count tables."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

import topicflow as tf
from topicflow_gibbs import dense_kernel, dense_tables
from topicflow_gibbs.categorical import LANES
from topicflow_gibbs.dense_kernel import MAX_BATCH_SIZE
from topicflow_gibbs.partition import Partition
from topicflow_gibbs.schedule import MAX_AVERAGED_SAMPLES
from topicflow_gibbs.shard import Shard, SweepParameters, WordSlice, allocate_scratch
from topicflow_kernels import simd

_MIN_BATCHES_PER_BLOCK = 256  # a very small corpus therefore has batch size 1, which is exact


class DenseShard(Shard):
    """A shard whose n_dk and n_wk are flat arrays of padded rows.

    `token_words` and `token_positions` hold the offsets of each token's rows in n_wk and n_dk. `z` is in their order.
    """

    @staticmethod
    def get_padded_width(topic_count: int) -> int:
        return simd.round_up_to_lanes(topic_count, LANES)

    @staticmethod
    def estimate_token_cost(topic_count: int) -> int:
        return 80 + topic_count

    @staticmethod
    def estimate_table_bytes(partition: Partition) -> int:
        width = DenseShard.get_padded_width(partition.topic_count)
        entry_count = (int(partition.row_bounds[-1]) + partition.word_frequencies.size) * width
        return entry_count * (_choose_count_dtype(partition).itemsize + _choose_sum_dtype(partition).itemsize)

    @staticmethod
    def create_word_arrays(partition: Partition, group: int, counts: csr_array) -> list[tf.Array]:
        shape = partition.group_size, DenseShard.get_padded_width(partition.topic_count)
        n_wk, entries = simd.aligned_zeros(shape, _choose_count_dtype(partition)), counts.tocoo()
        n_wk[entries.coords] = entries.data
        return [n_wk.ravel()]

    def lay_out_tokens(self) -> None:
        mean_block_size = self.token_count // self.partition.shard_count
        self._batch_size = min(max(1, mean_block_size // _MIN_BATCHES_PER_BLOCK), MAX_BATCH_SIZE)
        self.sort_tokens(by_row=True)
        self._interleave_tokens(self.token_words)
        self._interleave_tokens(self.token_positions)
        self.z = np.zeros(len(self.token_words), np.uint16)
        self._width = 1

    def allocate_tables(self) -> None:
        partition = self.partition
        width = self.get_padded_width(partition.topic_count)
        for offsets in self.token_words, self.token_positions:
            offsets //= self._width
            offsets *= width
        self._width = width
        self._n_dk = simd.aligned_zeros(max(1, len(self.counts)) * width, _choose_count_dtype(partition))
        self._row_sums = np.zeros(len(self._n_dk), _choose_sum_dtype(partition))
        self._word_sums = np.zeros(partition.group_size * width, _choose_sum_dtype(partition))
        self._factors = allocate_scratch(2 * width, np.float32)
        self._partial_sums = allocate_scratch(MAX_BATCH_SIZE * width, np.float32)

    def remap_topics(self, word_slice: WordSlice, topic_mapping: tf.Array, partition: Partition) -> None:
        super().remap_topics(word_slice, topic_mapping, partition)
        for start, stop in self.segment_bounds:
            dense_tables.count_row_topics(self.token_positions[start:stop], self.z[start:stop], self._n_dk)

    def sample_tokens(
        self, start: int, stop: int, is_assigned: bool, word_slice: WordSlice, parameters: SweepParameters
    ) -> None:
        dense_kernel.sample_tokens(
            self.token_positions,
            self.token_words,
            self.z,
            start,
            stop,
            self._batch_size,
            is_assigned,
            self._n_dk,
            word_slice.arrays[0],
            self.n_k,
            parameters.denominator_offsets,
            self.partition.topic_count,
            parameters.alpha,
            parameters.beta,
            self.key,
            parameters.relaxation,
            self._factors,
            self._partial_sums,
        )

    def get_row_counts(self) -> csr_array:
        return self._convert_to_csr(self._n_dk, len(self.counts))

    def get_word_counts(self, word_slice: WordSlice) -> csr_array:
        return self._convert_to_csr(word_slice.arrays[0], self.partition.group_size)

    def accumulate_sample(self, word_slice: WordSlice) -> None:
        dense_tables.add_table(word_slice.arrays[0], self._word_sums)
        dense_tables.add_table(self._n_dk, self._row_sums)

    def get_sample_sums(self) -> tuple[csr_array, csr_array]:
        return (
            self._convert_to_csr(self._row_sums, len(self.counts)),
            self._convert_to_csr(self._word_sums, self.partition.group_size),
        )

    def get_state(self) -> list[tf.Array]:
        return [self.z, self._n_dk, self._row_sums, self._word_sums]

    def set_state(self, state: list[tf.Array]) -> None:
        for array, values in zip(self.get_state(), state, strict=True):
            array[:] = values

    def finalize_assignments(self) -> tf.Array:
        del self._n_dk, self._row_sums, self._word_sums
        self.sort_tokens(by_row=False)
        self._interleave_tokens(self.token_positions)
        assignments = np.empty(self.token_count, np.uint16)
        for start, stop in self.segment_bounds:
            assignments[self.token_positions[start:stop]] = self.z[start:stop]
        return assignments

    def _interleave_tokens(self, token_values: tf.Array) -> None:
        """Transpose each segment in place, so that the tokens of a batch come from distant rows."""
        for start, stop in self.segment_bounds:
            full_batches = token_values[start : stop - (stop - start) % self._batch_size]
            full_batches[:] = full_batches.reshape(self._batch_size, -1).T.ravel()

    def _convert_to_csr(self, table: tf.Array, row_count: int) -> csr_array:
        topic_count, indptr = self.partition.topic_count, np.zeros(row_count + 1, np.int32)
        dtype = np.float64 if table.dtype.kind == "f" else np.int64
        indices, data = np.empty(len(table), np.int32), np.empty(len(table), dtype)  # mostly never paged in
        dense_tables.compress_rows(table, self._width, indptr, indices, data)
        return csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), shape=(row_count, topic_count))


def _choose_count_dtype(partition: Partition) -> np.dtype[Any]:
    """Prefer uint16: rows are accessed in random order, so their size limits the speed."""
    if partition.has_fractional_counts:
        return np.dtype(np.float32 if partition.max_count < 2**16 else np.float64)
    return np.dtype(np.uint16 if partition.max_count < 2**16 else np.int32)


def _choose_sum_dtype(partition: Partition) -> np.dtype[Any]:
    if partition.has_fractional_counts:
        return np.dtype(np.float64)
    return np.dtype(np.int32 if partition.max_count * MAX_AVERAGED_SAMPLES < 2**31 else np.int64)
