"""SVG rendering of the score curves of `select-topics`, without a plotting library."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

import topicflow as tf

SCORE_TITLES = {
    "cost": "Cost, which decides (lower is better)",
    "perplexity": "Held-out perplexity (lower is better)",
    "npmi": "Coherence (NPMI)",
    "stability": "Stability across seeds",
    "exclusivity": "Exclusivity",
    "diversity": "Diversity",
}
PANEL_WIDTH, PANEL_HEIGHT, HEADER_HEIGHT = 420, 250, 50
LEFT, RIGHT, TOP, BOTTOM = 62, 396, 36, 204  # the plot area within a panel
MIN_LABEL_GAP = 26
STYLE = """text { font: 12px system-ui, sans-serif; fill: #555 }
.title { font-size: 14px; font-weight: 600; fill: #222 }
.grid { stroke: #e6e6e6 } .mean { stroke: #2a62b8; stroke-width: 2; fill: none } circle { fill: #2a62b8; opacity: 0.5 }
.chosen { stroke: #c2571a; stroke-dasharray: 4 3 }"""


def render_curves(candidates: Sequence[int], curves: Mapping[str, tf.Array], recommended: int) -> str:
    """Return an SVG document with a panel per score, a point per fit, and a line through the means.

    Args:
        candidates: The topic counts, in ascending order.
        curves: By a key of `SCORE_TITLES`, finite scores of shape (candidates, fits).
        recommended: The candidate to mark.
    """
    height = HEADER_HEIGHT + PANEL_HEIGHT * ((len(curves) + 1) // 2)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * PANEL_WIDTH} {height}" role="img">',
        f"<title>Scores by number of topics</title><style>{STYLE}</style>",
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text class="title" x="20" y="24">Recommended: {recommended:,} topics</text>',
        '<text x="20" y="42">Each dot is one fit, and the line is their mean.</text>',
    ]
    for index, name in enumerate(curves):
        row, column = divmod(index, 2)
        lines.append(f'<g transform="translate({column * PANEL_WIDTH} {HEADER_HEIGHT + row * PANEL_HEIGHT})">')
        lines += [*_render_panel(SCORE_TITLES[name], candidates, curves[name], recommended), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _render_panel(title: str, candidates: Sequence[int], values: tf.Array, recommended: int) -> Iterator[str]:
    xs = np.interp(np.log(candidates), np.log([candidates[0] / 1.1, candidates[-1] * 1.1]), [LEFT, RIGHT]).round(1)
    ticks, recommended_x = _compute_ticks(values.min(), values.max()), xs[candidates.index(recommended)]

    def format_y(value: float) -> str:
        return f"{np.interp(value, ticks[[0, -1]], [BOTTOM, TOP]):.1f}"

    yield f'<text class="title" x="20" y="22">{title}</text>'
    for tick in ticks:
        yield f'<path class="grid" d="M{LEFT} {format_y(tick)}H{RIGHT}"/>'
        yield f'<text x="{LEFT - 8}" y="{format_y(tick)}" dy="4" text-anchor="end">{tick + 0:,.6g}</text>'
    previous_label_x = -np.inf
    for x, topic_count in zip(xs, candidates, strict=True):
        if x == recommended_x or min(x - previous_label_x, abs(x - recommended_x)) >= MIN_LABEL_GAP:
            yield f'<text x="{x}" y="{BOTTOM + 18}" text-anchor="middle">{topic_count}</text>'
            previous_label_x = x
    yield f'<text x="{(LEFT + RIGHT) / 2}" y="{BOTTOM + 36}" text-anchor="middle">topics</text>'
    yield f'<path class="chosen" d="M{recommended_x} {TOP}V{BOTTOM}"/>'
    points = " ".join(f"{x},{format_y(mean)}" for x, mean in zip(xs, values.mean(1), strict=True))
    yield f'<polyline class="mean" points="{points}"/>'
    for x, seed_values in zip(xs, values, strict=True):
        yield from (f'<circle cx="{x}" cy="{format_y(value)}" r="3"/>' for value in seed_values)


def _compute_ticks(low: float, high: float) -> tf.Array:
    """Return about five round tick values that cover [low, high]."""
    min_step = max(high - low, abs(high) / 100, 0.01) / 5
    step = next(step for step in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(min_step)) if step >= min_step)
    first_index = np.floor(low / step)
    return np.arange(first_index, max(np.ceil(high / step), first_index + 1) + 1) * step
