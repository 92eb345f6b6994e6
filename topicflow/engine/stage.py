"""A stage: a typed function whose signature declares its inputs, options and output."""

import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.protocols import SupportsConcat
from topicflow.engine.code_hash import hash_code
from topicflow.engine.context import Context

REQUIRED = inspect.Parameter.empty
RESERVED_KEYS = ("use", "inputs", "fitted")
"""The keys of a step that are not options."""


class Upstream:
    """The steps that lead to a stage. A parameter of this type or a subclass, in practice `Pipeline`, is injected."""

    def hash_steps(self) -> dict[str, str]:
        """Return, by name, the digests of everything that a stage can read through this object."""
        raise NotImplementedError

    def hash_formats(self) -> list[str]:
        """Return the code digests of the plugins' file formats, on which every stage that reads a `Source` depends."""
        raise NotImplementedError


@dataclass(frozen=True)
class Option:
    """A keyword-only parameter of a stage."""

    annotation: Any
    default: Any


@dataclass(frozen=True)
class Input:
    """A positional parameter of a stage."""

    type: type[Artifact]
    optional: bool


@dataclass(frozen=True, eq=False)
class Stage:
    """A function and its capabilities, as declared with `@tf.stage`. Calling it calls the function."""

    name: str
    function: Callable[..., Any]
    per_document: bool
    apply: Callable[..., Any] | None
    aligned: bool
    chooses: str | None
    learn: str | None
    role: str | None
    select_words: Callable[[Any, Any], Any] | None
    concurrent: bool
    source_digest: Callable[[Mapping[str, Any]], str] | None

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.function(*inputs, **options)

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The input artifacts, by parameter name."""
        positional = [p for p in self._parameters if p.kind is not p.KEYWORD_ONLY]
        return {p.name: Input(self._get_artifact_type(p.name), p.default is None) for p in positional}

    @cached_property
    def options(self) -> dict[str, Option]:
        """The options, by parameter name."""
        return {p.name: Option(self._hints[p.name], p.default) for p in self._parameters if p.kind is p.KEYWORD_ONLY}

    @cached_property
    def output(self) -> type[Artifact]:
        """The type of the artifact that the stage returns."""
        return self._get_artifact_type("return")

    @cached_property
    def reads_pipeline(self) -> bool:
        """Whether the stage has a `Pipeline` parameter, and therefore depends on every upstream step."""
        return any(_is_injected(hint) and hint is not Context for hint in self._hints.values())

    @property
    def is_replayable(self) -> bool:
        """Whether the stage can process new documents without learning from them."""
        return self.per_document or self.apply is not None

    @property
    def code_digest(self) -> str:
        """A digest of the stage's code and of the modules that it imports."""
        return hash_code(self.function)

    @property
    def summary(self) -> str:
        """The first paragraph of the docstring, on one line."""
        return " ".join((inspect.getdoc(self.function) or "").partition("\n\n")[0].split())

    def check_signature(self) -> None:
        """Raise TypeError if the signature or the declaration breaks the contract."""
        _ = self.inputs, self.output  # each raises TypeError if its annotations are invalid
        if self.per_document and self.apply:
            raise TypeError(f"stage {self.name!r} is per_document, so it learns nothing and takes no apply=")
        if reserved := self.options.keys() & RESERVED_KEYS:
            raise TypeError(f"stage {self.name!r} cannot have an option called {reserved.pop()!r}")

    def run(
        self, inputs: Mapping[str, Artifact], options: Mapping[str, Any], ctx: Context, upstream: Upstream
    ) -> Artifact:
        """Call the function. A per-document stage processes a large corpus shard by shard."""
        corpus = next(iter(inputs.values())) if self.per_document and len(inputs) == 1 else None
        shards = list(corpus.split_shards()) if isinstance(corpus, Corpus) else []
        output: Any
        if len(shards) > 1 and issubclass(self.output, SupportsConcat):
            outputs = ctx.map(_run_shard, shards, self.function, next(iter(inputs)), dict(options))
            output = self.output.concat(_forward_notes(outputs, ctx))
        else:
            output = self.function(**inputs, **options, **_inject_arguments(self.function, ctx, upstream))
        if not isinstance(output, self.output):
            raise TypeError(f"stage {self.name!r} returned a {type(output).__name__}, not a {self.output.__name__}")
        return output

    def replay(
        self,
        fitted: Artifact,
        inputs: Mapping[str, Artifact],
        options: Mapping[str, Any],
        ctx: Context,
        upstream: Upstream,
    ) -> Artifact:
        """Process new documents like those of `fitted`. `apply` gets only the inputs and options that it declares."""
        if not self.apply:
            return self.run(inputs, options, ctx, upstream)
        injected = _inject_arguments(self.apply, ctx, upstream)
        _, *parameters = (p for p in _get_parameters(self.apply) if p.name not in injected)
        positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        arguments = dict(zip(positional, (inputs.get(name) for name in self.inputs), strict=False))
        takes_all_options = any(p.kind is p.VAR_KEYWORD for p in parameters)
        declared = {p.name for p in parameters}
        arguments |= {name: options[name] for name in self.options if takes_all_options or name in declared}
        return self.apply(fitted, **arguments, **injected)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.function, include_extras=True)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        parameters = _get_parameters(self.function)
        if missing := [name for name in [*(p.name for p in parameters), "return"] if name not in self._hints]:
            raise TypeError(f"stage {self.name!r} needs a type annotation on {', '.join(missing)}")
        return [p for p in parameters if not _is_injected(self._hints[p.name])]

    def _get_artifact_type(self, name: str) -> type[Artifact]:
        hint = self._hints.get(name)
        if typing.get_origin(hint) is typing.Union and typing.get_args(hint)[1:] == (type(None),):
            hint = typing.get_args(hint)[0]
        if not (isinstance(hint, type) and issubclass(hint, Artifact)):
            raise TypeError(f"in stage {self.name!r}, {name} must be an artifact type; options go after a `*`")
        return hint


