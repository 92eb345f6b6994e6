"""The workflow that `fit` runs."""

import os
from collections.abc import Iterable
from typing import Any

from topicflow.engine.executors import ThreadExecutor
from topicflow.engine.registry import get_installed_registry
from topicflow.engine.runner import Runner
from topicflow.results.conversion import convert_to_corpus, drop_unset, get_path_option, is_path

STEP_ROLES = ("docs", "tokens", "bow", "model", "similar", "search", "report")
"""The names of the standard steps. Each uses the stage that declares its name as `role`."""
EMBEDDING_STEP_ROLES = {
    **{name: name for name in (*STEP_ROLES[:3], "embed", *STEP_ROLES[3:])},
    "model": "embedded-model",
}


def standard_workflow(
    source: Any,
    topics: int | str | None = None,
    *,
    seed: int = 0,
    embed: bool | str = False,
    show: Iterable[str] = (),
    ids: Iterable[object] | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """Return the workflow that `fit` runs with these arguments, as a dict that the caller may extend."""
    registry = get_installed_registry()
    roles = EMBEDDING_STEP_ROLES if embed else dict(zip(STEP_ROLES, STEP_ROLES, strict=True))
    steps: dict[str, Any] = {name: {"use": registry.get_default_stage(role).name} for name, role in roles.items()}
    if embed and embed is not True:
        steps["embed"]["model"] = os.fspath(embed)
    if is_path(source) and ids is None:
        steps["docs"] |= {"path": get_path_option(source), **drop_unset(columns)}
    else:
        steps["docs"] = convert_to_corpus(source, Runner(registry, ThreadExecutor(1)), ids, **columns)
    steps["model"] |= drop_unset({"topics": topics})
    if show:
        steps["report"]["columns"] = [show] if isinstance(show, str) else list(show)
    return {"version": 1, "seed": seed, "steps": steps}
