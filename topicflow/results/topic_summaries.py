"""The description of each topic that the command line, Python and `topics.csv` share."""

from typing import Any

import numpy as np

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.models import TopicModel
from topicflow.results.extra_steps import run_extra_step
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.topics.main_topics import find_main_topics
from topicflow.topics.top_k import Ranking
from topicflow.topics.word_ranking import get_ranked_words, rank_words

QUOTES_ROLE = "quotes"


def summarize_topics(
    workflow: FittedWorkflow, words: int = 10, by: str = "probability", passages: int = 0
) -> list[dict[str, Any]]:
    """Return a dict for each topic of the main model. `Result.topics` documents the arguments."""
    model = workflow.get_artifact(TopicModel)
    ranking, main_topics = rank_words(model, words, by), find_main_topics(model)
    weights = ranking._replace(items=_compute_probabilities(model, ranking)).split_by_topic(model.topics)
    columns = {
        "topic": range(model.topics),
        "name": workflow.get_topic_names().names,
        "share": model.topic_shares.tolist(),
        "documents": np.bincount(main_topics[main_topics >= 0], minlength=model.topics).tolist(),
        "words": get_ranked_words(model, ranking),
        "weights": [values.tolist() for values in weights],
    }
    if any(groups := workflow.get_topic_groups()):
        columns["group"] = groups
    summaries: list[dict[str, Any]] = [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]
    if passages:
        summaries = [summary | {"passages": []} for summary in summaries]
        for quote in find_quotes(workflow, None, passages):
            summaries[quote["topic"]]["passages"].append({key: quote[key] for key in ("id", "text", "metadata")})
    return summaries


def find_quotes(
    workflow: FittedWorkflow, topic: int | str | None = None, count: int = 3, **options: Any
) -> list[dict[str, Any]]:
    """Return the excerpts of the stage with the role `QUOTES_ROLE`. `Result.quotes` documents the arguments."""
    topics = None if topic is None else [workflow.resolve_topic(topic)]
    stage, names = workflow.runner.registry.get_default_stage(QUOTES_ROLE), workflow.get_topic_names().names
    quotes = run_extra_step(workflow, stage.name, {"topics": topics, "count": count, **options})
    excerpts = quotes.excerpts
    return [
        {"topic": number, "name": names[number], "id": id, "text": text, "metadata": excerpts.get_metadata(index)}
        for index, (number, id, text) in enumerate(
            zip(quotes.topics.tolist(), excerpts.ids, excerpts.texts, strict=True)
        )
    ]


def _compute_probabilities(model: TopicModel, ranking: Ranking) -> Array:
    """Return phi for each entry of `ranking`, whatever it is ranked by."""
    counts = model.word_counts.take(ranking.items)
    entries = counts.get_entry_rows()
    in_topic = np.bincount(entries, counts.data * (counts.indices == ranking.topics[entries]), len(counts))
    return (in_topic + model.beta) / (model.topic_totals + len(model.vocabulary) * model.beta)[ranking.topics]
