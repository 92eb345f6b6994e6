"""A methods paragraph that describes a result with the values that its steps used."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_analysis.inference import CORRECTION_NAMES
from topicflow_analysis.references import REFERENCES
from topicflow_evaluate import describe_intervals

type Describer = Callable[[tf.FittedWorkflow, str, Mapping[str, Any]], Iterator[str]]
"""Yields the sentences about a step, given its name and options."""

MODELS = {
    "lda-gibbs": (
        "latent Dirichlet allocation (Blei et al. 2003) by collapsed Gibbs sampling (Griffiths and Steyvers 2004)"
    ),
    "lda-variational": "latent Dirichlet allocation (Blei et al. 2003) by {method}",
    "hdp": "a hierarchical Dirichlet process (Teh et al. 2006) by Gibbs sampling",
    "plsi": "probabilistic latent semantic indexing (Hofmann 1999) by expectation maximization",
    "lsi": "latent semantic indexing (Deerwester et al. 1990)",
    "dmr": "a Dirichlet-multinomial regression topic model (Mimno and McCallum 2008) by stochastic EM",
    "stm": "a structural topic model (Roberts et al. 2014) by variational EM",
    "dtm": "a variant of the dynamic topic model (Blei and Lafferty 2006) by stochastic EM",
    "embedding-topics": "a topic model of the documents' embeddings and words",
}
VARIATIONAL_METHODS = {
    "collapsed": "collapsed variational inference (Asuncion et al. 2009)",
    "online": "online variational inference (Hoffman et al. 2010)",
    "batch": "batch variational inference",
}
ERROR_NAMES = {
    ("bias-reduced", False): "heteroskedasticity-robust (HC2; degrees of freedom of Bell and McCaffrey 2002)",
    ("bias-reduced", True): "clustered by {cluster} (CR2; Bell and McCaffrey 2002)",
    ("robust", False): "heteroskedasticity-robust (HC1)",
    ("robust", True): "clustered by {cluster} (CR1)",
    ("classical", False): "those of ordinary least squares",
}
_DESCRIBED_MODEL_OPTIONS = ("topics", "seed", "sweeps", "passes", "method", "alpha", "beta")
_MAX_VALUE_LENGTH = 120


def describe_methods(workflow: tf.FittedWorkflow) -> str:
    """Return a paragraph on the main model, the steps that lead to it and its analyses, and then the references."""
    model_step = workflow.resolve_step(tf.Model)
    sentences: list[str] = []
    for name in [*workflow.get_upstream(model_step), model_step]:
        sentences += _describe_step(workflow, name)
    sentences += _describe_changes(workflow, model_step)
    for name, step in workflow.steps.items():
        if step.use in DESCRIBERS and step.inputs.get("model") == model_step:
            sentences += _describe_step(workflow, name)
    sentences.append(f"The analysis used topicflow {workflow.provenance.versions.get('topicflow', tf.__version__)}.")
    paragraph = " ".join(sentences)
    cited = [text for key, text in REFERENCES.items() if key in re.sub(r" \((\d{4})", r" \1", paragraph)]
    return "\n\n".join([paragraph, "References", "\n".join(sorted(cited))] if cited else [paragraph])


def _describe_step(workflow: tf.FittedWorkflow, name: str) -> Iterator[str]:
    step = workflow.steps[name]
    if step.use in DESCRIBERS:
        yield from DESCRIBERS[step.use](workflow, name, step.options)
    elif issubclass(step.output, tf.Model):
        yield from _describe_model(workflow, name, step.options)
    elif issubclass(step.output, tf.Corpus) and not step.inputs:
        yield f"The corpus has {tf.format_count(len(workflow[name]), 'document')}."
    elif step.use:
        yield f"We applied the stage {step.use}{_format_options(workflow, name)}."
    elif issubclass(step.output, tf.Bow):
        yield f"The input was a matrix of word counts ({workflow[name].format_summary()})."


def _format_options(workflow: tf.FittedWorkflow, name: str, excluded: tuple[str, ...] = ()) -> str:
    """Return the options of step `name` that differ from the defaults, in parentheses; or an empty string."""
    step = workflow.steps[name]
    stage = workflow.runner.registry.stages.get(step.use or "")
    defaults = {} if stage is None else {key: option.default for key, option in stage.options.items()}
    # Only a file's name is given, since the text is meant for publication.
    values = step.to_dict(lambda file: re.split(r"[\\/]", str(file).partition("?")[0])[-1])
    texts = [
        f"{key}: {values[key] if len(str(values[key])) <= _MAX_VALUE_LENGTH else f'{len(values[key]):,} items'}"
        for key in step.options
        if key not in excluded and values[key] is not None and values[key] != defaults.get(key)
    ]
    return f" ({'; '.join(texts)})" if texts else ""


def _describe_tokens(workflow: tf.FittedWorkflow, name: str, options: Mapping[str, Any]) -> Iterator[str]:
    tokens = workflow[name]
    rows, languages = tokens.rows, ", ".join(tokens.learned.get("languages", []))
    if tokens.learned.get("pretokenized"):
        yield "The documents were supplied as lists of tokens."
    else:
        removals = {
            "markup": options["clean"],
            "repeated boilerplate": options["clean"] and options["boilerplate"] == "drop",
            "numbers": not options["numbers"],
            f"function words (language: {languages})": options["function_words"] == "drop"
            and languages not in ("", "none"),
            "a custom list of stop words": options["stop_words"],
        }
        removed = _join([label for label, is_removed in removals.items() if is_removed])
        yield f"The texts were tokenized and lowercased{f', and we removed {removed}' if removed else ''}."
    if duplicate_count := np.count_nonzero(rows.original != np.arange(len(rows.ids))):
        yield f"Repeated texts ({duplicate_count:,} in all) were given the topics of their first copy."
    if np.diff(rows.row_offsets).max(initial=0) > 1:
        length = tokens.offsets[-1] / len(rows)
        yield f"Long texts were cut into passages of {length:.0f} tokens on average, {len(rows):,} in all."


def _describe_counts(workflow: tf.FittedWorkflow, name: str, options: Mapping[str, Any]) -> Iterator[str]:
    bow = workflow[name]
    frequencies = np.bincount(bow.counts.indices)
    unit = "passage" if np.diff(bow.rows.row_offsets).max(initial=0) > 1 else "document"
    minimum = tf.format_count(int(frequencies[frequencies > 0].min(initial=len(bow.rows))), unit)
    yield (
        f"The vocabulary has {len(bow.vocabulary):,} words, each in at least {minimum}, "
        f"with {bow.counts.data.sum():,.0f} tokens{_format_options(workflow, name)}."
    )


def _get_fitted_model(workflow: tf.FittedWorkflow, name: str) -> Any:
    """Return the model of step `name` as it was trained. Of the edits, only a split changes the stored model."""
    model: Any = workflow.get_parts(name)[0]
    for record in reversed(workflow.provenance.edits) if name == workflow.resolve_step(tf.Model) else ():
        model = model.map_topics(record["parents"]) if record["parents"] else model
    return model


def _describe_model(workflow: tf.FittedWorkflow, name: str, options: Mapping[str, Any]) -> Iterator[str]:
    model = _get_fitted_model(workflow, name)
    use, topics = workflow.steps[name].use, tf.format_count(model.topics, "topic")
    is_imported = workflow.steps[name].fitted is not None or getattr(model, "learned", {}).get("imported")
    if is_imported or use in (None, "apply-model"):
        yield f"We used a model with {topics} that was fitted separately."
        return
    family = MODELS.get(use or "", f"the model of the stage {use}").format(
        method=VARIATIONAL_METHODS.get(options.get("method", ""))
    )
    if use == "stm" and not (options.get("formula") or options.get("content")):
        family = "a correlated topic model (Blei and Lafferty 2007) by variational EM"
    details = [
        f"{topics}{_format_options(workflow, name, _DESCRIBED_MODEL_OPTIONS if use in MODELS else ('topics', 'seed'))}"
    ]
    if steps := getattr(workflow.get_parts(name)[0], "trace", {}).get("step"):
        details.append(f"{steps[-1]:,.0f} {'sweeps' if 'sweeps' in options else 'passes'}")
    if "seed" in options:
        details.append(f"the random seed {options['seed']}")
    yield f"We fitted {family}, with {_join(details)}."
    if isinstance(model, tf.TopicModel) and "alpha" in options:
        low, high = f"{model.alpha.min():.3g}", f"{model.alpha.max():.3g}"
        alpha = f"{low} for each topic" if low == high else f"asymmetric, from {low} to {high}"
        beta = f"at least {model.beta:.3g}" if isinstance(options.get("beta"), list) else f"{model.beta:.3g}"
        origin = ", as estimated from the data" if options["alpha"] == "auto" and low != high else ""
        yield f"The document-topic prior (alpha) was {alpha}{origin}; the topic-word prior (beta) was {beta}."


def _describe_changes(workflow: tf.FittedWorkflow, model_step: str) -> Iterator[str]:
    totals = {
        key: sum(update.get(key, 0) for update in workflow.provenance.updates)
        for key in ("added", "replaced", "removed")
    }
    if counts := _join([f"{total:,} {key}" for key, total in totals.items() if total]):
        yield f"These counts are of the corpus after updates that followed the first fit (documents: {counts})."
    edits = [record["edit"] for record in workflow.provenance.edits]
    verbs = {"merge": "merged", "split": "split", "drop": "dropped"}
    if actions := _join([verb for key, verb in verbs.items() if any(edit[key] for edit in edits)]):
        yield f"We then {actions} topics, which left {workflow[model_step].topics:,}."


def _describe_selection(workflow: tf.FittedWorkflow, name: str, options: Mapping[str, Any]) -> Iterator[str]:
    selection = workflow[name]
    folds = f"{selection.folds} held-out sets" if selection.folds > 1 else "a held-out set"
    yield (
        f"We chose {selection.recommended:,} topics among {tf.format_list(selection.candidates, 30)} by "
        f"document-completion perplexity (Wallach et al. 2009) on {folds} of up to {options['held_out']:.0%} of the "
        f"documents, with {tf.format_count(len(selection.seeds), 'fit')} for each number, where a further topic had "
        f"to lower perplexity by at least {options['gain'] * 100:g}%."
    )
    if len(selection.plausible) > 1:
        yield f"From {selection.plausible[0]:,} to {selection.plausible[-1]:,} topics fitted about as well."


def _describe_evaluation(workflow: tf.FittedWorkflow, name: str, options: Mapping[str, Any]) -> Iterator[str]:
    scores = workflow[name].overall
    yield f"The mean coherence of the top {options['words']} words was {scores['npmi']:.3f} (NPMI; Bouma 2009)."
    if "perplexity" in scores:
        yield (
            f"A second fit had a document-completion perplexity (Wallach et al. 2009) of "
            f"{scores['perplexity']:,.1f} on {scores['held_out_documents']:,} held-out documents."
        )


def _describe_regression(workflow: tf.FittedWorkflow, name: str, options: Mapping[str, Any]) -> Iterator[str]:
    effects = workflow[name]
    if "outcome" in options:
        controls = "" if effects.formula == "1" else f" and {effects.formula}"
        regression = f"{effects.outcome} on the topics' shares{controls}"
    else:
        regression = f"each topic's share on {effects.formula}"
    weights = f", weighted by {effects.weights}" if effects.weights else ""
    errors = ERROR_NAMES[effects.errors, bool(effects.cluster)].format(cluster=effects.cluster)
    yield f"We regressed {regression} by least squares{weights} ({effects.format_summary()})."
    yield f"Standard errors are {errors}."
    yield describe_intervals(effects.confidence, effects.coverage)
    if effects.correction in CORRECTION_NAMES:
        yield f"The q-values control {CORRECTION_NAMES[effects.correction]}."


def _describe_trends(workflow: tf.FittedWorkflow, name: str, options: Mapping[str, Any]) -> Iterator[str]:
    within = f" within each {options['within']}" if options.get("within") else ""
    columns = _join([trend.column for trend in workflow[name].trends])
    yield (
        f"We averaged the documents' shares by {columns}{within}, with Wilson intervals at the "
        "effective sample size (Korn and Graubard 1998)."
    )
    yield describe_intervals(workflow[name].confidence, workflow[name].coverage)


def _build_describer(template: str) -> Describer:
    """Return a describer of one sentence, whose fields are the step's options and its `artifact`."""
    return lambda workflow, name, options: iter([template.format(artifact=workflow[name], **options)])


def _join(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


DESCRIBERS: dict[str | None, Describer] = {
    "tokenize": _describe_tokens,
    "stem": _build_describer("Words were reduced to their stems ({stemmer} stemmer)."),
    "lemmatize": _build_describer("Words were lemmatized with {lemmatizer}."),
    "phrases": _build_describer("Collocations that occur at least {min_count} times were joined ({scoring} scoring)."),
    "bag-of-words": _describe_counts,
    "select-topics": _describe_selection,
    "evaluate": _describe_evaluation,
    "effects": _describe_regression,
    "topic-outcome": _describe_regression,
    "trends": _describe_trends,
    "topic-wording": _build_describer(
        "We compared each topic's words by {artifact.column} with the log odds ratios of Monroe et al. (2008)."
    ),
    "topic-correlations": _build_describer(
        "We computed Pearson correlations between topic shares, whose intervals cover {artifact.coverage}."
    ),
    "topic-hierarchy": _build_describer("We clustered the topics by their words and documents, with average linkage."),
}
