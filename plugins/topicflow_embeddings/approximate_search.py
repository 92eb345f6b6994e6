"""Approximate nearest neighbors in a large set of vectors, with Faiss's inverted file index."""

from math import isqrt
from typing import Any, Self

import numpy as np
lazy import faiss
lazy from faiss.contrib.ivf_tools import add_preassigned

import topicflow as tf
from topicflow_embeddings.quantization import decode_vectors, iterate_vector_blocks

_TRAINING_VECTORS_PER_CELL = 40
_PROBED_FRACTION = 1 / 16
_MIN_PROBED_CELLS = 16


class Partition(tf.Artifact):
    """The k-means cell of each vector. Only this is stored: building the index from it takes one pass."""

    centroids: tf.Array
    cells: tf.Array

    @classmethod
    def fit(cls, codes: tf.Array) -> Self:
        """Cluster `codes` into as many cells as the square root of their number."""
        cell_count = isqrt(len(codes))
        sample = np.random.default_rng(0).permutation(len(codes))[: _TRAINING_VECTORS_PER_CELL * cell_count]
        k_means = faiss.Kmeans(codes.shape[1], cell_count, niter=10, spherical=True, min_points_per_centroid=1)
        k_means.train(decode_vectors(codes[np.sort(sample)]))
        return cls(centroids=np.asarray(k_means.centroids), cells=np.empty(0, np.int32)).assign_cells(codes)

    def assign_cells(self, codes: tf.Array) -> Self:
        """Return the partition of other `codes` by the same centroids."""
        cells = ((block @ self.centroids.T).argmax(1) for block in iterate_vector_blocks(codes))
        return self.replace(cells=tf.concatenate(cells, np.int32))

    def build_index(self, codes: tf.Array) -> Any:
        """Return a Faiss index of `codes`, whose `search` returns their inner products and indices."""
        cell_count, dimension_count = self.centroids.shape
        quantizer = faiss.IndexFlatIP(dimension_count)
        quantizer.add(self.centroids)
        index = faiss.IndexIVFScalarQuantizer(
            quantizer, dimension_count, cell_count, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT, False
        )
        index.is_trained, index.nprobe = True, max(_MIN_PROBED_CELLS, round(cell_count * _PROBED_FRACTION))
        for block in iterate_vector_blocks(codes):
            add_preassigned(index, block, self.cells[index.ntotal : index.ntotal + len(block)].astype(np.int64))
        return index
