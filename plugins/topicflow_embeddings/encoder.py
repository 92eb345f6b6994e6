"""Encoding passages and queries as unit vectors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from typing import Any

lazy import torch

import topicflow as tf
from topicflow_embeddings.model_loading import ModelReference
from topicflow_embeddings.passages import Passage, split_passages

_CPU_BATCH_TOKENS = 2048  # the activations of a larger batch do not fit in the processor's cache
_GPU_BATCH_TOKENS = 32_768
_ENCODE_OPTIONS = {"normalize_embeddings": True, "show_progress_bar": False}


class Encoder(tf.Artifact):
    """A model, and the settings with which it embeds text."""

    model: ModelReference
    passage_tokens: int
    """The maximum length of a passage. The model's own limit applies if it is lower."""
    document_prompt: str | None = None
    query_prompt: str | None = None
    """Prefixes for the texts. None uses those in the model's configuration."""

    def split_texts(self, texts: list[str]) -> list[list[Passage]]:
        """Return the passages of each of `texts`. A text without tokens has none."""
        max_tokens = min(self.passage_tokens, self.model.load().max_seq_length or self.passage_tokens)
        return split_passages(self._tokenizer, texts, max_tokens)

    def get_batch_tokens(self) -> int:
        """Return the number of tokens per batch that suits the model's device."""
        return _CPU_BATCH_TOKENS if self.model.load().device.type == "cpu" else _GPU_BATCH_TOKENS

    def encode_passages(self, texts: list[str]) -> tf.Array:
        """Return float32 unit vectors, of shape (texts, dimensions), computed as one batch on one thread."""
        model = self.model.load()
        with _use_one_thread():
            return model.encode_document(texts, prompt=self.document_prompt, batch_size=len(texts), **_ENCODE_OPTIONS)

    def encode_queries(self, texts: Sequence[str]) -> tf.Array:
        """Return float32 unit vectors, of shape (texts, dimensions). A text is truncated at the model's limit."""
        model, valid_texts = self.model.load(), list(map(replace_surrogates, texts))
        with _use_one_thread():
            return model.encode_query(valid_texts, prompt=self.query_prompt, **_ENCODE_OPTIONS)

    @cached_property
    def _tokenizer(self) -> Any:
        """A copy, because the model's tokenizer is shared between threads, and truncation is part of its state."""
        tokenizer = self.model.load().tokenizer
        tokenizer = deepcopy(getattr(tokenizer, "backend_tokenizer", tokenizer))  # a static model has no wrapper
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer


def replace_surrogates(text: str) -> str:
    """Return `text` without the lone surrogates of undecodable arguments, which a tokenizer rejects."""
    return text.encode(errors="replace").decode()


@contextmanager
def _use_one_thread() -> Iterator[None]:
    """Disable the parallelism within an operation, whose rounding depends on the number of threads."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
