"""Running one more stage on a fitted workflow."""

from collections.abc import Mapping
from typing import Any

from topicflow.engine.step import Step, validate_options
from topicflow.engine.wiring import resolve_inputs
from topicflow.results.exporters import attach_topic_names
from topicflow.results.fitted_workflow import FittedWorkflow


def run_extra_step(workflow: FittedWorkflow, stage_name: str, options: Mapping[str, Any]) -> Any:
    """Return the artifact of `stage_name` on the artifacts of `workflow`. `options` may include `inputs`."""
    registry, options = workflow.runner.registry, dict(options)
    stage = registry.get_stage(stage_name)
    inputs = resolve_inputs(
        stage, workflow.steps, options.pop("inputs", {}), registry.stages.values(), prefer_last=True
    )
    seed = {"seed": workflow.provenance.seed} if "seed" in stage.options else {}
    step = Step(f"then {stage_name}", stage_name, stage.output, validate_options(stage, seed | options), inputs)
    return attach_topic_names(workflow.runner.without_cache().run_and_log(workflow.create_job(step)), step, workflow)
