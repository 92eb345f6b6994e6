"""The topic of each word of a text."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from topicflow.artifacts.arrays import Array, compute_offsets
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.pipeline import Pipeline, Replacements
from topicflow.errors import UserError


class WordTopic(NamedTuple):
    """A word, its character offsets in the text that reached the tokenizer, and its topic."""

    word: str
    start: int
    end: int
    topic: int


def assign_token_topics(pipeline: Pipeline, new: Replacements) -> tuple[Tokens, Array]:
    """Return the tokens of `new` text in the model's vocabulary, with their spans, and the topic of each token."""
    replayed, model_step = pipeline.replay(new), pipeline.resolve_step(TopicModel)
    model, upstream = replayed.get_unedited(model_step), replayed.get_upstream(model_step)
    bow, tokens = upstream.get_artifact(Bow), upstream.get_artifact(Tokens)
    tokens = tokens.recode(bow.vocabulary.find(tokens.vocabulary), bow.vocabulary)
    if model.assignments is None or tokens.spans is None:
        raise UserError("this workflow's stages do not keep each word's offsets and topic")
    counts, word_count = bow.counts, len(bow.vocabulary)
    token_rows = np.repeat(np.arange(len(counts)), np.diff(tokens.offsets))
    entries = np.searchsorted(
        counts.get_entry_rows() * word_count + counts.indices, token_rows * word_count + tokens.words
    )
    topics = model.assignments[compute_offsets(counts.data)[entries]]
    if topic_map := pipeline.steps[model_step].topic_map:
        kept = np.flatnonzero((topics := np.array(topic_map)[topics]) >= 0)
        offsets = np.searchsorted(kept, tokens.offsets)
        return tokens.replace(words=tokens.words[kept], spans=tokens.spans[kept], offsets=offsets), topics[kept]
    return tokens, topics


def assign_word_topics(pipeline: Pipeline, texts: Corpus | Iterable[str]) -> list[list[WordTopic]]:
    """Return the modelled words of each of `texts`, in order."""
    tokens, topics = assign_token_topics(pipeline, texts)
    assert tokens.spans is not None
    columns = tokens.vocabulary.take(tokens.words), *tokens.spans.T.tolist(), topics.tolist()
    words = [WordTopic(*fields) for fields in zip(*columns, strict=True)]
    offsets = tokens.offsets[tokens.rows.row_offsets]
    return [words[offsets[document] : offsets[document + 1]] for document in tokens.rows.original]
