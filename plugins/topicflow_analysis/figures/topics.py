"""Figures of the topics' sizes and words."""

from typing import Any

import numpy as np

import topicflow as tf
from topicflow_analysis.figures.canvas import (
    COLORS,
    GRAY,
    ROW_INCHES,
    PrintFigure,
    create_figure,
    create_panels,
    format_as_percent,
    set_row_labels,
    shorten,
)
from topicflow_analysis.figures.data import TopicsOption, describe_subset, get_analysis, get_topic_labels, select_topics
from topicflow_analysis.wording import compare_wording

_MAX_WORDING_COLUMNS = 6


def draw_topics(workflow: tf.FittedWorkflow, topics: TopicsOption = None) -> PrintFigure:
    """Draw a bar for each topic's share of the corpus."""
    selected = select_topics(workflow, topics, 40)
    shares = workflow.get_artifact(tf.TopicModel).topic_shares[selected]
    figure = create_figure(0.7 + ROW_INCHES * len(selected), describe_subset(workflow, selected, topics))
    panel = figure.subplots()
    bars = panel.barh(range(len(selected)), shares, 0.7, color=COLORS[0])
    panel.bar_label(bars, [f"{share:.1%}" for share in shares], padding=2, size=7, color=GRAY)
    set_row_labels(panel, get_topic_labels(workflow, selected))
    format_as_percent(panel.xaxis)
    panel.set(xlabel="Share of the corpus", xlim=(0, 1.1 * shares.max() or 1))
    return figure


def draw_words(
    workflow: tf.FittedWorkflow, topics: TopicsOption = None, words: int = 8, by: str = "probability"
) -> PrintFigure:
    """Draw a panel for each topic, with the probabilities of its top `words` by the ranking `by`."""
    selected, summaries = select_topics(workflow, topics, 12), tf.Result(workflow).topics(words, by)
    caption = f"{describe_subset(workflow, selected, topics)}A bar is the word's probability in the topic."
    figure, panels = create_panels(get_topic_labels(workflow, selected), 0.65 + 0.14 * words, caption)
    for panel, topic in zip(panels, selected, strict=True):
        weights = summaries[topic]["weights"]
        panel.barh(range(len(weights)), weights, 0.7, color=COLORS[0])
        set_row_labels(panel, [word.replace("_", " ") for word in summaries[topic]["words"]], 18)
        format_as_percent(panel.xaxis)
        panel.locator_params(axis="x", nbins=3)
        _align_title_with_labels(panel)
    return figure


def draw_wording(workflow: tf.FittedWorkflow, topics: TopicsOption = None, **options: Any) -> PrintFigure:
    """Draw a table for each topic, with a column of distinctive words for each group."""
    selected, wording = select_topics(workflow, topics, 4), get_analysis(workflow, compare_wording, options)
    column_count = int(np.ceil(len(wording.labels) / np.ceil(len(wording.labels) / _MAX_WORDING_COLUMNS)))
    band_count = int(np.ceil(len(wording.labels) / column_count))
    columns = [wording.get_words(topic) for topic in selected]
    band_heights = [2 + max(1, *map(len, words.values())) for words in columns]
    caption = f"Words that set the topic apart in each group by {wording.column}, most distinctive first."
    height = 0.135 * band_count * sum(band_heights) + 0.3 * len(selected)
    figure = create_figure(height, describe_subset(workflow, selected, topics) + caption)
    panels = figure.subplots(len(selected), squeeze=False, height_ratios=band_heights).flat
    labels, width = get_topic_labels(workflow, selected), 100 // column_count
    for panel, label, words_by_group, band_height in zip(panels, labels, columns, band_heights, strict=True):
        panel.set_title(shorten(label, 90))
        panel.set(xlim=(0, column_count), ylim=(band_count * band_height - 1, -0.7))
        panel.set_axis_off()
        for index, (group, words) in enumerate(words_by_group.items()):
            x, y = index % column_count, index // column_count * band_height
            panel.text(x, y, shorten(group, width), color=COLORS[0], va="center", size=7.5)
            panel.plot([x, x + 0.92], [y + 0.6] * 2, color=GRAY, linewidth=0.5)
            for rank, word in enumerate(words or ["–"]):
                panel.text(x, y + 1.3 + rank, shorten(word.replace("_", " "), width), va="center", size=7.5)
    return figure


def _align_title_with_labels(panel: Any) -> None:
    """Move the title to the right edge, so that it can extend over the row labels."""
    title = panel.get_title("left")
    panel.set_title("", loc="left")
    panel.set_title(title, loc="right")
