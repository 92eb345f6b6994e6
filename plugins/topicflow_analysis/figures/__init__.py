"""Figures of a result, drawn with matplotlib."""

import inspect
from collections.abc import Callable
from typing import Any

from matplotlib import rc_context

import topicflow as tf
from topicflow_analysis.figures import metadata, structure, topics
from topicflow_analysis.figures.canvas import STYLE, PrintFigure
from topicflow_analysis.figures.fonts import apply_fonts

FIGURES: dict[str, Callable[..., PrintFigure]] = {
    "topics": topics.draw_topics,
    "words": topics.draw_words,
    "wording": topics.draw_wording,
    "trends": metadata.draw_trends,
    "effects": metadata.draw_effects,
    "outcome": metadata.draw_outcome,
    "correlations": structure.draw_correlations,
    "hierarchy": structure.draw_hierarchy,
    "selection": structure.draw_selection,
}


def draw_figure(workflow: tf.FittedWorkflow, kind: str, options: dict[str, Any]) -> PrintFigure:
    """Return figure `kind` of `workflow`. `options` are `title`, `font`, and those of its function in `FIGURES`."""
    if kind not in FIGURES:
        raise tf.UserError(tf.format_unknown_name("figure", kind, FIGURES))
    options = dict(options)
    title, font = options.pop("title", None), options.pop("font", None)
    _, *parameters = inspect.signature(FIGURES[kind]).parameters.values()
    if parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD:
        names = [parameter.name for parameter in parameters] + ["title", "font"]
        for name in sorted(options.keys() - names):
            raise tf.UserError(f"figure {kind!r} has an {tf.format_unknown_name('option', name, names)}")
    with rc_context(STYLE):
        figure = FIGURES[kind](workflow, **options)
        if title:
            figure.suptitle(str(title))
        apply_fonts(figure, font)
    return figure
