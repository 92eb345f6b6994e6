"""The input resolver: which step provides each input of a stage."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.engine.stage import Stage
from topicflow.engine.step import Step
from topicflow.errors import UserError
from topicflow.formatting import format_list, format_unknown_name

type Steps = Mapping[str, Step]


def list_ancestors(steps: Steps, names: Iterable[str]) -> list[str]:
    """Return the steps `names` and all that they depend on, nearest first."""
    found, pending = dict[str, None](), deque(names)
    while pending:
        if (name := pending.popleft()) not in found:
            found[name] = None
            pending += steps[name].dependencies
    return list(found)


def list_producers(steps: Steps, artifact_type: type) -> list[str]:
    """Return the steps whose output is an `artifact_type`, in workflow order."""
    return [name for name, step in steps.items() if issubclass(step.output, artifact_type)]


def find_nearest_producer(steps: Steps, names: Iterable[str], artifact_type: type) -> str | None:
    """Return the first of the steps `names`, or else their nearest ancestor, whose output is an `artifact_type`."""
    return next((name for name in list_ancestors(steps, names) if issubclass(steps[name].output, artifact_type)), None)


def resolve_inputs(
    stage: Stage,
    steps: Steps,
    named: Any,
    stages: Iterable[Stage] = (),
    *,
    prefer_last: bool = False,
    allow_missing: bool = False,
) -> dict[str, str]:
    """Return the step that provides each input of `stage`.

    An input that `named` does not give comes from the only step of its type, or from the last of a chain of them.
    Where steps of its type are on separate branches, it follows the inputs that are already resolved: a stage that is
    given a model gets the counts and the corpus behind that model.

    Args:
        stage: The consumer.
        steps: The earlier steps.
        named: The user's mapping from input names to step names.
        stages: The installed stages, which the error for a missing input suggests.
        prefer_last: Resolve an input that remains ambiguous to the last candidate, instead of raising.
        allow_missing: Omit a required input that no step provides, instead of raising.

    Raises:
        UserError: An input is unknown, missing, ambiguous or of the wrong type.
    """
    if not isinstance(named, Mapping):
        raise UserError("`inputs:` must map the stage's inputs to earlier steps, such as `{bow: terms}`")
    resolved = {}
    for key, source in named.items():
        if key not in stage.inputs:
            raise UserError(f"stage {stage.name!r} has an {format_unknown_name('input', key, stage.inputs)}")
        if not isinstance(source, str) or source not in steps:
            raise UserError(f"input {key!r} names an {format_unknown_name('earlier step', source, steps)}")
        if not issubclass(actual := steps[source].output, expected := stage.inputs[key].type):
            raise UserError(
                f"input {key!r} must be a {expected.__name__}, and step {source!r} makes a {actual.__name__}"
            )
        resolved[key] = source
    candidates = {key: _list_candidates(steps, spec.type) for key, spec in stage.inputs.items() if key not in named}
    order = list(steps)
    # The input that is furthest downstream goes first, so that the others can follow it.
    for key in sorted(filter(candidates.get, candidates), key=lambda key: -order.index(candidates[key][-1])):
        choices = candidates[key]
        nearest = find_nearest_producer(steps, resolved.values(), stage.inputs[key].type) if len(choices) > 1 else None
        if len(choices) > 1 and not (nearest or prefer_last):
            fix = f"name one, as in `inputs: {{{key}: {choices[-1]}}}`"
            raise UserError(f"input {key!r} could come from {format_list(choices)}; {fix}")
        resolved[key] = nearest or choices[-1]
    for key, spec in stage.inputs.items():
        if not (key in resolved or spec.optional or allow_missing):
            raise UserError(_format_missing_input(stage, spec.type, steps, stages))
    return {key: resolved[key] for key in stage.inputs if key in resolved}


def bind_inputs(stage: Stage, artifacts: Sequence[Artifact | None]) -> dict[str, Artifact]:
    """Return `artifacts`, which are in the order of the inputs of `stage`, by input name.

    Raises:
        UserError: A required input is missing or of the wrong type, or there are too many.
    """
    if len(artifacts) > len(stage.inputs):
        raise UserError(f"stage {stage.name!r} takes {len(stage.inputs)} inputs, but {len(artifacts)} were given")
    bound = {key: artifact for key, artifact in zip(stage.inputs, artifacts, strict=False) if artifact is not None}
    for key, spec in stage.inputs.items():
        if not isinstance(bound.get(key), spec.type) and (key in bound or not spec.optional):
            raise UserError(f"stage {stage.name!r} needs a {spec.type.__name__} as its input {key!r}")
    return bound


def _list_candidates(steps: Steps, artifact_type: type[Artifact]) -> list[str]:
    """Return the steps that could provide an input. If they form a chain, only the last counts."""
    producers = list_producers(steps, artifact_type)
    return producers[-1:] if set(producers) <= set(list_ancestors(steps, producers[-1:])) else producers


def _format_missing_input(stage: Stage, expected: type[Artifact], steps: Steps, stages: Iterable[Stage]) -> str:
    suggestions = [
        other.name
        for other in stages
        if issubclass(other.output, expected) and all(spec.type is not expected for spec in other.inputs.values())
    ]
    base = expected.__bases__[0]
    siblings = [] if base is Artifact else list_producers(steps, base)
    hint = "".join(f" (the {steps[name].output.__name__} of step {name!r} will not do)" for name in siblings[-1:])
    message = f"stage {stage.name!r} needs a {expected.__name__}, and no earlier step makes one{hint}"
    return f"{message}; these stages do: {format_list(suggestions, 8)}"
