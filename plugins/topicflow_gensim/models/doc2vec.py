"""Word embeddings are out of scope. Only the record that holds their input is provided."""

from typing import Any, NamedTuple

from ..unsupported import EMBEDDINGS_MESSAGE, create_module_getattr

__getattr__ = create_module_getattr(EMBEDDINGS_MESSAGE)


class TaggedDocument(NamedTuple):
    words: list[str]
    tags: list[Any]
