"""Figures that relate topics to metadata, with confidence intervals."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

import topicflow as tf
from topicflow_analysis.effects import EstimateGrid, estimate_effects
from topicflow_analysis.figures import canvas
from topicflow_analysis.figures.canvas import COLORS, PrintFigure, shorten
from topicflow_analysis.figures.data import TopicsOption, describe_subset, get_analysis, get_topic_labels, select_topics
from topicflow_analysis.outcomes import estimate_outcome_effects
from topicflow_evaluate import compute_trends, describe_intervals

_LINE_STYLES = ("-", "--", "-.", ":")
_MARKERS = "osD^vP"
_MAX_GAP = 3
"""A line is interrupted where two positions are more than this multiple of the median spacing apart."""
_MAX_PANELS, _MAX_ROWS = 9, 40


class _Shares(NamedTuple):
    """Shares by item. The items with the same entry in `series` form one line or one set of points."""

    variable: str
    quantity: str
    """The axis label of the shares."""
    labels: list[str]
    series: list[str]
    positions: tf.Array | None
    """Each item's x coordinate, or None for categories."""
    values: tf.Array
    """Shape (3, topics, items): the share and its lower and upper bounds."""


def draw_trends(workflow: tf.FittedWorkflow, topics: TopicsOption = None, **options: Any) -> PrintFigure:
    """Draw a panel for each topic, with its share by the first column of a `trends` step."""
    trends = get_analysis(workflow, compute_trends, options)
    trend = (trends.crossed or trends.trends)[0]
    values = np.array([trend.share.T, trend.low.T, trend.high.T])
    series = trend.within or [""] * len(trend.labels)
    positions = trend.positions
    if positions is not None and all(re.fullmatch(r"\d{4}(–\d{4})?", label) for label in trend.labels):
        positions = np.array([float(label[:4]) for label in trend.labels])  # years, which get round ticks
    shares = _Shares(trend.column, "Mean share", trend.labels, series, positions, values)
    return _draw_shares(workflow, topics, shares, describe_intervals(trends.confidence, trends.coverage))


def draw_effects(
    workflow: tf.FittedWorkflow,
    topics: TopicsOption = None,
    variable: str | None = None,
    term: str | None = None,
    **options: Any,
) -> PrintFigure:
    """Draw the coefficients of `term`, or the predicted shares by `variable`, or its contrast if it has only one."""
    effects = get_analysis(workflow, estimate_effects, options)
    caption = f"Formula: {effects.formula}. {describe_intervals(effects.confidence, effects.coverage)}"
    predictions, contrasts, terms = effects.prediction_grid, effects.contrast_grid, effects.coefficients.labels["term"]
    variables = list(dict.fromkeys(predictions.labels["variable"]))
    if term is not None or not variables:
        if (term := term or terms[-1]) not in terms:
            raise tf.UserError(tf.format_unknown_name("term", term, terms))
        label = f"Coefficient of {term} (percentage points)"
        return _draw_estimates(workflow, topics, effects.coefficients, terms.index(term), 100, label, caption)
    if (variable := variable or variables[0]) not in variables:
        raise tf.UserError(tf.format_unknown_name("predicted variable", variable, variables))
    items = np.flatnonzero(np.equal(predictions.labels["variable"], variable))
    if len(items) == 2 and contrasts.labels["variable"].count(variable) == 1:
        item = contrasts.labels["variable"].index(variable)
        value, reference = (shorten(contrasts.labels[name][item], 24) for name in ("value", "reference"))
        label = f"{variable}: {value} minus {reference} (percentage points)"
        return _draw_estimates(workflow, topics, contrasts, item, 100, label, caption)
    labels, series = ([predictions.labels[name][item] for item in items] for name in ("value", "given"))
    positions = None if np.isnan(effects.positions[items]).any() else effects.positions[items]
    values = np.array([predictions.values[name][:, items] for name in ("estimate", "low", "high")])
    shares = _Shares(variable, "Predicted share", labels, series, positions, values)
    return _draw_shares(workflow, topics, shares, caption)


def draw_outcome(workflow: tf.FittedWorkflow, topics: TopicsOption = None, **options: Any) -> PrintFigure:
    """Draw the difference in an outcome that goes with each topic."""
    effects = get_analysis(workflow, estimate_outcome_effects, options)
    label = f"Difference in {shorten(effects.outcome, 24)} for {effects.change * 100:g} points more of the topic"
    return _draw_estimates(
        workflow, topics, effects.coefficients, 0, 1, label, describe_intervals(effects.confidence, effects.coverage)
    )


def _draw_estimates(
    workflow: tf.FittedWorkflow,
    topics: TopicsOption,
    grid: EstimateGrid,
    item: int,
    scale: float,
    label: str,
    caption: str,
) -> PrintFigure:
    """Draw a row for each topic with the estimate of `item` times `scale`, in descending order."""
    selected = sorted(
        select_topics(workflow, topics, _MAX_ROWS),
        key=lambda topic: -np.nan_to_num(grid.values["estimate"][topic, item]),
    )
    estimate, low, high = (scale * grid.values[name][selected, item] for name in ("estimate", "low", "high"))
    caption = f"{describe_subset(workflow, selected, topics)}{caption} A filled point has a q-value below 0.05."
    figure = canvas.create_figure(0.8 + canvas.ROW_INCHES * len(selected), caption)
    panel, rows = figure.subplots(), np.arange(len(selected))
    panel.axvline(0, color=canvas.GRAY, linewidth=0.6)
    panel.hlines(rows, low, high, color=COLORS[0])
    fills = np.where(grid.values["q_value"][selected, item] < 0.05, COLORS[0], "#ffffff")
    panel.scatter(estimate, rows, 16, fills, edgecolors=COLORS[0], zorder=3)
    canvas.set_row_labels(panel, get_topic_labels(workflow, selected), 44)
    panel.set_xlabel(label, loc="right")
    return figure