def stage(
    name: str,
    *,
    per_document: bool = False,
    apply: Callable[..., Any] | None = None,
    aligned: bool = True,
    chooses: str | None = None,
    learn: str | None = None,
    role: str | None = None,
    select_words: Callable[[Any, Any], Any] | None = None,
    concurrent: bool = False,
    source_digest: Callable[[Mapping[str, Any]], str] | None = None,
) -> Callable[[Callable[..., Any]], Stage]:
    """Declare a function as a stage. Positional parameters are input artifacts, and keyword-only ones are options.

    An input with the default None is optional. A parameter of type `Context` or `Pipeline` is injected by the run.

    Args:
        name: The value of `use:` in a workflow.
        per_document: The stage processes each document independently, so it can run shard by shard and on new text.
        apply: For a stage that learns from the corpus, the function that processes new text:
            `apply(fitted_output, *new_inputs, **options)`. It may declare only some inputs and options.
        aligned: The inputs must have the same documents and vocabulary.
        chooses: The option that this stage determines, through its artifact's field `recommended`, when another step
            sets that option to `auto`. Unless an earlier step uses this stage, it is inserted before that step, with
            the options `trainer` (that step's stage) and `settings` (its other options).
        learn: For a trainer, the stage that continues training on new documents for `update --learn`. That stage
            takes the fitted model and the new inputs. Without it, the trainer is run again on all documents.
        role: The position in the standard workflow for which this stage is the default, such as `tokens` or `model`.
            Of several stages with one role, the first to be registered is used.
        select_words: Replaces the method of that name of its artifact when documents are removed, for a stage whose
            `learned` state holds words: `select_words(artifact, word_indices)`.
        concurrent: The stage modifies no global state, so it may run at the same time as other such steps.
        source_digest: For a stage that reads more than the files that its options name, such as a database, a
            function from the options to a string that changes whenever that content does. It joins the cache key.

    Returns:
        A decorator that turns the function into a `Stage`.
    """
    return lambda function: Stage(
        name, function, per_document, apply, aligned, chooses, learn, role, select_words, concurrent, source_digest
    )


def _is_injected(hint: Any) -> bool:
    return hint is Context or (isinstance(hint, type) and issubclass(hint, Upstream))


@lru_cache(maxsize=256)
def _get_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


@lru_cache(maxsize=256)
def _get_injected_hints(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: hint for name, hint in typing.get_type_hints(function).items() if _is_injected(hint)}


def _inject_arguments(function: Callable[..., Any], ctx: Context, upstream: Upstream | None) -> dict[str, Any]:
    return {name: ctx if hint is Context else upstream for name, hint in _get_injected_hints(function).items()}


def _run_shard(
    shard: Corpus, function: Callable[..., Any], input_name: str, options: dict[str, Any]
) -> tuple[Artifact, list[str]]:
    ctx = Context()
    return function(**{input_name: shard}, **options, **_inject_arguments(function, ctx, None)), ctx.notes


def _forward_notes(outputs: Iterable[tuple[Artifact, list[str]]], ctx: Context) -> Iterator[Any]:
    for output, notes in outputs:
        for note in notes:
            ctx.note(note)
        yield output
