"""Run the examples and plot their results: python workflows/examples/pictures.py docs. It needs matplotlib."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import topicflow as tf

BLUE, ORANGE, GREEN, GRAY = "#2a62b8", "#c2571a", "#2e8555", "#777777"
STYLE = {"axes.spines.top": False, "axes.spines.right": False, "font.size": 10, "legend.frameon": False}
SENTENCES = ["a boat by the bank of the stream", "a loan from the bank, at interest"]


def plot_alpha(result: tf.Result) -> Figure:
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    figure, panels = plt.subplots(1, len(result.workflow.steps), figsize=(9, 2.2), layout="constrained")
    for panel, step in zip(panels, result.workflow.steps, strict=True):
        process = result[step].process
        panel.fill(*corners.T, fill=False, edgecolor=GRAY, linewidth=0.6)
        panel.scatter(*(result[step].doc_topic @ corners).T, s=9, color=BLUE, alpha=0.4, linewidths=0)
        for name, corner, y_offset in zip(process.topic_names, corners, (-13, -13, 5), strict=True):
            panel.annotate(name, corner, (0, y_offset), textcoords="offset points", ha="center", color=GRAY, size=9)
        panel.set_title(f"alpha {process.alpha[0]:g}", pad=16)
        panel.set_aspect("equal")
        panel.axis("off")
    return figure


def plot_urn(result: tf.Result) -> Figure:
    figure, panel = plt.subplots(figsize=(7, 3.2), layout="constrained")
    shares = np.linspace(0, 1, 600)
    for index, (draws, color) in enumerate({10: ORANGE, 100: BLUE, 1000: GREEN}.items(), 1):
        model = result[f"urn-{draws}"]
        white, black = model.word_counts.dense()[:, 0]
        density = stats.beta.pdf(shares, white + model.beta, black + model.beta)
        panel.plot(shares, density, color=color, label=f"{white:.0f} white of {draws:,}")
        (row,) = (row for row in result.table(f"belief-{draws}_words").to_pylist() if row["word"] == "white")
        panel.plot([row["lower"], row["upper"]], [-1.2 * index] * 2, color=color, linewidth=3, solid_capstyle="butt")
    panel.text(0.72, -2.4, "95% credible intervals", color=GRAY, va="center")
    panel.set(xlabel="share of white balls in the urn", ylabel="posterior density", xlim=(0, 1), yticks=[0, 10, 20])
    panel.legend()
    return figure


def plot_bank(result: tf.Result) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
    river, money = result["found"].matches
    colors, words = {river: BLUE, money: ORANGE}, np.array(result.vocabulary)
    order = np.argsort(result.topic_word[river] - result.topic_word[money])
    for topic, name, bar_offset in (river, "river topic", 0.2), (money, "money topic", -0.2):
        left.barh(
            np.arange(len(words)) + bar_offset, result.topic_word[topic, order], 0.4, color=colors[topic], label=name
        )
    left.set(yticks=range(len(words)), yticklabels=words[order], xlabel="probability of the word", xlim=(0, 0.38))
    left.legend(loc="lower right", bbox_to_anchor=(1, 0.1))
    for height, sentence in zip((0.62, 0.38), SENTENCES, strict=True):
        text, offset = right.text(0.05, height, "“", size=13, color=GRAY), 0
        for word in [*result.word_topics(sentence), None]:
            pieces = [(sentence[offset : word.start] if word else f"{sentence[offset:]}”", GRAY)]
            if word:
                pieces, offset = [*pieces, (sentence[word.start : word.end], colors[word.topic])], word.end
            for piece, color in pieces:
                text = right.annotate(piece, (1, 0), xycoords=text, va="bottom", size=13, color=color)
    right.text(0.05, 0.85, "New text, each word in its topic's color")
    right.axis("off")
    return figure


def plot_overfitting(result: tf.Result) -> Figure:
    figure, panel = plt.subplots(figsize=(7, 3.2), layout="constrained")
    curves = {"plsi": ("pLSI", ORANGE), "tempered-plsi": ("pLSI, tempered", GREEN), "lda": ("LDA", BLUE)}
    for step, (name, color) in curves.items():
        panel.plot(result[step].candidates, result[step].curves["perplexity"].mean(1), "o-", color=color, label=name)
    panel.set_xscale("log", base=2)
    panel.set_xticks(counts := result["lda"].candidates, list(map(str, counts)))
    true_count = len(result["docs"].process.alpha)
    panel.set(xlabel=f"topics fitted (the corpus has {true_count})", ylabel="held-out perplexity", ylim=(0, None))
    panel.legend(loc="lower left")
    return figure


def plot_compare(result: tf.Result) -> Figure:
    models = result.workflow.find_steps(tf.Model)
    scores = [result[f"{name}-truth"].overall for name in models]
    for name, model_scores in zip(models, scores, strict=True):
        model_scores |= result[f"{name}-scores"].overall if f"{name}-scores" in result.workflow.steps else {}
    titles = {
        "agreement": ("Agreement on similarity\n(higher is better)", "{:.3f}"),
        "topic_error": ("Error of the topics\n(lower is better)", "{:.3f}"),
        "perplexity": ("Held-out perplexity\n(lower is better)", "{:.0f}"),
    }
    figure, panels = plt.subplots(1, len(titles), figsize=(9, 2.6), sharey=True, layout="constrained")
    labels = [f"{result.workflow.steps[name].use}, {result[name].topics} topics" for name in models]
    for panel, (score, (title, template)) in zip(panels, titles.items(), strict=True):
        bars = panel.barh(labels, [model_scores.get(score, 0) for model_scores in scores], 0.6, color=BLUE)
        panel.bar_label(
            bars,
            [template.format(model_scores[score]) if score in model_scores else "none" for model_scores in scores],
            padding=3,
        )
        panel.set(title=title, xticks=[])
        panel.margins(x=0.25)
        panel.spines["bottom"].set_visible(False)
    panels[0].invert_yaxis()
    return figure


if __name__ == "__main__":
    plt.rcParams.update(STYLE)
    for plot in plot_alpha, plot_urn, plot_bank, plot_overfitting, plot_compare:
        name = plot.__name__.removeprefix("plot_")
        figure = plot(tf.run(Path(__file__).with_name(f"{name}.yaml")))
        figure.savefig(Path(sys.argv[1], f"models-{name}.png"), dpi=100)
