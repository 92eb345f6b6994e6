"""Figures of the relations between topics, and of the choice of their number."""

from typing import Any

import numpy as np
from matplotlib.ticker import NullLocator

import topicflow as tf
from topicflow_analysis.correlations import correlate_topics
from topicflow_analysis.figures.canvas import (
    COLORS,
    GRAY,
    ROW_INCHES,
    PrintFigure,
    create_figure,
    create_panels,
    set_row_labels,
)
from topicflow_analysis.figures.data import TopicsOption, describe_subset, get_analysis, get_topic_labels, select_topics
from topicflow_analysis.hierarchy import build_hierarchy
from topicflow_evaluate import SCORE_TITLES, describe_intervals, select_topics as select_topic_count

MAX_TREE_TOPICS = 500


def draw_correlations(workflow: tf.FittedWorkflow, topics: TopicsOption = None, **options: Any) -> PrintFigure:
    """Draw the matrix of correlations, with related topics next to each other."""
    correlations, selected = get_analysis(workflow, correlate_topics, options), select_topics(workflow, topics, 30)
    if topics is None:
        selected = [topic for topic in get_analysis(workflow, build_hierarchy, {}).members[-1] if topic in selected]
    cells = np.ix_(selected, selected)
    values = np.where(np.eye(len(selected), dtype=bool), np.nan, correlations.correlation[cells])
    caption = f"{describe_subset(workflow, selected, topics)}A dot marks an interval above 0. " + describe_intervals(
        correlations.confidence, correlations.coverage
    )
    figure = create_figure(min(4.6, 1.6 + 0.16 * len(selected)), caption)
    panel, limit = figure.subplots(), np.nanmax(np.abs(values), initial=0.1)
    indices = np.arange(len(selected))
    mesh = panel.pcolormesh(indices, indices, values, cmap="RdBu_r", vmin=-limit, vmax=limit)
    rows, columns = np.nonzero((correlations.low[cells] > 0) & ~np.isnan(values))
    panel.scatter(columns, rows, 3, np.where(values[rows, columns] > 0.6 * limit, "#ffffff", "#000000"))
    set_row_labels(panel, get_topic_labels(workflow, selected), 36)
    panel.set_xticks(indices, list(map(str, selected)), size=6.5, rotation=90 if len(selected) > 22 else 0)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    figure.colorbar(mesh, label="Correlation of shares", shrink=0.7)
    return figure


def draw_hierarchy(workflow: tf.FittedWorkflow, **options: Any) -> PrintFigure:
    """Draw the tree of the topics, with the suggested merges in color."""
    if (topic_count := workflow.get_artifact(tf.TopicModel).topics) > MAX_TREE_TOPICS:
        raise tf.UserError(f"a tree can show {MAX_TREE_TOPICS} topics, but the model has {topic_count:,}")
    hierarchy = get_analysis(workflow, build_hierarchy, options)
    order, heights = hierarchy.members[-1], np.concatenate([np.zeros(topic_count), hierarchy.heights])
    caption = "Topics that have a color in common are suggested for merging." if hierarchy.merges else ""
    figure = create_figure(0.7 + ROW_INCHES * topic_count, caption)
    panel, rows = figure.subplots(), np.argsort(order).tolist()
    for node, (left, right) in enumerate(hierarchy.children, topic_count):
        xs, ys = heights[[left, node, node, right]], [rows[left], rows[left], rows[right], rows[right]]
        panel.plot(xs, ys, color=GRAY, linewidth=0.9)
        rows.append((rows[left] + rows[right]) / 2)
    set_row_labels(panel, get_topic_labels(workflow, order))
    labels = panel.get_yticklabels()
    for index, topics in enumerate(hierarchy.merges):
        for topic in topics:
            labels[rows[topic]].set_color(COLORS[index % (len(COLORS) - 1)])
    panel.spines["left"].set_visible(False)
    panel.set(xlabel="Distance by words and documents", xlim=(0, 1.02))
    return figure


def draw_selection(workflow: tf.FittedWorkflow, **options: Any) -> PrintFigure:
    """Draw the scores of `select-topics` against the number of topics."""
    selection = get_analysis(workflow, select_topic_count, options)
    curves, counts = selection.get_chart_curves(), selection.candidates
    caption = (
        f"A point is one fit, and a line joins the means. The dashed line is the recommended {selection.recommended:,}."
    )
    if len(selection.plausible) > 1:
        caption += " The shaded range fits about as well."
    figure, panels = create_panels([SCORE_TITLES[name] for name in curves], 1.8, caption, 2)
    ticks = [selection.recommended]
    for count in counts:
        if np.abs(np.log(count / np.array(ticks))).min() > np.log(counts[-1] / counts[0]) / 12:
            ticks.append(count)
    for panel, values in zip(panels, curves.values(), strict=True):
        if len(selection.plausible) > 1:
            panel.axvspan(selection.plausible[0], selection.plausible[-1], color=COLORS[1], alpha=0.1, linewidth=0)
        panel.axvline(selection.recommended, color=COLORS[1], linestyle="--", linewidth=0.9)
        panel.plot(counts, values, "o", color=COLORS[0], alpha=0.4, markersize=2.5)
        panel.plot(counts, values.mean(1), color=COLORS[0])
        panel.set(xscale="log", xlabel="Number of topics")
        panel.set_xticks(ticks, list(map(str, ticks)))
        panel.xaxis.set_minor_locator(NullLocator())
    return figure
