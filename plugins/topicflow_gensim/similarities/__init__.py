"""Indexes that score a query against every document."""

from ..unsupported import create_package_getattr
from .docsim import MatrixSimilarity, Similarity, SparseMatrixSimilarity

__all__ = ["MatrixSimilarity", "Similarity", "SparseMatrixSimilarity"]
__getattr__ = create_package_getattr(__name__)
