"""The checks that every trainer runs before and after a fit."""

import numpy as np

import topicflow as tf


def check_corpus(bow: tf.Bow, topic_count: int, ctx: tf.Context) -> None:
    """Validate the training counts.

    Args:
        bow: The counts.
        topic_count: The requested number of topics.
        ctx: Receives a note if `topic_count` exceeds the number of documents.

    Raises:
        UserError: If `bow` has no nonzero count.
    """
    if not len(bow.counts.data):
        raise tf.UserError("the counts hold no words, so there is nothing to train on")
    if topic_count > (document_count := len(bow.rows.ids)):
        ctx.note(
            f"There are more topics ({topic_count:,}) than documents ({document_count:,}); "
            "fewer topics will be clearer."
        )


def report_unused_topics(model: tf.TopicModel, ctx: tf.Context) -> None:
    """Add a note to `ctx` that lists the unused topics of `model`, if there are any."""
    unused = np.flatnonzero(tf.find_unused_topics(model))
    if len(unused):
        ctx.note(f"{len(unused):,} of {model.topics:,} topics are unused ({tf.format_list(unused)}); try fewer topics.")
