"""Analyses of a topic model: effects of metadata, wording, correlations, hierarchy, quotes, figures and methods."""

from typing import Any

import topicflow as tf
from topicflow_analysis.correlations import Correlations, correlate_topics
from topicflow_analysis.effects import Effects, EstimateGrid, estimate_effects
from topicflow_analysis.hierarchy import Hierarchy, build_hierarchy
from topicflow_analysis.outcomes import OutcomeEffects, estimate_outcome_effects
from topicflow_analysis.quotes import Quotes, select_quotes
from topicflow_analysis.wording import Wording, compare_wording
lazy from topicflow_analysis.figures import draw_figure
lazy from topicflow_analysis.methods import describe_methods

__all__ = ["Correlations", "Effects", "EstimateGrid", "Hierarchy", "OutcomeEffects", "Quotes", "Wording"]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [
        estimate_effects,
        estimate_outcome_effects,
        compare_wording,
        correlate_topics,
        build_hierarchy,
        select_quotes,
    ]


@tf.hookimpl(trylast=True)  # it refuses a `kind` that no other plugin has drawn
def topicflow_plot(workflow: Any, kind: str, options: dict[str, Any]) -> Any:
    return draw_figure(workflow, kind, options)


@tf.hookimpl
def topicflow_methods(workflow: Any) -> str:
    return describe_methods(workflow)