def _draw_shares(workflow: tf.FittedWorkflow, topics: TopicsOption, shares: _Shares, caption: str) -> PrintFigure:
    selected = select_topics(workflow, topics, _MAX_PANELS)
    names, categories = list(dict.fromkeys(shares.series)), list(dict.fromkeys(shares.labels))
    if len(names) > len(COLORS):
        raise tf.UserError(f"a figure can show {len(COLORS)} series, but there are {len(names):,}; use fewer groups")
    is_categorical = shares.positions is None
    height = 0.55 + len(categories) * (0.1 + 0.05 * len(names)) if is_categorical else 1.7
    caption = f"{describe_subset(workflow, selected, topics)}{shares.quantity} by {shares.variable}. {caption}"
    figure, panels = canvas.create_panels(
        get_topic_labels(workflow, selected), height, caption, 2 if is_categorical else 3, sharey=is_categorical
    )
    for panel, topic in zip(panels, selected, strict=True):
        for index, name in enumerate(names):
            items = np.flatnonzero(np.equal(shares.series, name))
            if shares.positions is None:
                rows = np.array([categories.index(shares.labels[item]) for item in items])
                offset = 0.7 * (index - (len(names) - 1) / 2) / len(names)
                _draw_points(panel, rows + offset, shares.values[:, topic, items], index)
            else:
                items = items[np.argsort(shares.positions[items])]
                _draw_line(panel, shares.positions[items], shares.values[:, topic, items], index)
        if shares.positions is None:
            canvas.set_row_labels(panel, categories, 24)
            panel.set_xlim(left=min(0, 1.1 * np.nanmin(shares.values[0, topic], initial=0)))
        else:
            _set_position_labels(panel, shares.positions, shares.labels, 8 if len(panels) == 1 else 4)
            panel.set_ylim(bottom=min(0, 1.1 * np.nanmin(shares.values[0, topic], initial=0)))
        canvas.format_as_percent(panel.xaxis if is_categorical else panel.yaxis)
    canvas.label_outer_axes(panels, *([shares.quantity] if is_categorical else [shares.variable, shares.quantity]))
    if len(names) > 1:
        handles = [line for line in panels[0].lines if line.get_gid()]
        figure.legend(
            handles, [shorten(name, 30) for name in names], loc="outside upper right", ncols=min(len(names), 4)
        )
    return figure


def _draw_points(panel: Axes, rows: tf.Array, values: tf.Array, series_index: int) -> None:
    panel.hlines(rows, values[1], values[2], color=COLORS[series_index])
    panel.plot(
        values[0],
        rows,
        _MARKERS[series_index % len(_MARKERS)],
        color=COLORS[series_index],
        gid=f"series-{series_index}",
    )


def _draw_line(panel: Axes, positions: tf.Array, values: tf.Array, series_index: int) -> None:
    """Draw a line with its band, interrupted where periods or bins are missing."""
    spacings = np.diff(positions)
    gaps = 1 + np.flatnonzero(spacings > _MAX_GAP * (np.median(spacings) if len(spacings) else 0))
    positions, values = np.insert(positions, gaps, np.nan), np.insert(values, gaps, np.nan, axis=1)
    color, style = COLORS[series_index], _LINE_STYLES[series_index % len(_LINE_STYLES)]
    panel.fill_between(positions, values[1], values[2], color=color, alpha=0.2, linewidth=0)
    # A band needs two adjacent intervals, and a line two points.
    has_interval = np.pad(~np.isnan(values[1]), 1)
    is_isolated = has_interval[1:-1] & ~has_interval[:-2] & ~has_interval[2:]
    panel.vlines(positions[is_isolated], *values[1:, is_isolated], color=color, alpha=0.3, linewidth=3)
    marker = _MARKERS[series_index % len(_MARKERS)] if len(positions) <= 12 or len(gaps) else ""
    panel.plot(
        positions, values[0], color=color, linestyle=style, marker=marker, markersize=2.5, gid=f"series-{series_index}"
    )


def _set_position_labels(panel: Axes, positions: tf.Array, labels: Sequence[str], count: int) -> None:
    """Give the x axis about `count` ticks: round numbers if `labels` begin with their `positions`, else some labels."""
    distinct, first_items = np.unique(positions, return_index=True)
    if (
        all(re.match(rf"{np.floor(positions[item]):.0f}\b", labels[item]) for item in first_items)
        and np.ptp(distinct) >= 3
    ):
        panel.xaxis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10], integer=True))
        return
    texts = [label.partition("–")[0] for label in labels]  # the start of a range
    count = max(2, min(count, 5 * count // max(map(len, texts))))
    ticks = np.unique(np.abs(distinct - np.linspace(distinct[0], distinct[-1], count)[:, None]).argmin(1))
    panel.set_xticks(distinct[ticks], [texts[item] for item in first_items[ticks]], size=7)
