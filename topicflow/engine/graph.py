"""Drawing the steps of a plan, and which of them are cached."""

from topicflow.engine.execution import StepRun
from topicflow.engine.plan import Plan


def render_text(plan: Plan, runs: list[StepRun]) -> str:
    """Return one line per step, with its inputs and its cache status."""
    labels = []
    for name, step in plan.steps.items():
        sources = f" <- {', '.join(dict.fromkeys(step.dependencies))}" if step.dependencies else ""
        labels.append(f"{name} ({step.use or step.output.__name__}){sources}")
    width = max(map(len, labels))
    statuses = ("cached" if run.cached else f"would run: {run.summary}" for run in runs)
    return "\n".join(f"{label:<{width}}  {status}" for label, status in zip(labels, statuses, strict=True))


def render_mermaid(plan: Plan, runs: list[StepRun]) -> str:
    """Return a Mermaid flowchart. Its node ids are numbers, because a step's name may be a Mermaid keyword."""
    nodes = {name: f"step{index}" for index, name in enumerate(plan.steps)}
    lines = ["flowchart TD"]
    for run, (name, step) in zip(runs, plan.steps.items(), strict=True):
        stage = (step.use or step.output.__name__).replace('"', "#quot;").replace("<", "#lt;")
        suffix = ', cached"]:::cached' if run.cached else '"]'
        lines.append(f'    {nodes[name]}["{name}<br>{stage}{suffix}')
        lines += [f"    {nodes[source]} -->|{key}| {nodes[name]}" for key, source in step.inputs.items()]
        lines += [f"    {nodes[source]} -.->|{key}| {nodes[name]}" for key, source in step.chosen.items()]
    return "\n".join([*lines, "    classDef cached fill:#d8f0d8,color:#000"])
