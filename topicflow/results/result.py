"""The object that a run returns: a facade over a `FittedWorkflow`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

lazy import pyarrow as pa

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.models import Model, TopicModel
from topicflow.engine.execution import StepRun
from topicflow.engine.pipeline import Pipeline
from topicflow.errors import UserError
from topicflow.results.exporters import ExportsHtml, attach_topic_names
from topicflow.results.extra_steps import run_extra_step
from topicflow.results.fitted_workflow import FittedWorkflow, Provenance
from topicflow.results.indexes import Hits
from topicflow.results.new_documents import infer_model, replay_documents
from topicflow.results.queries import (
    compute_search_scores,
    compute_similarities,
    find_similar_batch,
    find_similar_documents,
    search_documents,
)
from topicflow.results.topic_summaries import find_quotes, summarize_topics
from topicflow.results.word_topics import WordTopic, assign_word_topics
from topicflow.topics.user_names import TopicNames
lazy from topicflow.results.editing import apply_edit, parse_edit, undo_edit
lazy from topicflow.results.saving import save_workflow
lazy from topicflow.results.tables import export_table, list_tables, open_table


class Result:
    """A fitted workflow. `result["bow"]` is a step's artifact. Where several steps could answer, the last one does.

    Attributes:
        workflow: The fitted steps.
        runs: How each step ran. Empty for a loaded result.
    """

    def __init__(self, workflow: FittedWorkflow, runs: Sequence[StepRun] = ()) -> None:
        self.workflow, self.runs = workflow, list(runs)

    def __getitem__(self, step: str) -> Any:
        return attach_topic_names(self.workflow[step], self.workflow.steps[step], self.workflow)

    def __iter__(self) -> Iterator[str]:
        return iter(self.workflow)

    @property
    def directory(self) -> Path | None:
        """Where the result was last saved or loaded, if anywhere."""
        return self.workflow.origin

    @property
    def notes(self) -> dict[str, list[str]]:
        """What each step reported."""
        return self.workflow.notes

    @property
    def provenance(self) -> Provenance:
        """The seed, versions, recipes and updates behind the result."""
        return self.workflow.provenance

    @cached_property
    def ids(self) -> list[str]:
        """The document ids, in the order of the rows of `doc_topic`."""
        return self.workflow.ids.tolist()

    @cached_property
    def vocabulary(self) -> list[str]:
        """The words, in the order of the columns of `topic_word`."""
        return self.workflow.vocabulary.tolist()

    @property
    def model(self) -> TopicModel:
        """The topic model."""
        return self.workflow.get_artifact(TopicModel)

    @cached_property
    def doc_topic(self) -> Array:
        """Documents x topics."""
        return self.workflow.get_artifact(Model).get_vectors()

    @property
    def topic_word(self) -> Array:
        """Topics x vocabulary."""
        return self.model.topic_word

    @property
    def topic_names(self) -> list[str]:
        """Each topic's name: the user's, its seed name, or one generated from its words."""
        return self.naming().names

    def naming(self) -> TopicNames:
        """Return the automatic names, the user's names, and the user's names that match no topic."""
        return self.workflow.get_topic_names()

    def resolve_topic(self, topic: int | str) -> int:
        """Return the number of `topic`, given by number or by name, or raise UserError."""
        return self.workflow.resolve_topic(topic)

    def select(self, step: str | None) -> Result:
        """Return a result that answers from the model of `step`, in a workflow with several. None is the last one."""
        return self if step is None else Result(self.workflow.select_model(step))

    def topics(self, words: int = 10, by: str = "probability", passages: int = 0) -> list[dict[str, Any]]:
        """Describe each topic.

        Args:
            words: The number of top words.
            by: How to rank them: `probability`, `relevance` or `frex`.
            passages: The number of typical passages.

        Returns:
            For each topic, a dict with `topic`, `name`, `share`, `documents` (the number whose main topic it is),
            `words`, their `weights`, and, where they apply, `group` and `passages`.
        """
        return summarize_topics(self.workflow, words, by, passages)

    def quotes(self, topic: int | str | None = None, count: int = 3, **options: Any) -> list[dict[str, Any]]:
        """Return `count` short excerpts of `topic`, or of each topic. The `options` are `where` and `length`.

        Returns:
            Dicts with `topic`, `name`, `id`, `text` and `metadata`.
        """
        return find_quotes(self.workflow, topic, count, **options)

    def infer(self, texts: Any, **options: Any) -> Array:
        """Return documents x topics: the topic shares of new documents.

        Args:
            texts: One string, documents in any other form that `fit` takes (a file as a `Path`), or a matrix of counts.
            **options: Options of the reader, such as `text` and `id`, that differ from those of the corpus.
        """
        return self.inferred(texts, **options).get_vectors()

    def inferred(self, texts: Any, **options: Any) -> Model:
        """Return the model with the new documents `texts`, as for `infer`, in place of the corpus."""
        return infer_model(self.workflow, texts, **options)

    def replay(self, texts: Any) -> Pipeline:
        """Return the steps applied to new `texts`, as for `infer`: `replay(texts)["bow"]` counts them."""
        return replay_documents(self.workflow, texts)

    def edit_topics(self, *, undo: bool = False, **changes: Any) -> Result:
        """Return a result with edited topics, which `save` stores. This result is not modified.

        Topics are given by name, or by their number before the edit. The remaining topics keep their order.

        Args:
            undo: Revert the last edit instead.
            **changes: `merge=[[1, 2]]`, `drop=[3]`, `split={4: 2}` (the number of parts), `rename={0: "Tax"}` and
                `group={"Economy": [0, 1]}`.

        Raises:
            UserError: A topic does not exist, the changes conflict, or there is nothing to undo.
        """
        if undo and any(changes.values()):
            raise UserError("undo cannot be combined with other changes")
        return Result(
            undo_edit(self.workflow) if undo else apply_edit(self.workflow, parse_edit(self.workflow, **changes))
        )

    def word_topics(self, text: str) -> list[WordTopic]:
        """Return each modelled word of `text`, with its character offsets and its topic in that text."""
        return assign_word_topics(self.workflow, [text])[0]

    def search(self, query: str, k: int = 10, **options: Any) -> Hits:
        """Return the best `k` documents for `query`.

        Args:
            query: The query text.
            k: The maximum number of hits.
            **options: `where`, conditions on the metadata; `topic`, a number or name that the documents must be
                about; `offset`, `ranker`, `syntax`, `unit`, `fields`, `facets`, `details` and `step`, which
                docs/search.md describes.

        Raises:
            UserError: The result has no search index, or an option is invalid.
        """
        return self.search_many([query], k, **{"details": True, **options})[0]

    def search_many(self, queries: Iterable[str], k: int = 10, **options: Any) -> list[Hits]:
        """Return the hits of `search` for each of `queries`, by default without details."""
        return search_documents(self.workflow, queries, k, **options)

    def similar(self, id: str | None = None, k: int = 10, **options: Any) -> Hits:
        """Return the `k` documents nearest to the document `id`, or to a new `text`.

        Args:
            id: A document of the corpus, which is not its own hit.
            k: The maximum number of hits.
            **options: `text`, instead of `id`; `measure`; and `where`, `topic`, `offset`, `details` and `step`, as
                for `search`.

        Raises:
            UserError: The result has no similarity index, or an argument is invalid.
        """
        return find_similar_documents(self.workflow, id, k, **options)

    def similar_many(self, ids: Iterable[str] | None = None, k: int = 10, **options: Any) -> list[Hits]:
        """Return the hits of `similar` for each of `ids`, or of the option `texts`, by default without details."""
        return find_similar_batch(self.workflow, ids, k, **options)

    def search_scores(self, query: str, **options: Any) -> Array:
        """Return every document's score for `query`, with the options of `search`. -inf is no hit."""
        return compute_search_scores(self.workflow, query, **options)

    def similarities(self, id: str | None = None, **options: Any) -> Array:
        """Return every document's similarity to `id` or to `text`, with the options of `similar`."""
        return compute_similarities(self.workflow, id, **options)

    def then(self, stage: str, /, **options: Any) -> Any:
        """Run one more `stage` on the result's artifacts, and return its artifact. The result is not modified."""
        return run_extra_step(self.workflow, stage, options)

    def plot(self, kind: str, **options: Any) -> Any:
        """Return the matplotlib figure `kind`, such as `topics` or `trends`. docs/analysis.md lists the `options`."""
        return self.workflow.runner.registry.call_hook(
            "topicflow_plot", workflow=self.workflow, kind=kind, options=options
        )

    def describe_methods(self) -> str:
        """Return a methods paragraph with the values that the steps used, and its references."""
        return self.workflow.runner.registry.call_hook("topicflow_methods", workflow=self.workflow)

    def table_names(self) -> list[str]:
        """Return the names of the tables: `doc_topics`, `topics`, and those that the steps add."""
        return list(list_tables(self.workflow))

    def table(self, name: str) -> pa.Table:
        """Return the Arrow table `name`. Its `to_pandas()` gives a data frame."""
        return open_table(self.workflow, name).read_all()

    def export(self, table: str, path: str | Path) -> None:
        """Write `table` as CSV, Parquet or `.xlsx`, according to the suffix of `path`."""
        export_table(self.workflow, table, Path(path))

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the result to the self-contained directory `folder`, which `tf.load` opens.

        Saving a loaded result to its own directory writes its tables and its report again.

        Args:
            folder: The directory.
            overwrite: Replace a result of another input, or one with updates or edits that this result lacks.

        Raises:
            UserError: `folder` holds such a result, and `overwrite` is false.
        """
        save_workflow(self.workflow, Path(folder), overwrite=overwrite)

    def _repr_html_(self) -> str | None:
        steps = self.workflow.find_steps(ExportsHtml)
        return self[steps[-1]].render_html(steps[-1], self.workflow) if steps else None

    def __repr__(self) -> str:
        return f"<Result: {', '.join(self.workflow)}>"
