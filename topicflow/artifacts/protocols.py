"""What an artifact can do when documents are added or removed. A step whose artifact cannot is recomputed."""

from collections.abc import Iterable
from typing import Protocol, Self, runtime_checkable

from numpy.typing import ArrayLike

from topicflow.artifacts.arrays import Array


@runtime_checkable
class SupportsConcat(Protocol):
    """An artifact that is stored in parts: the fitted one, then one for each batch of added documents."""

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        """Return one artifact with the documents of all `parts`, in order. They may be any consecutive parts."""
        ...


@runtime_checkable
class SupportsTake(Protocol):
    """An artifact from which documents can be selected. Its `get_alignment()` has the key `documents`."""

    def take(self, documents: ArrayLike) -> Self:
        """Return the artifact for the documents at these indices, in this order, without data of any other."""
        ...


@runtime_checkable
class SupportsSelectWords(Protocol):
    """An artifact with a `vocabulary` field from which words can be selected."""

    def select_words(self, words: Array) -> Self:
        """Return the artifact with only the words at these ascending indices of `vocabulary`."""
        ...


@runtime_checkable
class SupportsCompact(Protocol):
    """An artifact whose `concat` keeps the parts separate, as an index keeps segments, and that can merge them."""

    def compact(self) -> Self:
        """Return an equivalent artifact that answers queries as fast as one that was built at once."""
        ...
